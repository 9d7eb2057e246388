// Package enginetest is the conformance suite: what the scheduler relies on in
// every engine, checked with real runners. Its jobs need only sh, sleep and setsid.
package enginetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// Bed is one pool under test. It needs a node with two GPUs, real or declared.
type Bed struct {
	// Open does what a starting server does. It returns the engine, the listener
	// that its runners reach, and a function that lets go of the engine as a
	// dying server would. Every call must give the same pool.
	Open func(t *testing.T) (e engine.Engine, runners net.Listener, abandon func())
	// KillRunner kills a runner, and it alone, behind the engine's back.
	KillRunner func(t *testing.T, attemptID int64, instance string)
	// Processes returns the command lines of the live processes on the pool's nodes.
	Processes func(t *testing.T) []string
	// Image is for engines that need one.
	Image string
}

// Run runs the suite. Each case gets a bed of its own.
func Run(t *testing.T, newBed func(t *testing.T) Bed) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			p := &pool{Bed: newBed(t), t: t}
			p.open()
			defer p.close()
			test(t, p)
		})
	}
}

// pool plays the scheduler.
type pool struct {
	Bed
	t      *testing.T
	engine engine.Engine
	server wiretest.Server
	// crash ends the present server.
	crash  func()
	lastID int64
}

func (p *pool) open() {
	e, listener, abandon := p.Open(p.t)
	hangUp := p.server.Serve(p.t, listener)
	p.engine, p.crash = e, sync.OnceFunc(func() {
		hangUp()
		abandon()
	})
}

func (p *pool) close() {
	defer p.crash()
	for id := range p.lastID {
		p.stop(id + 1)
	}
}

// plan returns an attempt whose instances have a GPU each, and the server's view of its runners.
func (p *pool) plan(size int, command string) (engine.Attempt, []*wiretest.Runner) {
	p.t.Helper()
	nodes, err := p.engine.Nodes(p.t.Context())
	p.check(err)
	at := slices.IndexFunc(nodes, func(node engine.Node) bool { return len(node.GPUs) >= size && node.Unavailable == "" })
	if at < 0 {
		p.t.Fatalf("no node has %d GPUs: %+v", size, nodes)
	}
	p.lastID++
	attempt := engine.Attempt{ID: p.lastID, Job: engine.Job{ID: 1, WorkspaceID: 1}}
	assignments := make([]wire.Assignment, size)
	for i := range assignments {
		assignments[i] = wire.Assignment{JobID: 1, Attempt: int(p.lastID), Instance: fmt.Sprint("worker-", i), Command: command}
	}
	runners := p.server.Expect(assignments...)
	for i, r := range runners {
		attempt.Instances = append(attempt.Instances, engine.Instance{
			Name: assignments[i].Instance, Node: nodes[at].Name, Devices: []int{i},
			CPUs: jobspec.One / 10, Memory: 256 * jobspec.MiB, Image: p.Image, Token: r.Token,
		})
	}
	return attempt, runners
}

func (p *pool) start(size int, command string) (engine.Attempt, []*wiretest.Runner) {
	p.t.Helper()
	attempt, runners := p.plan(size, command)
	p.check(p.engine.Start(p.t.Context(), attempt))
	return attempt, runners
}

func (p *pool) stop(id int64) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), wiretest.Patience)
	defer cancel()
	p.check(p.engine.Stop(ctx, id))
}

func (p *pool) held(id int64) (engine.Held, bool) {
	p.t.Helper()
	list, err := p.engine.List(p.t.Context())
	p.check(err)
	if at := slices.IndexFunc(list, func(held engine.Held) bool { return held.AttemptID == id }); at >= 0 {
		return list[at], true
	}
	return engine.Held{}, false
}

// awaitEnded waits until exactly these runners have ended. An engine that
// promises to signal changes is asked again only when it does.
func (p *pool) awaitEnded(id int64, names ...string) {
	p.t.Helper()
	for deadline := time.After(wiretest.Patience); ; {
		held, ok := p.held(id)
		missing := slices.ContainsFunc(names, func(name string) bool { _, ended := held.Ended[name]; return !ended })
		if ok && !missing && len(held.Ended) == len(names) {
			return
		}
		var changes <-chan struct{}
		poll := time.After(100 * time.Millisecond)
		if watcher, ok := p.engine.(engine.Watcher); ok {
			changes, poll = watcher.Changes(), nil
		}
		select {
		case <-changes:
		case <-poll:
		case <-deadline:
			p.t.Fatalf("attempt %d: held %t, ended %v; want ended %v", id, ok, held.Ended, names)
		}
	}
}

// startStubborn starts a command with a child that has left its session,
// cleared its variables and ignores SIGTERM. alive counts what is left of both.
func (p *pool) startStubborn() (attempt engine.Attempt, r *wiretest.Runner, alive func() int) {
	p.t.Helper()
	mark := rand.Text()
	attempt, runners := p.start(1, fmt.Sprintf(
		`($(command -v setsid) env -i /bin/sh -c 'trap "" TERM; echo up; while :; do sleep 1; done' %s &); while :; do sleep 1; done`, mark))
	runners[0].AwaitLine(p.t, "up")
	alive = func() int {
		return len(slices.DeleteFunc(p.Processes(p.t), func(line string) bool { return !strings.Contains(line, mark) }))
	}
	if alive() < 2 {
		p.t.Fatal("the bed does not show the job's processes")
	}
	return attempt, runners[0], alive
}

func (p *pool) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
