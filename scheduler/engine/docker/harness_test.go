package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/jobspec"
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

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// self is the runner, which is static where tests run with CGO_ENABLED=0.
var self = sync.OnceValues(func() (engine.Program, error) {
	path, err := os.Executable()
	content, _ := os.ReadFile(path) // starting it tells
	return engine.Program{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}, err
})

func siteAt(mark string, listener net.Listener) engine.Site {
	return engine.Site{Mark: mark, RunnerURL: "http://" + listener.Addr().String(), Runner: func(string) (engine.Program, error) { return self() }}
}

func listen(t testing.TB, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func settingsFor(t testing.TB, bed *testbed.Docker) *Settings {
	settings := Kind.NewSettings().(*Settings)
	text, err := json.Marshal(bed.Settings(t))
	check(t, err)
	check(t, json.Unmarshal(text, settings))
	return settings
}

func open(t testing.TB, site engine.Site, settings *Settings) (e *Engine, abandon func()) {
	t.Helper()
	if wrong := settings.Check(); len(wrong) > 0 {
		t.Fatal(wrong)
	}
	ctx, cancel := context.WithCancel(context.Background())
	e, err := Open(ctx, site, settings)
	if err != nil {
		cancel()
		t.Fatal(err)
	}
	return e, cancel
}

func awaitAvailable(t testing.TB, e *Engine) (nodes []engine.Node) {
	t.Helper()
	wiretest.Eventually(t, "every host", func() bool {
		nodes, _ = e.Nodes(t.Context())
		return !slices.ContainsFunc(nodes, func(node engine.Node) bool { return node.Unavailable != "" })
	})
	return nodes
}

// rig is an engine with a server for its runners. Rigs share a mark, which spares each the runner's upload.
type rig struct {
	*Engine
	t       *testing.T
	server  *wiretest.Server
	abandon func()
}

var lastID atomic.Int64

func newRig(t *testing.T, bed *testbed.Docker, change func(*Settings)) *rig {
	t.Helper()
	r := &rig{t: t, server: &wiretest.Server{}}
	listener := listen(t, testbed.DockerLAN+":0")
	r.server.Serve(t, listener)
	settings := settingsFor(t, bed)
	if change != nil {
		change(settings)
	}
	r.Engine, r.abandon = open(t, siteAt("rig", listener), settings)
	// An engine that takes this one's place must also outlast the clean-up of earlier jobs.
	t.Cleanup(func() { r.abandon() })
	return r
}

// job is an attempt, with the server's view of its runners.
type job struct {
	engine.Attempt
	runners []*wiretest.Runner
}

// plan returns a job with an instance on each of the nodes.
func (r *rig) plan(command string, nodes ...string) *job {
	id := lastID.Add(1)
	j := &job{Attempt: engine.Attempt{ID: id, Job: engine.Job{ID: id, WorkspaceID: 1}}}
	var assignments []wire.Assignment
	for i := range nodes {
		assignments = append(assignments, wire.Assignment{Instance: fmt.Sprint("worker-", i), Command: command})
	}
	j.runners = r.server.Expect(assignments...)
	for i, node := range nodes {
		j.Instances = append(j.Instances, engine.Instance{
			Name: assignments[i].Instance, Node: node, CPUs: jobspec.One / 10, Memory: 256 * jobspec.MiB, Token: j.runners[i].Token,
		})
	}
	r.t.Cleanup(func() {
		if err := r.StopOn(context.Background(), id, nodes); err != nil {
			r.t.Error(err)
		}
	})
	return j
}

func (r *rig) await(j *job, what string, done func(engine.Held) bool) (held engine.Held) {
	r.t.Helper()
	wiretest.Eventually(r.t, what, func() bool {
		list, _ := r.List(r.t.Context())
		at := slices.IndexFunc(list, func(held engine.Held) bool { return held.AttemptID == j.ID })
		if at >= 0 {
			held = list[at]
		}
		return at >= 0 && done(held)
	})
	return held
}

// finish starts a job, and waits for its end or its fault.
func (r *rig) finish(j *job) engine.Held {
	r.t.Helper()
	check(r.t, r.Start(r.t.Context(), j.Attempt))
	return r.await(j, "the job's end", func(held engine.Held) bool { return held.Fault != nil || len(held.Ended) == len(j.Instances) })
}

// expect runs a job whose first instance must print these lines.
func (r *rig) expect(j *job, want ...string) {
	r.t.Helper()
	held := r.finish(j)
	if state := j.runners[0].State(); !slices.Equal(state.Text(), want) || held.Fault != nil {
		r.t.Errorf("printed %q, want %q; exit %+v, fault %+v, ended %q", state.Text(), want, state.Exit, held.Fault, held.Ended)
	}
}

func (r *rig) expectFault(j *job, kind engine.FaultKind, words string) {
	r.t.Helper()
	if fault := r.finish(j).Fault; fault == nil || fault.Kind != kind || !strings.Contains(fault.Message, words) {
		r.t.Errorf("the fault is %+v, want %s with %q", fault, kind, words)
	}
}

func containerOf(t testing.TB, bed *testbed.Docker, mark, host string, attempt int64, instance string) string {
	t.Helper()
	return bed.CLI(t, host, "ps", "-aq", "-f", "label="+labelPool+"="+mark,
		"-f", fmt.Sprint("label=", labelAttempt, "=", attempt), "-f", "label="+labelInstance+"="+instance)
}

// relay passes connections on, through a filter of what comes back, until it is cut.
type relay struct {
	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func startRelay(listener net.Listener, network, address string, filter func(io.Reader) io.Reader) *relay {
	r := &relay{}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial(network, address)
			if err != nil {
				_ = near.Close()
				continue
			}
			r.mu.Lock()
			r.conns = append(r.conns, near, far)
			r.cutIfDown()
			r.mu.Unlock()
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			go func() { _, _ = io.Copy(near, filter(far)); _ = near.Close() }()
		}
	}()
	return r
}

func unfiltered(r io.Reader) io.Reader { return r }

func (r *relay) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
	r.cutIfDown()
}

func (r *relay) cutIfDown() {
	for ; r.down && len(r.conns) > 0; r.conns = r.conns[1:] {
		_ = r.conns[0].Close()
	}
}
