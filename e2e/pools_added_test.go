package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAdminAddsAPoolWhoseClusterIsAway(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	admin, folder := s.signIn("admin", "default"), t.TempDir()
	logins, host := filepath.Join(folder, "logins"), "hosts=unix://"+folder+"/none"
	check(t, os.WriteFile(logins, []byte("registry.invalid ann a-registry-password\n"), 0o600))
	says := func(status int, words string, args ...string) {
		t.Helper()
		p := launch(t, admin.command(args...))
		if got := p.wait(); got != status || !strings.Contains(p.output(), words) || strings.Contains(p.output(), "a-registry-password") {
			t.Errorf("%v: got %d, want %d and %q:\n%s", args, got, status, words, p.output())
		}
	}
	says(0, "credential", "pool", "engines", "docker")
	says(1, folder+"/none", "pool", "test", "--engine", "docker", "--set", host)
	says(2, "--set-file", "pool", "add", "lab", "--engine", "docker", "--set", host, "--set", "registry_logins=a b c")
	says(1, "settings.output_path", "pool", "add", "lab", "--engine", "docker", "--set", host, "--set", "output_path=relative")
	says(0, "Added lab", "pool", "add", "lab", "--engine", "docker", "--set", host, "--set-file", "registry_logins="+logins)
	says(0, "A=1, B=2", "pool", "set", "lab", "--set", "env=A=1", "--set", "env=B=2", "--start-timeout", "1h")
	says(0, "(set)", "pool", "show", "lab")
	says(0, "pool.add", "audit", "--account")
	admin.cli("quota", "set", "lab")
	spec := filepath.Join(folder, "job.yaml")
	check(t, os.WriteFile(spec, []byte("name: job\nimage: busybox\npool: lab\n"), 0o600))
	says(0, "no shared storage", "job", "submit", spec)
	says(1, "have not ended", "pool", "remove", "lab")
	says(0, "Removed", "pool", "remove", "lab", "--force")
	says(0, "stopped", "job", "get", "1")

	program, err := os.ReadFile(binary(t))
	check(t, err)
	if got := s.anonymous().call("GET", fmt.Sprintf("/runner/program/%x", sha256.Sum256(program)), "").expect(http.StatusOK); got.body != string(program) {
		t.Error("the runner's build is not the server's")
	}
	s.anonymous().call("GET", "/runner/program/00", "").expect(http.StatusNotFound)
}
