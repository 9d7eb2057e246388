package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trainyard/trainyard/client"
)

// ordinaryUID is nobody's.
const ordinaryUID = 65534

// TestIsolation puts the server's whole home folder within jobs' reach, so that
// only the hiding of its own files stands between them and a member.
func TestIsolation(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a sandbox")
	}
	for _, uid := range []int{0, ordinaryUID} {
		t.Run(fmt.Sprint("uid ", uid), func(t *testing.T) {
			t.Parallel()
			const secret = "only-the-server-knows"
			var options []serverOption
			if os.Geteuid() == 0 || uid == 0 {
				options = append(options, withUID(uid))
			}
			server := startServer(t, append(options, withEnv("SERVER_SECRET="+secret), func(s *server) {
				config := filepath.Join(s.home, "config.yaml")
				check(t, os.WriteFile(config, []byte("# "+secret+"\nlog_level: info\n"), 0o644))
				check(t, os.WriteFile(filepath.Join(s.home, "dataset"), []byte("shared"), 0o644))
				s.flags = append(s.flags, "--config", config, "--mount", s.home)
			})...)
			needNamespaces(t, server)

			gate := newGate(t)
			other := server.member("bob", "other", "developer").submit(shell(
				`for dir in . "$TRAINYARD_OUTPUT_DIR" /tmp /dev/shm ~; do echo weights >"$dir/of-bob"; done; `+gate.wait+`; cat "$TRAINYARD_OUTPUT_DIR/of-bob"`, 1))
			gate.awaitArrivals(1)

			denied := map[string]string{
				"list the data folder":          "ls " + server.dataDir,
				"read the config file":          "cat " + server.home + "/config.yaml",
				"change the data folder's mode": "chmod 700 " + server.dataDir,
				"find the server's variables":   "{ env; cat /proc/[0-9]*/environ; } | grep -a -e " + secret + " -e " + password,
				"read the runner's memory":      ": </proc/1/mem",
				"use the runner's root":         "ls /proc/1/root/",
				"signal the server":             fmt.Sprint("kill -TERM ", server.pid()),
				"see the other job's files":     `for dir in . "$TRAINYARD_OUTPUT_DIR" /tmp /dev/shm ~; do cat "$dir/of-bob" && exit; done; false`,
			}
			for _, path := range serversFiles(t, server) {
				denied["read "+path] = "test -e " + path + " || : <" + path
			}
			allowed := map[string]string{
				"read a mounted path": "cat " + server.home + "/dataset",
				"keep the uid":        fmt.Sprintf(`test "$(id -u)" = "$(stat -c %%u %s)"`, server.home),
				"lack capabilities":   `test "$(grep -cE '^Cap(Inh|Prm|Eff|Amb):\s0+$' /proc/self/status)" = 4`,
			}
			// An admin's job sees more of the machine, but no more of the server.
			for _, user := range []*user{server.member("alice", "team", "developer"), server.admin} {
				expectOutcomes(t, user, allowed, "allowed")
				expectOutcomes(t, user, denied, "denied")
			}

			gate.open()
			other.awaitState(client.Succeeded)
			other.expectTexts("worker-0", "weights")
		})
	}
}

// needNamespaces skips only where the kernel refuses them to any program.
func needNamespaces(t *testing.T, s *server) {
	t.Helper()
	pools, err := s.admin.Pools(t.Context())
	check(t, err)
	if isolation := pools.Pools[0].Isolation; isolation != "namespaces" {
		probe := exec.Command("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true")
		probe.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential}
		if output, err := probe.CombinedOutput(); err != nil {
			t.Skipf("this machine has no user namespaces: %v: %s", err, output)
		}
		t.Fatalf("the pool's isolation is %q, although namespaces work", isolation)
	}
}

// serversFiles lists the files of the data folder, which must include the
// database, the key and the other workspace's.
func serversFiles(t *testing.T, s *server) (paths []string) {
	t.Helper()
	check(t, filepath.WalkDir(s.dataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil // a folder may vanish as the trash is emptied
	}))
	for _, ending := range []string{".db", "key", ".sock", "work/of-bob"} {
		if !slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, ending) }) {
			t.Fatalf("no *%s among the server's files: %q", ending, paths)
		}
	}
	return paths
}

// expectOutcomes runs all the commands in one job.
func expectOutcomes(t *testing.T, u *user, commands map[string]string, want string) {
	t.Helper()
	var script strings.Builder
	for what, command := range commands {
		fmt.Fprintf(&script, "if (%s) >/dev/null 2>&1; then echo allowed: %q; else echo denied: %[2]q; fi\n", command, what)
	}
	job := u.submit(shell(script.String(), 1))
	job.awaitState(client.Succeeded)
	outcomes := job.texts()
	for what := range commands {
		if !slices.Contains(outcomes, want+": "+what) {
			t.Errorf("a job in %s: to %s was not %s", u.workspace, what, want)
		}
	}
}

func TestAHiddenPathGetsAHint(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	needNamespaces(t, server)
	data := filepath.Join(server.home, "datasets")
	check(t, os.Mkdir(data, 0o755))
	check(t, os.WriteFile(filepath.Join(data, "train.csv"), []byte("1,2\n"), 0o644))
	read := shell("cat "+data+"/train.csv", 1)

	server.admin.submit(read).awaitState(client.Succeeded)
	member := server.member("alice", "team", "developer")
	failed := member.submit(read)
	failed.awaitState(client.Failed)
	if reply := member.call("GET", failed.path(), "").body; !strings.Contains(reply, "serve --mount "+data) {
		t.Errorf("the job has no hint: %s", reply)
	}

	server.shutDown()
	server.flags = append(server.flags, "--mount", data)
	server.start()
	member.submit(read).awaitState(client.Succeeded)
}
