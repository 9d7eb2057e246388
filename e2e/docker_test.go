package e2e

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/jobspec"
)

// TestDocker has the cases that share the Docker bed.
func TestDocker(t *testing.T) {
	t.Parallel()
	bed := testbed.EnterDocker(t)
	if bed == nil {
		return
	}
	for name, test := range map[string]func(*testing.T, *testbed.Docker){
		"pool":           dockerPoolRunsJobs,
		"readiness":      dockerPoolIsChecked,
		"wrong key":      wrongKeyFailsOnlyItsNode,
		"replicas":       replicasSurviveFaults,
		"scripts":        scriptsRunOnDocker,
		"compose":        composeFileRunsAJob,
		"testcontainers": storeTestsRunInAContainer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, bed)
		})
	}
}

func dockerPoolRunsJobs(t *testing.T, bed *testbed.Docker) {
	// gpu2 is reached through a link, so that it can be taken away.
	link := filepath.Join(bed.SharedFolder(t), "gpu2.sock")
	check(t, os.Symlink(bed.Socket("gpu2"), link))
	server := startServerForDocker(t)
	server.addDockerPool(bed, "lab", map[string]any{"hosts": []string{"gpu1=tcp://" + net.JoinHostPort(testbed.DockerHosts["gpu1"], "2376"), "gpu2=unix://" + link}})
	submit := func(t *testing.T, spec jobspec.Spec) job { return server.admin.during(t).submit(onDocker("lab", spec)) }
	pool, err := server.admin.Pool(t.Context(), "lab")
	check(t, err)
	// Other servers share the bed, and their jobs have the same ids.
	containerOf := func(t *testing.T, node string, j job) string {
		return bed.CLI(t, node, "ps", "-q", "-f", "label=trainyard.pool="+pool.Mark, "-f", "label=trainyard.job="+j.arg(), "-f", "label=trainyard.instance")
	}

	t.Run("a gang talks across hosts, and its culprit is named", func(t *testing.T) {
		j := submit(t, withGPUs(8, shell(`if [ $RANK = 0 ]; then nc -l -p $MASTER_PORT -e sh -c 'read word; echo "got $word" >&2; echo pong'; sleep 600; fi
until reply=$(echo ping | nc $MASTER_ADDR $MASTER_PORT 2>/dev/null) && [ "$reply" ]; do sleep .1; done; echo "got $reply"; exit 7`, 2)))
		end := j.awaitState(client.Failed)
		if end.Instances[0].Node == end.Instances[1].Node || end.Verdict.Instance != "worker-1" || *end.Instances[1].ExitCode != 7 {
			t.Errorf("instances %+v, verdict %+v", end.Instances, end.Verdict)
		}
		j.awaitLine("got ping")
		j.expectTexts("worker-1", "got pong")
	})

	t.Run("defaults suit a container", func(t *testing.T) {
		server.admin.during(t).createAsset(client.Secrets, client.AssetFields{Name: "TOKEN", Value: new("swordfish-0123")})
		spec := shell(`dd if=/dev/zero of=/dev/shm/x bs=1M count=256 2>/dev/null && echo "[${CUDA_VISIBLE_DEVICES-unset}]" && echo "$TOKEN"
echo kept >$TRAINYARD_OUTPUT_DIR/result; setsid sh -c 'trap "" TERM; exec sleep 601' & echo up; sleep 600`, 1)
		spec.Name, spec.Secrets = "1_My.Job"+strings.Repeat("x", 80), []string{"TOKEN"}
		j := submit(t, spec)
		j.awaitLine("up")
		node := j.get().Instances[0].Node
		described := bed.CLI(t, node, "inspect", containerOf(t, node, j))
		if texts := j.texts(); texts[0] != "[]" || strings.Contains(described+strings.Join(texts, ""), "swordfish") {
			t.Errorf("it printed %q, in the container %s", texts, described)
		}
		j.stop()
		j.awaitState(client.Stopped)
		if strings.Contains(bed.Run(t, "on", node, "ps", "-eo", "args"), "sleep 601") {
			t.Error("a child has outlived its job")
		}
		if got := j.user.call("GET", j.path()+"/outputs/file?path=result", "").expect(200).body; got != "kept\n" {
			t.Errorf("the output is %q", got)
		}
	})

	t.Run("runtimes and an open grant reach an admin's container", func(t *testing.T) {
		admin, storage := server.admin.during(t), bed.SharedFolder(t)
		check(t, os.CopyFS(storage+"/software", os.DirFS(fabricFolder(t, "folder"))))
		check(t, os.Mkdir(storage+"/team", 0o755))
		check(t, os.WriteFile(storage+"/team/note", []byte("granted\n"), 0o644))
		admin.cli("storage", "add", "disk", storage)
		_, err := admin.GrantStorage(t.Context(), "default", "disk", client.StorageTerms{Folder: "team", Open: true}, false)
		check(t, err)
		admin.cli("runtime", "add", "packed/1", "--archive", fabricArchive(t, "archive"))
		admin.cli("runtime", "add", "stored/1", "--folder", storage+"/software")
		spec := shell(`fabric; module load stored; fabric; touch "$TRAINYARD_RUNTIME_STORED/x" 2>/dev/null || echo read-only; cat `+storage+"/team/note", 1)
		spec.Runtimes = []string{"packed"}
		j := submit(t, spec)
		j.expectRuntimes("packed/1", "stored/1")
		j.expectTexts("worker-0", "fabric archive", "fabric folder", "read-only", "granted")
		admin.call("DELETE", "/api/v1/workspaces/default/storage/disk", "").expect(204)
	})

	t.Run("failures get their verdicts", func(t *testing.T) {
		unpullable := withGPUs(8, shell("true", 1))
		unpullable.Image = testbed.DockerLAN + ":1/none:1"
		greedy := shell("tail /dev/zero", 1)
		greedy.Roles[0].Memory = 64 * jobspec.MiB
		for cause, j := range map[string]job{"image": submit(t, unpullable), "host_memory": submit(t, greedy)} {
			if verdict := j.awaitState(client.Failed).Verdict; verdict.Cause != cause || cause == "image" && !strings.Contains(verdict.Message, "connection refused") {
				t.Errorf("want %s, got %+v", cause, verdict)
			}
		}
	})

	t.Run("a host is away when the server restarts", func(t *testing.T) {
		spec := withGPUs(8, shell("echo up; until [ -e /tmp/go ]; do sleep .1; done; echo done", 1))
		spec.ExcludeNodes = []string{"gpu1"}
		far := submit(t, spec)
		far.awaitLine("up")
		server.kill()
		check(t, os.Remove(link))
		server.start()
		eventually(t, "gpu2 to be away", func() bool {
			return slices.ContainsFunc(server.nodesOf("lab"), func(node client.Node) bool { return node.Unavailable != "" && node.GPUs == 8*jobspec.One })
		})
		submit(t, withGPUs(8, shell("true", 1))).awaitState(client.Succeeded)
		check(t, os.Symlink(bed.Socket("gpu2"), link))
		bed.CLI(t, "gpu2", "exec", containerOf(t, "gpu2", far), "touch", "/tmp/go")
		if end := far.awaitState(client.Succeeded); end.Attempt != 1 {
			t.Errorf("it ran %d times", end.Attempt)
		}
		far.expectTexts("worker-0", "up", "done")
	})
}
