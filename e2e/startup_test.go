package e2e

import (
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/runner/invoke"
)

// Every instance pays for the packages that are initialised before its runner
// begins. Allocations stand in for time, since they are the same on any machine.
const (
	maxInitAllocations    = 3000 // about 1,800 now, and 14,000 for the whole binary
	maxPackageAllocations = 500
)

func TestRunnerSkipsTheServersInits(t *testing.T) {
	t.Parallel()
	if version.Compare(runtime.Version(), "go1.27") >= 0 {
		t.Skip("cmd/trainyard/early/skip has not been checked against this Go release, and does nothing on it")
	}
	cmd := exec.Command(binary(t), invoke.Args("missing-boot-file", "test")...)
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	trace, _ := cmd.CombinedOutput() // it fails at its first step
	if !strings.Contains(string(trace), "open missing-boot-file") {
		t.Fatalf("the runner did not begin:\n%s", tail(string(trace), 30))
	}
	const advice = "make it lazy, or list the package in cmd/trainyard/early/skip"
	total := 0
	for line := range strings.Lines(string(trace)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == "init" {
			var allocations int
			_, err := fmt.Sscan(fields[len(fields)-2], &allocations)
			check(t, err)
			if total += allocations; allocations > maxPackageAllocations {
				t.Errorf("a runner makes %d allocations to initialise %s: %s", allocations, fields[1], advice)
			}
		}
	}
	if total == 0 || total > maxInitAllocations {
		t.Errorf("a runner makes %d allocations before it begins, want 1 to %d: %s", total, maxInitAllocations, advice)
	}
}

func TestRunnerImportsNoSkippedPackage(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("../cmd/trainyard/early/skip/skip.go")
	check(t, err)
	imports, err := exec.Command("go", "list", "-deps", "../runner").Output()
	check(t, err)
	skipped := regexp.MustCompile(`(\S+)\.\.inittask`).FindAllStringSubmatch(string(source), -1)
	if len(skipped) == 0 {
		t.Fatal("found no skipped package")
	}
	for _, match := range skipped {
		if slices.Contains(strings.Fields(string(imports)), match[1]) {
			t.Errorf("the runner imports %s, which is never initialised in it", match[1])
		}
	}
}

// Root's runner starts before its ids are mapped, so without root's way into every folder.
func TestRunnerStartsFromAnotherUsersPrivateFolder(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can use another user's private folder")
	}
	const stranger = 54321
	server := startServer(t)
	server.shutDown()
	check(t, filepath.WalkDir(server.home, func(path string, _ os.DirEntry, _ error) error { return os.Lchown(path, stranger, stranger) }))
	server.start()
	needNamespaces(t, server)
	server.admin.submit(shell("true", 1)).awaitState(client.Succeeded)
}
