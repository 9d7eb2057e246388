package enginetest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
)

var cases = map[string]func(*testing.T, *pool){
	"nodes are named and sized":            nodesAreDescribed,
	"a gang runs and is held until Stop":   gangRuns,
	"Start never starts a runner twice":    startIsIdempotent,
	"Stop leaves no process":               stopLeavesNothing,
	"a killed runner leaves no process":    killedRunnerLeavesNothing,
	"runners outlive the server":           runnersAreAdopted,
	"an adopted attempt can be stopped":    adoptedAttemptStops,
	"an exit without a server is noticed":  exitWhileAway,
	"the command cannot find its token":    tokenIsPrivate,
	"outputs last across attempts":         outputsLast,
	"calls for different attempts overlap": callsOverlap,
}

func nodesAreDescribed(t *testing.T, p *pool) {
	nodes, err := p.engine.Nodes(t.Context())
	p.check(err)
	names := map[string]bool{"": true}
	for _, node := range nodes {
		if names[node.Name] || node.Unavailable == "" && (node.CPUs <= 0 || node.Memory <= 0) { // a cluster may not know a dead node
			t.Errorf("node %+v needs a name of its own, CPUs and memory", node)
		}
		names[node.Name] = true
	}
	if len(nodes) == 0 {
		t.Error("the pool has no node")
	}
}

func gangRuns(t *testing.T, p *pool) {
	attempt, runners := p.start(2, `echo "$RANK of $WORLD_SIZE"; echo "$CUDA_VISIBLE_DEVICES"; exit "$RANK"`)
	for rank, r := range runners {
		state := r.AwaitEnd(t)
		if text := state.Text(); len(text) != 2 || text[0] != fmt.Sprint(rank, " of 2") || text[1] == "" || state.Exit.Code != rank {
			t.Errorf("rank %d printed %q and ended with %+v", rank, text, state.Exit)
		}
	}
	p.awaitEnded(attempt.ID, "worker-0", "worker-1")
	for range 2 {
		p.stop(attempt.ID)
		if _, ok := p.held(attempt.ID); ok {
			t.Error("a stopped attempt is still held")
		}
	}
	p.stop(attempt.ID + 1000)
}

func startIsIdempotent(t *testing.T, p *pool) {
	attempt, runners := p.start(2, "echo once")
	for _, again := range []func(){
		func() {},
		func() { p.awaitEnded(attempt.ID, "worker-0", "worker-1") },
		func() { p.crash(); p.open() },
	} {
		again()
		p.check(p.engine.Start(t.Context(), attempt))
	}
	// A later attempt gives a wrongly started runner the time to show itself.
	_, later := p.start(1, "true")
	later[0].AwaitEnd(t)
	p.awaitEnded(attempt.ID, "worker-0", "worker-1")
	for _, r := range runners {
		if state := r.AwaitEnd(t); state.Keys != 1 || len(state.Lines) != 1 {
			t.Errorf("%d runners came, and printed %q", state.Keys, state.Text())
		}
	}
}

func stopLeavesNothing(t *testing.T, p *pool) {
	_, _, otherAlive := p.startStubborn()
	attempt, _, alive := p.startStubborn()
	p.stop(attempt.ID)
	if count := alive(); count > 0 {
		t.Errorf("%d processes are left after Stop returned", count)
	}
	if otherAlive() < 2 {
		t.Error("Stop ended another attempt's processes")
	}
}

func killedRunnerLeavesNothing(t *testing.T, p *pool) {
	attempt, _, alive := p.startStubborn()
	p.KillRunner(t, attempt.ID, "worker-0")
	p.awaitEnded(attempt.ID, "worker-0")
	wiretest.Eventually(t, "the runner's processes to go", func() bool { return alive() == 0 })
}

func runnersAreAdopted(t *testing.T, p *pool) {
	attempt, runners := p.start(1, `trap 'echo last; exit 0' TERM; exec 2>&-; i=0; while :; do i=$((i+1)); echo $i; sleep .01; done`)
	r := runners[0]
	for range 2 {
		seen := len(r.State().Lines)
		r.Await(t, "more lines", func(s wiretest.State) bool { return len(s.Lines) > seen+3 })
		p.crash()
		p.open()
		p.awaitEnded(attempt.ID)
	}
	r.Stop(time.Minute)
	state := r.AwaitEnd(t)
	for i, text := range state.Text() {
		if want := fmt.Sprint(i + 1); text != want && (i < len(state.Lines)-1 || text != "last") {
			t.Fatalf("line %s is %q", want, text)
		}
	}
	if !state.Exit.Stopped || state.Keys != 1 {
		t.Errorf("exit %+v, from %d runners", state.Exit, state.Keys)
	}
	p.awaitEnded(attempt.ID, "worker-0")
}

func adoptedAttemptStops(t *testing.T, p *pool) {
	attempt, _, alive := p.startStubborn()
	p.crash()
	p.open()
	p.stop(attempt.ID)
	if count := alive(); count > 0 {
		t.Errorf("%d processes are left after Stop returned", count)
	}
	p.crash()
	p.open()
	if _, ok := p.held(attempt.ID); ok {
		t.Error("a stopped attempt came back after a restart")
	}
}

func exitWhileAway(t *testing.T, p *pool) {
	attempt, _, alive := p.startStubborn()
	p.crash()
	p.KillRunner(t, attempt.ID, "worker-0")
	p.open()
	p.awaitEnded(attempt.ID, "worker-0")
	wiretest.Eventually(t, "the runner's processes to go", func() bool { return alive() == 0 })
}

func tokenIsPrivate(t *testing.T, p *pool) {
	_, runners := p.start(1, `env; cat /proc/$PPID/environ; echo; echo up; sleep 600`)
	r := runners[0]
	seen := slices.Concat(r.AwaitLine(t, "up").Text(), p.Processes(t))
	if slices.ContainsFunc(seen, func(line string) bool { return strings.Contains(line, r.Token) }) {
		t.Error("the token is among the variables or arguments")
	}
}

func outputsLast(t *testing.T, p *pool) {
	var attempt engine.Attempt
	for _, want := range [][]string{{"1"}, {"1", "2"}} {
		var runners []*wiretest.Runner
		attempt, runners = p.start(1, `test ! -e scratch && touch scratch && cd "$TRAINYARD_OUTPUT_DIR" && echo $TRAINYARD_ATTEMPT >>seen && cat seen`)
		if got := runners[0].AwaitEnd(t).Text(); !slices.Equal(got, want) {
			t.Errorf("attempt %d printed %q, want %q", attempt.ID, got, want)
		}
		p.stop(attempt.ID)
	}
	if keeper, ok := p.engine.(engine.OutputKeeper); ok && keeper.OutputDir(attempt.Job) != "" {
		if seen, err := os.ReadFile(filepath.Join(keeper.OutputDir(attempt.Job), "seen")); string(seen) != "1\n2\n" {
			t.Errorf("the server reads %q, %v", seen, err)
		}
	}
}

func callsOverlap(t *testing.T, p *pool) {
	var calls sync.WaitGroup
	for range 8 {
		attempt, _ := p.plan(1, "sleep 600")
		calls.Go(func() {
			if err := p.engine.Start(t.Context(), attempt); err != nil {
				t.Error(err)
			}
			if _, err := p.engine.List(t.Context()); err != nil {
				t.Error(err)
			}
			if err := p.engine.Stop(t.Context(), attempt.ID); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if list, err := p.engine.List(t.Context()); len(list) > 0 || err != nil {
		t.Errorf("still held: %+v, %v", list, err)
	}
}
