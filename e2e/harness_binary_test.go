package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trainyard/trainyard/scheduler/engine/lsf/lsftest"
)

// patience bounds every wait. It is long enough for a busy machine.
const patience = 5 * time.Minute

// scratch holds the binary and the servers' folders. Unlike t.TempDir, other
// users can enter it, and its path is short enough for a socket's.
var scratch string

func TestMain(m *testing.M) {
	lsftest.Serve()
	var err error
	if scratch, err = os.MkdirTemp("", "e2e"); err == nil {
		err = os.Chmod(scratch, 0o755)
	}
	if err = errors.Join(err, selectTests()); err != nil {
		panic(err)
	}
	checker := checkReplies()
	races := watchRaces()
	status := m.Run()
	if races() {
		status = 1
	}
	_ = os.RemoveAll(scratch) // it is in the temporary folder either way
	if checker.report() {
		status = 1
	}
	os.Exit(status)
}

var build = sync.OnceValues(func() (string, error) {
	// Listing the sources tells go test's cache that the result depends on them.
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "trainyard")
	return path, buildBinary(path, "-ldflags=-s")
})

func buildBinary(path string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", fmt.Sprint("-race=", *raceBinary), "-o", path}, flags, []string{"../cmd/trainyard"})...)
	if *raceBinary {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the binary: %w\n%s", err, output)
	}
	return os.Chmod(path, 0o755)
}

// binary returns the path of trainyard, which is built on first use.
func binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	check(t, err)
	return path
}

// cleanEnv leaves out the developer's own Trainyard settings and Python environment.
func cleanEnv(home string) []string {
	return append(raceEnv(), "PATH="+os.Getenv("PATH"), "HOME="+home, "LANG=C.UTF-8")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until done reports true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	// Asking often takes the processor from what is waited for. A benchmark pays that for a finer clock.
	longestPause := 250 * time.Millisecond
	if _, timed := t.(*testing.B); timed {
		longestPause = 50 * time.Millisecond
	}
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, longestPause) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
