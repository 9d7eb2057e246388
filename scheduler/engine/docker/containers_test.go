package docker

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
)

func (j *job) in(image string) *job {
	for i := range j.Instances {
		j.Instances[i].Image = image
	}
	return j
}

func imageSettings(t *testing.T, bed *testbed.Docker) {
	bed.Build(t, "gpu1", "localhost/entry", t.TempDir(), `FROM `+testbed.DockerImage+`
ENV OWN=image BOTH=image NVIDIA_VISIBLE_DEVICES=all
WORKDIR /app
USER 1234
ENTRYPOINT ["sh", "-c", "echo $0 $OWN $BOTH $NVIDIA_VISIBLE_DEVICES $(pwd) $(id -u); touch $TRAINYARD_OUTPUT_DIR/made; ls /trainyard/*.json 2>&-"]
CMD ["cmd"]`)
	r := newRig(t, bed, func(s *Settings) { s.Env = map[string]string{"BOTH": "pool"} })
	j := r.plan("", "gpu1").in("localhost/entry")
	r.expect(j, "cmd image pool void /app 1234")
	_, err := os.Stat(filepath.Join(r.OutputDir(j.Job), "made"))
	check(t, err)
	if described := bed.CLI(t, "gpu1", "inspect", containerOf(t, bed, "rig", "gpu1", j.ID, "worker-0")); strings.Contains(described, j.Instances[0].Token) {
		t.Error("docker inspect shows the token")
	}
	check(t, r.RemoveOutput(t.Context(), j.Job))
	if _, err := os.Stat(r.OutputDir(j.Job)); !os.IsNotExist(err) {
		t.Errorf("the output folder is still there: %v", err)
	}
}

func limits(t *testing.T, bed *testbed.Docker) {
	r := newRig(t, bed, withoutOutputs)
	named := func(command string) *job {
		j := r.plan(command, "gpu2")
		j.Job.Spec = &jobspec.Spec{Roles: []jobspec.Role{{Name: "worker", CPUs: jobspec.One, Memory: 64 * jobspec.MiB}}}
		j.Instances[0].CPUs, j.Instances[0].Memory, j.Instances[0].SharedMemory = jobspec.One, 64*jobspec.MiB, jobspec.GiB
		return j
	}
	r.expect(named(`cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us; grep NoNewPrivs /proc/self/status
mount -t tmpfs none /tmp 2>&- || echo unprivileged; touch /.trainyard/x 2>&- || echo read-only`),
		"67108864", "100000", "NoNewPrivs:\t1", "unprivileged", "read-only")

	// The kernel chooses its victim, so the runner is made the likeliest.
	full := named(`echo up; until [ -e /tmp/go ]; do sleep .05; done; exec dd if=/dev/zero of=/dev/shm/x bs=64k`)
	check(t, r.Start(t.Context(), full.Attempt))
	full.runners[0].AwaitLine(t, "up")
	id := containerOf(t, bed, "rig", "gpu2", full.ID, "worker-0")
	bed.Run(t, "on", "gpu2", "sh", "-c", `pid=$(docker inspect -f '{{.State.Pid}}' $0); echo 1000 >/proc/$pid/oom_score_adj; touch /proc/$pid/root/tmp/go`, id)
	r.expectFault(full, engine.OutOfMemory, "memory limit of 64")
}

// gpusAreFound has a real daemon handle the requests, with stand-ins for NVIDIA's hook and nvidia-smi.
func gpusAreFound(t *testing.T, bed *testbed.Docker) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "smi"), []byte(`#!/bin/sh
[ "$NVIDIA_VISIBLE_DEVICES" = all ] || exit 1
echo 'GPU-aa, NVIDIA A100-SXM4-80GB, 81920, 40000'
echo 'GPU-bb, NVIDIA A100-SXM4-80GB, 81920, 4'
`), 0o755))
	bed.Build(t, "gpu2", "localhost/smi", dir, "FROM "+testbed.DockerImage+"\nCOPY smi "+nvidiaSMI)
	r := newRig(t, bed, func(s *Settings) { withoutOutputs(s); s.SimulateGPUs, s.ProbeImage = 0, "localhost/smi" })
	nodes := awaitAvailable(t, r.Engine)
	a100 := engine.GPU{Type: "NVIDIA A100-SXM4-80GB", Memory: 80 * jobspec.GiB}
	used := a100
	used.Foreign = true
	if len(nodes[0].GPUs) > 0 || !slices.Equal(nodes[1].GPUs, []engine.GPU{used, a100}) {
		t.Fatalf("nodes %+v", nodes)
	}
	j := r.plan(`echo $NVIDIA_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES`, "gpu2")
	j.Instances[0].Devices = []int{1}
	r.expect(j, "GPU-bb 0")
	id := containerOf(t, bed, "rig", "gpu2", j.ID, "worker-0")
	if got := bed.CLI(t, "gpu2", "inspect", "-f", "{{range .HostConfig.DeviceRequests}}{{.DeviceIDs}}{{end}}", id); got != "[GPU-bb]" {
		t.Errorf("the container asked for %s", got)
	}
}

// heldBack passes on the first megabyte, and the rest once it is released.
type heldBack struct {
	io.Reader
	passed  int
	release <-chan struct{}
}

func (h *heldBack) Read(p []byte) (int, error) {
	if h.passed > 1<<20 {
		<-h.release
	}
	n, err := h.Reader.Read(p)
	h.passed += n
	return n, err
}

func pulls(t *testing.T, bed *testbed.Docker) {
	dir := t.TempDir()
	hash, err := bcrypt.GenerateFromPassword([]byte("pass word"), bcrypt.MinCost)
	check(t, err)
	socket := filepath.Join(bed.SharedFolder(t), "r.sock")
	check(t, os.WriteFile(dir+"/users", append([]byte("alice:"), hash...), 0o600))
	check(t, os.WriteFile(dir+"/registry.yaml", fmt.Appendf(nil, `{version: 0.1, storage: {inmemory: }, http: {net: unix, addr: %q, relativeurls: true},
  auth: {htpasswd: {realm: test, path: %q}}}`, socket, dir+"/users"), 0o600))
	registry := bed.Command("tool", "docker-registry", "serve", dir+"/registry.yaml")
	check(t, registry.Start())
	t.Cleanup(func() { _, _ = registry.Process.Kill(), registry.Wait() })
	wiretest.Eventually(t, "the registry", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	listener, released := listen(t, testbed.DockerLAN+":0"), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	startRelay(listener, "unix", socket, func(r io.Reader) io.Reader { return &heldBack{Reader: r, release: released} })
	domain := listener.Addr().String()

	noise := make([]byte, 3<<20)
	_, _ = rand.Read(noise)
	check(t, os.WriteFile(dir+"/noise", noise, 0o644))
	image := domain + "/private:1"
	bed.Build(t, "gpu1", image, dir, "FROM "+testbed.DockerImage+"\nCOPY noise /")
	bed.CLI(t, "gpu1", "login", "-u", "alice", "-p", "pass word", domain)
	bed.CLI(t, "gpu1", "push", image)

	stranger := newRig(t, bed, withoutOutputs)
	stranger.expectFault(stranger.plan("true", "gpu2").in(image), engine.ImageFailed, "registry_logins need a valid line for "+domain)
	stranger.expectFault(stranger.plan("true", "gpu2").in(domain+"/Upper"), engine.ImageFailed, "is not an image's name")

	r := newRig(t, bed, func(s *Settings) { withoutOutputs(s); s.RegistryLogins = domain + " alice pass word\n" })
	r.expectFault(r.plan("true", "gpu2").in(domain+"/private:2"), engine.ImageFailed, "manifest unknown")
	stopped, slow := r.plan("true", "gpu2").in(image), r.plan("wc -c </noise", "gpu2").in(image)
	for _, j := range []*job{stopped, slow} {
		check(t, r.Start(t.Context(), j.Attempt))
		r.await(j, "the pull's progress", func(held engine.Held) bool {
			return held.Fault == nil && held.Pending != nil && held.Pending.Busy && strings.Contains(held.Pending.Message, "layers ready")
		})
	}
	check(t, r.Stop(t.Context(), stopped.ID))
	release()
	r.expect(slow, fmt.Sprint(len(noise)))
	if stopped.runners[0].State().Keys > 0 {
		t.Error("a job that was stopped during its pull has started")
	}
}

// storageFor makes storage with the folders of two workspaces.
func storageFor(t *testing.T, bed *testbed.Docker) (root string, mountOf func(path, target string) engine.Mount) {
	root = bed.SharedFolder(t)
	for _, folder := range []string{"ours/data", "theirs"} {
		check(t, os.MkdirAll(filepath.Join(root, folder), 0o755))
		check(t, os.WriteFile(filepath.Join(root, folder, "file"), []byte(folder+"\n"), 0o644))
	}
	return root, func(path, target string) engine.Mount {
		return engine.Mount{Label: "the dataset", Storage: engine.Storage{NodePath: root}, Folder: "ours", Path: path, Target: target}
	}
}

func mounts(t *testing.T, bed *testbed.Docker) {
	root, mountOf := storageFor(t, bed)
	check(t, os.Symlink("data", root+"/ours/latest"))
	check(t, os.Symlink("../theirs", root+"/ours/out"))
	r := newRig(t, bed, withoutOutputs)

	j := r.plan(`cat /data/file /all/data/file; touch /data/x 2>&- || touch /all/data/x 2>&- || echo read-only; touch /all/new; echo $PIP_CACHE_DIR`, "gpu1")
	j.Mounts = []engine.Mount{mountOf("latest", "/data"), mountOf(".", "/all"), mountOf("data", "/all/data"), mountOf("cache", engine.CacheTarget), mountOf(".", "/gone")}
	j.Mounts[0].ReadOnly, j.Mounts[2].ReadOnly, j.Mounts[3].Create = true, true, true
	j.Mounts[4].Optional, j.Mounts[4].Storage.NodePath = true, root+"/unmounted"
	j.Mounts = append(j.Mounts, j.Mounts[4])
	j.Mounts[5].Target, j.Mounts[5].Quiet = "/unmentioned", true
	r.expect(j, "ours/data", "ours/data", "read-only", engine.CacheTarget+"/pip")
	if notices := j.runners[0].State().Notices; len(notices) != 1 || !strings.Contains(notices[0], "is not on this node") {
		t.Errorf("notices %q", notices)
	}
	check(t, r.Stop(t.Context(), j.ID))
	for _, kept := range []string{"new", "cache", "data/file"} {
		_, err := os.Stat(filepath.Join(root, "ours", kept))
		check(t, err)
	}

	for path, words := range map[string]string{"out": "leads out", "latest": "through a link", "none": "does not exist", "data/file": "only folders"} {
		j := r.plan("true", "gpu1")
		j.Mounts = []engine.Mount{mountOf(path, "/data")}
		j.Mounts[0].NoLinks = path == "latest"
		r.expectFault(j, engine.Refused, words)
	}
}

func mountsArePinned(t *testing.T, bed *testbed.Docker) {
	root, mountOf := storageFor(t, bed)
	r := newRig(t, bed, withoutOutputs)
	awaitAvailable(t, r.Engine)
	l := &launch{host: r.hosts[0], attempt: r.plan("", "gpu1").Attempt}
	l.attempt.Mounts = []engine.Mount{mountOf("data", "/data")}
	runner, err := l.install(t.Context())
	check(t, err)
	pins, err := l.pinMounts(t.Context(), t.Context(), runner)
	check(t, err)
	check(t, os.Rename(root+"/ours/data", root+"/ours/moved"))
	check(t, os.Symlink("../theirs", root+"/ours/data"))
	if got := bed.CLI(t, "gpu1", "run", "--rm", "--network", "none", "-v", pins.mounts[0].Source+":/data", testbed.DockerImage, "cat", "/data/file"); got != "ours/data" {
		t.Errorf("a container got %q", got)
	}
	check(t, pins.check(t.Context()))
	if pins.release(); pins.check(t.Context()) == nil {
		t.Error("the volume counts as pinned without its helper")
	}
}
