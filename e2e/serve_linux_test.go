package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The kernel gives a non-dumpable process's private /proc files to root.
func TestAnOrdinaryUsersServerIsClosedToInspectionAndKeepsItsSandbox(t *testing.T) {
	t.Parallel()
	s := startServer(t, withUID(12345))
	info, err := os.Stat(fmt.Sprintf("/proc/%d/environ", s.pid()))
	check(t, err)
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 {
		t.Errorf("the server's environment belongs to the user %d", owner)
	}
	if said := s.current().output(); strings.Contains(said, "weaker isolation") && userNamespacesWork(s.credential) {
		t.Errorf("the server said:\n%s", said)
	}
}

func userNamespacesWork(as *syscall.Credential) bool {
	cmd := exec.Command("unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	return cmd.Run() == nil
}
