package kubernetes

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	godigest "github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/bcrypt"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// startRegistry starts the CNCF's registry for the user "ada", and returns its address.
func startRegistry(t *testing.T) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	dir, address := t.TempDir(), free.Addr().String()
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "users"), append([]byte("ada:"), hash...), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil,
		"{version: 0.1, storage: {inmemory: {}}, http: {addr: %q, relativeurls: true}, auth: {htpasswd: {realm: test, path: %s/users}}}", address, dir), 0o600))
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "docker-registry"), "serve", filepath.Join(dir, "config"))
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	wiretest.Eventually(t, "the registry", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

// pushBareImage pushes app:1 for two processors: one program, no shell, and not root. It returns the layer's digest.
func pushBareImage(t *testing.T, address string) godigest.Digest {
	repository, err := remote.NewRepository(address + "/app")
	check(t, err)
	repository.PlainHTTP = true
	repository.Client = &auth.Client{Credential: auth.StaticCredential(address, auth.Credential{Username: "ada", Password: "secret"})}
	push := func(kind string, value any) oci.Descriptor {
		data, isBytes := value.([]byte)
		if !isBytes {
			data, err = json.Marshal(value)
			check(t, err)
		}
		pushed, err := oras.PushBytes(t.Context(), repository, kind, data)
		check(t, err)
		return pushed
	}
	program, err := os.ReadFile("/bin/busybox")
	check(t, err)
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	// The time makes the layer one that no kept bed has yet.
	check(t, archive.WriteHeader(&tar.Header{Name: "touch", Mode: 0o755, Size: int64(len(program)), ModTime: time.Now()}))
	check(t, errors.Join(errorOf(archive.Write(program)), archive.Close()))
	layer := push(oci.MediaTypeImageLayer, files.Bytes())

	var manifests []oci.Descriptor
	for _, arch := range []string{"s390x", runtime.GOARCH} {
		platform := oci.Platform{OS: "linux", Architecture: arch}
		config := push(oci.MediaTypeImageConfig, oci.Image{
			Platform: platform, RootFS: oci.RootFS{Type: "layers", DiffIDs: []godigest.Digest{layer.Digest}},
			Config: oci.ImageConfig{User: "1234", WorkingDir: "/trainyard/output", Entrypoint: []string{"/touch", "entrypoint-" + arch}, Cmd: []string{"cmd"}},
		})
		manifest := push(oci.MediaTypeImageManifest, map[string]any{
			"schemaVersion": 2, "mediaType": oci.MediaTypeImageManifest, "config": config, "layers": []oci.Descriptor{layer},
		})
		manifest.Platform = &platform
		manifests = append(manifests, manifest)
	}
	index := push(oci.MediaTypeImageIndex, map[string]any{"schemaVersion": 2, "mediaType": oci.MediaTypeImageIndex, "manifests": manifests})
	check(t, repository.Tag(t.Context(), index, "1"))
	return layer.Digest
}

// The steps follow each other, since a node pulls one image at a time.
func imagesFromARegistry(t *testing.T, cluster *testbed.Cluster) {
	cluster.NeedBed(t)
	behind := startRegistry(t)
	layer := pushBareImage(t, behind)
	gate, proxy := make(chan struct{}), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: behind})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, layer.String()) {
			<-gate
		}
		proxy.ServeHTTP(w, request)
	}))
	defer slow.Close()
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	address := slow.Listener.Addr().String()

	plan := func(r *rig, image, command string) (engine.Attempt, *wiretest.Runner) {
		attempt, runners := r.plan(1, command)
		attempt.Job.Spec = new(jobspec.Spec{Image: address + image, Command: command}.WithDefaults())
		attempt.Instances[0].Image = address + image
		return attempt, runners[0]
	}
	stranger := newRig(t, cluster, func(s *Settings) { s.PlainRegistries, s.GiveUpAfter = []string{address}, jobspec.Duration(time.Second) })
	attempt, _ := plan(stranger, "/app:1", "")
	stranger.expectRefusal(attempt, engine.ImageFailed, "names no command", "registry_logins")
	attempt, _ = plan(stranger, "/app:1", "true")
	stranger.begin(attempt)
	stranger.awaitPending(attempt, "cannot be pulled")
	stranger.awaitFault(attempt, engine.ImageFailed, "/app:1 cannot be pulled", "authoriz")
	stranger.end(attempt)

	r := newRig(t, cluster, func(s *Settings) {
		s.PlainRegistries, s.GiveUpAfter, s.OutputPath = []string{address}, 1, cluster.Dir
		s.RegistryLogins = address + " ada secret"
	})
	attempt, _ = plan(r, "/app:typo", "")
	r.expectRefusal(attempt, engine.ImageFailed, "no such image")
	attempt, runner := plan(r, "/app:1", "")
	r.begin(attempt)
	if held := r.awaitPending(attempt, "Pulling"); !held.Pending.Busy || held.Fault != nil {
		t.Errorf("a slow pull is %+v, with %+v", held.Pending, held.Fault)
	}
	release()
	expectText(t, runner)
	if got := cluster.OnNode(t, "cd "+r.site.OutputPath(r.job)+"; stat -c '%u %n' *"); got != "1234 cmd\n1234 entrypoint-"+runtime.GOARCH+"\n" {
		t.Errorf("the entry point made %q", got)
	}
	r.end(attempt)

	stranger.settings.PullSecrets = []string{"absent", "theirs"}
	cluster.Kubectl(t, "create", "secret", "docker-registry", "-n", stranger.namespace(), "theirs",
		"--docker-server", address, "--docker-username", "ada", "--docker-password", "secret")
	attempt, _ = plan(stranger, "/app:1", "")
	stranger.begin(attempt)
	if spec := stranger.podsOf(attempt)[0].Spec; len(spec.ImagePullSecrets) != 2 || !strings.Contains(spec.Containers[0].Image, "/app@sha256:") {
		t.Errorf("the pod pulls %s with %v", spec.Containers[0].Image, spec.ImagePullSecrets)
	}
	stranger.end(attempt)
}

func TestAnImageCannotSendTheServerJustAnywhere(t *testing.T) {
	// Only the rule is asked: nothing is dialled.
	for address, allowed := range map[string]bool{
		"10.0.0.5:443": true, "[2001:db8::1]:443": true,
		"127.0.0.1:443": false, "0.0.0.0:443": false, "169.254.1.1:443": false, "[::ffff:169.254.1.1]:443": false, "[fe80::1%eth0]:443": false,
	} {
		if err := checkRegistryAddress(address, false); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}
