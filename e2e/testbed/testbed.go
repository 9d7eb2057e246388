// Package testbed runs tests against real engines, which its scripts start in
// namespaces of their own, with no way out.
//
// The bed NAME is the script NAME.sh of this folder. It has at least the verbs
// "up DIR", "exec DIR COMMAND…", which joins the bed's network, and "down DIR".
package testbed

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/internal/testenv"
)

const (
	// keepVariable names a folder in which beds stay up between runs.
	keepVariable = "TRAINYARD_TEST_BEDS"
	// insideVariable tells the second run of a test which bed it is in.
	insideVariable = "TRAINYARD_TEST_INSIDE_BED"
	// parallelSubtests is the default. They mostly wait, and share the bed's one machine.
	parallelSubtests = 4
)

// Bed is a running test bed.
type Bed struct {
	// Dir holds its state and its logs.
	Dir    string
	script string
}

// Enter moves a top-level test into a bed's network, where its listeners and
// the programs that it starts are too. A process cannot move, so Enter starts
// the bed, runs the test again in there, and returns nil once that has ended:
//
//	bed := testbed.Enter(t, "kubernetes")
//	if bed == nil {
//		return
//	}
//
// Each such test starts a bed of its own, so let its subtests share it.
func Enter(t *testing.T, name string) *Bed {
	t.Helper()
	bed := &Bed{Dir: os.Getenv(insideVariable), script: filepath.Join(testenv.ModuleRoot(t), "e2e", "testbed", name+".sh")}
	if bed.Dir != "" {
		return bed
	}
	testenv.Need(t, os.Getenv("TRAINYARD_TEST_ENGINES") == "1", "set TRAINYARD_TEST_ENGINES=1 to start a real "+name)
	testenv.Need(t, os.Geteuid() == 0, "only root can start a real "+name)
	if kept := os.Getenv(keepVariable); kept != "" {
		bed.Dir = filepath.Join(kept, name)
	} else {
		bed.borrowDir(t)
	}
	bed.Run(t, "up")
	bed.runAgain(t)
	return nil
}

// Command returns the bed's script with a verb, its folder, and the arguments.
func (b *Bed) Command(verb string, args ...string) *exec.Cmd {
	return exec.Command(b.script, append([]string{verb, b.Dir}, args...)...)
}

// Run runs a Command that must succeed, and returns its standard output.
func (b *Bed) Run(t testing.TB, verb string, args ...string) string {
	t.Helper()
	return Output(t, b.Command(verb, args...))
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", cmd.Args, err, output, &complaints)
	}
	return string(output)
}

// borrowDir gives the bed a folder for the length of the test. A shell that
// waits for the end of a pipe takes the bed down, also after a panic or a timeout.
func (b *Bed) borrowDir(t *testing.T) {
	t.Helper()
	// Unlike t.TempDir, it is short enough for the path of a socket.
	dir, err := os.MkdirTemp("", "bed")
	check(t, err)
	check(t, os.Chmod(dir, 0o755))
	b.Dir = dir
	sweeper := exec.Command("sh", "-c", `trap '' INT PIPE; read -r _; "$0" down "$1" && rm -rf --one-file-system "$1"`, b.script, dir)
	alive, err := sweeper.StdinPipe()
	check(t, err)
	check(t, sweeper.Start())
	t.Cleanup(func() {
		check(t, alive.Close())
		if err := sweeper.Wait(); err != nil {
			t.Errorf("%s down %s: %v", b.script, dir, err)
		}
	})
}

func (b *Bed) runAgain(t *testing.T) {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	pattern := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	parallel, _ := strconv.Atoi(flag.Lookup("test.parallel").Value.String())
	if parallel == runtime.GOMAXPROCS(0) {
		parallel = parallelSubtests
	}
	args := []string{self, "-test.v", "-test.run", pattern, "-test.parallel", strconv.Itoa(parallel)}
	if deadline, ok := t.Deadline(); ok {
		// The inner run ends first, since its stacks are the ones that tell.
		args = append(args, "-test.timeout", (time.Until(deadline) * 19 / 20).String())
	}
	var output bytes.Buffer
	cmd := b.Command("exec", args...)
	cmd.Env = append(os.Environ(), insideVariable+"="+b.Dir)
	cmd.Stdout = io.MultiWriter(&output, t.Output())
	cmd.Stderr, cmd.WaitDelay = cmd.Stdout, time.Second
	ended := func(how string) bool {
		return strings.Contains(output.String(), fmt.Sprintf("--- %s: %s (", how, t.Name()))
	}
	switch err := cmd.Run(); {
	case err != nil:
		t.Errorf("inside the bed: %v", err)
	case ended("SKIP"):
		t.SkipNow()
	case !ended("PASS"):
		t.Error("the test did not run inside the bed")
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
