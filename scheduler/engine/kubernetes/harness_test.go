package kubernetes

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	core "k8s.io/api/core/v1"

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

var thisProgram = sync.OnceValues(func() (engine.Program, error) {
	path, err := os.Executable()
	if err != nil {
		return engine.Program{}, err
	}
	data, err := os.ReadFile(path)
	return engine.Program{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}, err
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, part := range words {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}

// rig is a pool of its own on the shared cluster, with a server for its runners.
type rig struct {
	*pool
	t       *testing.T
	cluster *testbed.Cluster
	given   *Settings
	mark    string
	address string
	server  wiretest.Server
	abandon func()
	job     engine.Job
	lastID  int64
}

func prepare(t *testing.T, cluster *testbed.Cluster) *rig {
	r := &rig{t: t, cluster: cluster, given: defaultSettings(), mark: "m" + strings.ToLower(rand.Text()[:8]), address: net.JoinHostPort(cluster.Address, "0")}
	r.job = engine.Job{ID: 1, WorkspaceID: 1, Workspace: r.mark}
	s := r.given
	s.Kubeconfig, s.NamespacePrefix, s.NodeSelector, s.GPUResource = cluster.Kubeconfig, cluster.Name, cluster.Name+"=real", cluster.GPUResource
	s.InitImage, s.DefaultImage = cluster.Image, cluster.Image
	return r
}

// reopen does what a starting server does.
func (r *rig) reopen() net.Listener {
	r.t.Helper()
	if wrong := r.given.Check(); len(wrong) > 0 {
		r.t.Fatal(wrong)
	}
	listener, err := net.Listen("tcp", r.address)
	check(r.t, err)
	r.address = listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	r.t.Cleanup(cancel)
	r.abandon = cancel
	r.pool, err = open(ctx, engine.Site{Mark: r.mark, RunnerURL: "http://" + r.address, Runner: func(arch string) (engine.Program, error) {
		if arch != runtime.GOARCH {
			return engine.Program{}, errors.New("the server has no runner for " + arch)
		}
		return thisProgram()
	}}, r.given)
	check(r.t, err)
	return listener
}

func (r *rig) serve() {
	listener := r.reopen()
	hangUp, abandon := r.server.Serve(r.t, listener), r.abandon
	r.abandon = func() {
		hangUp()
		abandon()
	}
}

func newRig(t *testing.T, cluster *testbed.Cluster, change func(*Settings)) *rig {
	r := prepare(t, cluster)
	if change != nil {
		change(r.given)
	}
	r.serve()
	return r
}

func (r *rig) namespace() string { return r.namespaceOf(r.job) }

// plan returns an attempt of small instances on the cluster's real node.
func (r *rig) plan(size int, command string) (engine.Attempt, []*wiretest.Runner) {
	r.lastID++
	attempt := engine.Attempt{ID: r.lastID, Job: r.job}
	assignments := make([]wire.Assignment, size)
	for i := range assignments {
		assignments[i] = wire.Assignment{JobID: 1, Attempt: int(r.lastID), Instance: fmt.Sprint("worker-", i), Command: command}
	}
	runners := r.server.Expect(assignments...)
	for i, expected := range runners {
		attempt.Instances = append(attempt.Instances, engine.Instance{
			Name: assignments[i].Instance, Node: r.cluster.Node, CPUs: jobspec.One / 100, Memory: 256 * jobspec.MiB, Token: expected.Token,
		})
	}
	return attempt, runners
}

func (r *rig) begin(attempt engine.Attempt) {
	r.t.Helper()
	check(r.t, r.Start(r.t.Context(), attempt))
}

func (r *rig) end(attempt engine.Attempt) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), wiretest.Patience)
	defer cancel()
	check(r.t, r.Stop(ctx, attempt.ID))
}

// expectRefusal starts an attempt that must be refused, and leave nothing.
func (r *rig) expectRefusal(attempt engine.Attempt, kind engine.FaultKind, words ...string) {
	r.t.Helper()
	err := r.Start(r.t.Context(), attempt)
	if refused, ok := errors.AsType[*engine.Refusal](err); !ok || refused.Kind != kind {
		r.t.Fatalf("got %#v, want a refusal of the kind %s", err, kind)
	}
	expectWords(r.t, err.Error(), words...)
	if pods := r.podsOf(attempt); len(pods) > 0 {
		r.t.Errorf("the refused attempt has %d pods", len(pods))
	}
}

func (r *rig) await(attempt engine.Attempt, what string, done func(engine.Held) bool) (held engine.Held) {
	r.t.Helper()
	reached := false
	defer func() {
		if !reached {
			r.t.Logf("ended %v, pending %+v, fault %+v", held.Ended, held.Pending, held.Fault)
		}
	}()
	wiretest.Eventually(r.t, what, func() bool {
		list, err := r.List(r.t.Context())
		check(r.t, err)
		at := slices.IndexFunc(list, func(held engine.Held) bool { return held.AttemptID == attempt.ID })
		if at >= 0 {
			held = list[at]
			reached = done(held)
		}
		return reached
	})
	return held
}

func (r *rig) awaitFault(attempt engine.Attempt, kind engine.FaultKind, words ...string) engine.Fault {
	r.t.Helper()
	fault := *r.await(attempt, "a fault", func(held engine.Held) bool { return held.Fault != nil }).Fault
	if fault.Kind != kind {
		r.t.Errorf("got %+v, want the kind %s", fault, kind)
	}
	expectWords(r.t, fault.Message, words...)
	return fault
}

func (r *rig) awaitPending(attempt engine.Attempt, words string) engine.Held {
	r.t.Helper()
	return r.await(attempt, "a reason with "+words, func(held engine.Held) bool {
		return held.Pending != nil && strings.Contains(held.Pending.Message, words)
	})
}

func (r *rig) podsOf(attempt engine.Attempt) []core.Pod {
	r.t.Helper()
	var pods core.PodList
	check(r.t, r.api.list(r.t.Context(), "pods", "", r.attemptSelector(attempt.ID), &pods))
	return pods.Items
}

func expectText(t *testing.T, r *wiretest.Runner, want ...string) {
	t.Helper()
	if state := r.AwaitEnd(t); !slices.Equal(state.Text(), want) || state.Exit.Code != 0 {
		t.Errorf("it printed %q and ended with %+v, want %q", state.Text(), state.Exit, want)
	}
}
