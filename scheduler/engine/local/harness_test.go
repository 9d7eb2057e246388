package local

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
)

func TestMain(m *testing.M) {
	if runner.Invoked() {
		os.Exit(runner.Main())
	}
	os.Exit(m.Run())
}

// pool is an engine with a server for its runners.
type pool struct {
	*Engine
	server wiretest.Server
	lastID int64
}

// open skips the test if it demands a sandbox that this machine lacks.
func open(t testing.TB, config Config) *Engine {
	t.Helper()
	e, err := New(config)
	if err != nil && config.Isolation != "" && config.Isolation != engine.NoIsolation && unavailable(err) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// unavailable tells a kernel's refusal from a fault of ours.
func unavailable(err error) bool {
	for _, words := range []string{"is not one of", "no Landlock", "fork/exec", "user namespace", "mount /: ", "mount /proc: "} {
		if strings.Contains(err.Error(), words) {
			return true
		}
	}
	return false
}

func newPool(t testing.TB, config Config) *pool {
	t.Helper()
	config.DataDir = cmp.Or(config.DataDir, filepath.Join(t.TempDir(), "data"))
	p := &pool{Engine: open(t, config)}
	listener, err := p.Listen()
	if err != nil {
		t.Fatal(err)
	}
	p.server.Serve(t, listener)
	t.Cleanup(func() {
		for id := range p.lastID {
			if err := p.Stop(context.Background(), id+1); err != nil {
				t.Error(err)
			}
		}
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
	return p
}

// job is one instance to run.
type job struct {
	command string
	trusted bool
	devices []int
}

func (p *pool) start(t testing.TB, j job) *wiretest.Runner {
	t.Helper()
	p.lastID++
	r := p.server.Expect(wire.Assignment{Instance: "worker-0", Command: j.command})[0]
	err := p.Start(t.Context(), engine.Attempt{
		ID: p.lastID, Job: engine.Job{ID: p.lastID, WorkspaceID: 1}, Trusted: j.trusted,
		Instances: []engine.Instance{{Name: "worker-0", Token: r.Token, Devices: j.devices}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// run returns a job's output and its exit.
func (p *pool) run(t testing.TB, j job) (string, wire.Exit) {
	t.Helper()
	r := p.start(t, j)
	var cause string
	wiretest.Eventually(t, "the runner's exit", func() (ended bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		cause, ended = p.attempts[p.lastID].ended["worker-0"]
		return ended
	})
	state := r.State()
	if state.Exit == nil {
		t.Fatalf("the runner of %q died: %s", j.command, cause)
	}
	return strings.Join(state.Text(), "\n"), *state.Exit
}
