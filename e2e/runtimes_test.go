package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// fabricFolder returns a folder with a program that prints its version, and enough else for several blobs.
func fabricFolder(t *testing.T, version string) string {
	dir, filler := filepath.Join(t.TempDir(), "fabric-"+version), make([]byte, 3<<20)
	_, _ = rand.Read(filler) // it never fails
	check(t, os.MkdirAll(filepath.Join(dir, "bin"), 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "bin", "fabric"), []byte("#!/bin/sh\necho fabric "+version+"\n"), 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "filler"), filler, 0o644))
	return dir
}

func fabricArchive(t *testing.T, version string) string {
	dir := fabricFolder(t, version)
	check(t, exec.Command("tar", "-czf", dir+".tgz", "-C", filepath.Dir(dir), filepath.Base(dir)).Run())
	return dir + ".tgz"
}

func (u *user) submitWithRuntime(reference, command string) job {
	spec := shell(command, 1)
	spec.Runtimes = []string{reference}
	return u.submit(spec)
}

func (j job) expectRuntimes(want ...string) {
	j.user.t.Helper()
	if got := j.awaitState(client.Succeeded).Runtimes; !slices.Equal(got, want) {
		j.user.t.Errorf("job %d records %q, want %q", j.id, got, want)
	}
}

// refused runs a command that must fail with these words.
func (u *user) refused(words string, args ...string) {
	u.t.Helper()
	if run := startProgram(u.t, u.command(args...)); run.wait() != 1 || !strings.Contains(run.output(), words) {
		u.t.Errorf("trainyard %s should fail with %q:\n%s", strings.Join(args, " "), words, run.output())
	}
}

func TestARuntimeIsPatchedAndRolledBackWhileAJobRuns(t *testing.T) {
	t.Parallel()
	// With namespaces the jobs share one copy. Without, each fetches its own, as on other machines.
	for name, options := range map[string][]serverOption{"shared": nil, "own copy": {withPostgres(), withFlags("--isolation", "none")}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, options...)
			s.admin.call("PATCH", "/api/v1/pools/local", `{"allow_unisolated": true}`).expect(http.StatusOK)
			ada, g := s.member("ada", "default", "developer"), newGate(t)
			expectDefault := func(version string) {
				t.Helper()
				j := ada.submitWithRuntime("fabric", "fabric")
				j.expectRuntimes("fabric/" + version)
				j.expectTexts("worker-0", "fabric "+version)
			}
			s.admin.cli("runtime", "add", "fabric/1.1.0", "--archive", fabricArchive(t, "1.1.0"), "--env", "FABRIC_HOME=$RUNTIME_DIR")
			spec := shell("fabric; "+g.wait+`; "$FABRIC_HOME/bin/fabric"; [ "$TRAINYARD_ATTEMPT" = 2 ]`, 1)
			spec.Runtimes, spec.Restarts, spec.RestartOn = []string{"fabric"}, 1, jobspec.RestartOnAny
			old := ada.submit(spec)
			g.awaitArrivals(1)

			// Whatever one job does to its runtime, the others see none of it.
			ada.submitWithRuntime("fabric", `cd "$FABRIC_HOME"; chmod -R u+w .; echo 'echo altered' > bin/fabric; rm -rf ./*; true`).awaitState(client.Succeeded)
			s.admin.cli("runtime", "add", "fabric/1.1.1", "--archive", fabricArchive(t, "1.1.1"), "--check", "fabric | grep 1.1.1")
			expectDefault("1.1.0")
			s.admin.refused("failed", "runtime", "check", "fabric/1.1.1", "--command", "fabric | grep 9")
			s.admin.refused("force it", "runtime", "default", "fabric/1.1.1")
			s.admin.cli("runtime", "check", "fabric/1.1.1")
			s.admin.cli("runtime", "default", "fabric/1.1.1")
			expectDefault("1.1.1")
			s.admin.refused("in use", "runtime", "remove", "fabric/1.1.0")

			later := newGate(t)
			patched := ada.submitWithRuntime("fabric", later.wait+"; fabric")
			later.awaitArrivals(1)
			g.open() // its second attempt starts under the new default
			old.expectRuntimes("fabric/1.1.0")
			old.expectTexts("worker-0", slices.Repeat([]string{"fabric 1.1.0"}, 4)...)

			s.admin.cli("runtime", "rollback", "fabric")
			expectDefault("1.1.0")
			later.open()
			patched.expectRuntimes("fabric/1.1.1")
			patched.expectTexts("worker-0", "fabric 1.1.1")

			s.admin.cli("runtime", "remove", "fabric/1.1.1")
			want := map[string]int{"shared": 1}[name]
			eventually(t, "only the remaining version to be unpacked", func() bool {
				unpacked, err := os.ReadDir(filepath.Join(s.dataDir, "local", "runtimes"))
				return err == nil && len(unpacked) == want
			})
		})
	}
}

func TestRuntimesAsUsersBringThem(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	ada := s.member("ada", "default", "developer")
	s.admin.cli("runtime", "add", "fabric/2", "--folder", fabricFolder(t, "2"), "--env", "MODE=fast", "--env", "FABRIC_PATH=$RUNTIME_DIR/x:$FABRIC_PATH")
	conda := fabricFolder(t, "conda")
	check(t, os.MkdirAll(filepath.Join(conda, "conda-meta"), 0o755))
	check(t, os.MkdirAll(filepath.Join(conda, "etc/conda/activate.d"), 0o755))
	check(t, os.WriteFile(filepath.Join(conda, "etc/conda/activate.d/a.sh"), []byte("export ACTIVATED=yes\n"), 0o644))
	s.admin.cli("runtime", "add", "env/1", "--conda", conda)
	s.admin.cli("runtime", "add", "gone/1", "--folder", "/opt/trainyard-test-nowhere")

	t.Run("a folder is shown read-only, and the job's variables win", func(t *testing.T) {
		spec := shell(`fabric; echo "$MODE ${FABRIC_PATH##*/}"; touch "$TRAINYARD_RUNTIME_FABRIC/new" 2>/dev/null || echo read-only`, 1)
		spec.Runtimes, spec.Env = []string{"fabric/2"}, map[string]string{"MODE": "own"}
		j := ada.during(t).submit(spec)
		j.expectRuntimes("fabric/2")
		j.expectTexts("worker-0", "fabric 2", "own x", "read-only")
	})
	t.Run("a folder on storage needs no grant, and shows nothing else of it", func(t *testing.T) {
		admin, folder := s.admin.during(t), fabricFolder(t, "4")
		storage := filepath.Dir(folder)
		check(t, os.Symlink(fabricFolder(t, "elsewhere"), filepath.Join(storage, "swapped")))
		admin.cli("storage", "add", "shared", storage)
		admin.cli("runtime", "add", "stored/4", "--folder", folder)
		admin.cli("runtime", "add", "stored/5", "--folder", filepath.Join(storage, "swapped"))
		j := ada.during(t).submitWithRuntime("stored", "fabric; ls "+storage)
		j.expectRuntimes("stored/4")
		j.expectTexts("worker-0", "fabric 4", "fabric-4")
	})
	t.Run("a conda environment is activated", func(t *testing.T) {
		j := ada.during(t).submitWithRuntime("env", `fabric; echo "$ACTIVATED $CONDA_PREFIX"`)
		j.expectRuntimes("env/1")
		j.expectTexts("worker-0", "fabric conda", "yes "+conda)
	})
	t.Run("a script loads runtimes as modules", func(t *testing.T) {
		s.admin.during(t).cli("runtime", "add", "packed/6", "--archive", fabricArchive(t, "6"), "--env", "NOTE=it's $$5")
		j := ada.during(t).submit(shell(`module load packed; fabric; echo "$NOTE"; ml env/1; fabric; echo "$ACTIVATED $TRAINYARD_RUNTIMES"`, 1))
		j.expectRuntimes("packed/6", "env/1")
		j.expectTexts("worker-0", "fabric 6", "it's $5", "fabric conda", "yes packed/6:env/1")
	})
	t.Run("a missing folder or version is named", func(t *testing.T) {
		failed := ada.during(t).submitWithRuntime("gone", "true").awaitState(client.Failed)
		if !strings.Contains(failed.Verdict.Message, "/opt/trainyard-test-nowhere is missing") {
			t.Errorf("the verdict is %+v", failed.Verdict)
		}
		ada.during(t).refused("names no version of fabric, which has 2", "run", "--runtime", "fabric/3", "--", "true")
	})
	t.Run("a damaged archive never appears", func(t *testing.T) {
		admin, file := s.admin.during(t), fabricArchive(t, "3")
		whole, err := os.ReadFile(file)
		check(t, err)
		check(t, os.Truncate(file, int64(len(whole)-1000)))
		admin.refused("damaged or half-copied", "runtime", "add", "fabric/3", "--archive", file, "--sha256", fmt.Sprintf("%x", sha256.Sum256(whole)))
		admin.refused("ends too soon", "runtime", "add", "fabric/3", "--archive", file)
		admin.refused("a version never changes", "runtime", "add", "fabric/2", "--archive", file)
		if listed := ada.during(t).cli("runtime", "list", "fabric"); strings.Contains(listed, "fabric/3") || !strings.Contains(listed, "fabric/2") {
			t.Errorf("the list is:\n%s", listed)
		}
	})
}
