package e2e

import (
	"debug/elf"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
)

func runTool(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return string(output)
}

// No systemd runs here. The test does what the unit tells it to: it signals the
// server alone, starts the new program, and waits to be told that it is ready.
func TestAnUpgradeToTheReleasedPackageLeavesJobsRunning(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "dpkg-deb")
	testenv.Program(t, "systemd-analyze")
	dist, err := os.MkdirTemp(scratch, "")
	check(t, err)
	binary(t) // so that only linking is left
	runTool(t, "..", []string{"PLATFORMS=linux/" + runtime.GOARCH, fmt.Sprint("TRIMPATH=", builtWith("-trimpath"))}, "deploy/release.sh", "v1.2.3-rc.1", dist)
	runTool(t, dist, nil, "sh", "-ec", "sha256sum -c SHA256SUMS; dpkg-deb -x trainyard_1.2.3~rc.1_*.deb root; "+
		"tar -xf trainyard-v1.2.3-rc.1-linux-*.tar.gz; cmp trainyard-*/trainyard root/usr/bin/trainyard")
	root := filepath.Join(dist, "root")
	released := filepath.Join(root, "usr/bin/trainyard")
	program, err := elf.Open(released)
	check(t, err)
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the program is not static")
	}
	check(t, program.Close())

	unit, err := os.ReadFile(filepath.Join(root, "lib/systemd/system/trainyard.service"))
	check(t, err)
	for _, line := range []string{"Type=notify", "KillMode=process", "OOMPolicy=continue"} {
		if !strings.Contains(string(unit), "\n"+line+"\n") {
			t.Errorf("the unit lacks %s", line)
		}
	}
	check(t, os.WriteFile(filepath.Join(dist, "trainyard.service"), []byte(strings.ReplaceAll(string(unit), "=/usr/bin", "="+root+"/usr/bin")), 0o644))
	if said := runTool(t, dist, nil, "systemd-analyze", "verify", "--man=no", "./trainyard.service"); strings.Contains(said, "trainyard.service") {
		t.Errorf("systemd objects:\n%s", said)
	}

	manager, err := net.ListenPacket("unixgram", filepath.Join(dist, "notify"))
	check(t, err)
	defer func() { check(t, manager.Close()) }()
	installed := filepath.Join(dist, "trainyard")
	runTool(t, dist, nil, "cp", binary(t), installed)
	s := startServer(t, withFlags("--config", filepath.Join(root, "etc/trainyard/config.yaml")), func(s *server) { s.program = installed })
	g := newGate(t)
	j := s.admin.submit(shell("echo before; "+g.wait+"; echo after", 2))
	g.awaitArrivals(2)

	check(t, os.Rename(filepath.Join(root, "usr/lib/trainyard/trainyard"), installed))
	s.admin.submit(shell("true", 1)).awaitState(client.Succeeded) // the old server outlives its file
	s.shutDown()
	s.env = append(s.env, "NOTIFY_SOCKET="+manager.LocalAddr().String())
	s.start()
	message := make([]byte, 100)
	check(t, manager.SetDeadline(time.Now().Add(patience)))
	if n, _, err := manager.ReadFrom(message); err != nil || string(message[:n]) != "READY=1" {
		t.Errorf("systemd was told %q, %v", message[:n], err)
	}
	if info := s.admin.call("GET", "/api/v1/info", "").body; !strings.Contains(info, "v1.2.3-rc.1") {
		t.Errorf("the server is %s", info)
	}
	g.open()
	if done := j.awaitState(client.Succeeded); done.Attempt != 1 {
		t.Errorf("the job took %d attempts", done.Attempt)
	}
	j.expectTexts("worker-1", "before", "after")
	s.admin.submit(shell("true", 1)).awaitState(client.Succeeded)
}
