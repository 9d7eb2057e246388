// Package batchtest sets up pools on a batch cluster, for the tests of its engines.
package batchtest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
	"github.com/trainyard/trainyard/scheduler/engine/enginetest"
)

// Main is a TestMain that lets the test binary serve as the runner.
func Main(m *testing.M) {
	switch {
	case keeper.Invoked():
		os.Exit(keeper.Main())
	case runner.Invoked():
		os.Exit(runner.Main())
	}
	os.Exit(m.Run())
}

var program = sync.OnceValues(func() (engine.Program, error) {
	path, err := os.Executable()
	if err != nil {
		return engine.Program{}, err
	}
	data, err := os.ReadFile(path)
	return engine.Program{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}, err
})

// Pool is one pool, with the part of a server that its runners talk to.
type Pool struct {
	*batch.Engine
	// Dir holds the pool's folders, and every user may write there.
	Dir  string
	Site engine.Site

	t        *testing.T
	kind     engine.Kind
	settings engine.Settings
	listener *net.TCPListener
	server   wiretest.Server
	lastID   int64
}

// New returns a pool that is not open yet. shared is the part of settings that both engines have.
func New(t *testing.T, kind engine.Kind, settings engine.Settings, shared *batch.Settings, env []string) *Pool {
	dir, err := os.MkdirTemp("/tmp", "batch")
	Check(t, err)
	t.Cleanup(func() { Check(t, runner.RemoveTree(dir)) })
	Check(t, os.Chmod(dir, 0o777|os.ModeSticky))
	shared.WorkDir, shared.ScratchDir, shared.Env = dir, dir, map[string]string{}
	if shared.PollInterval == 0 {
		shared.PollInterval = jobspec.Duration(300 * time.Millisecond)
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		shared.Env[name] = value
	}
	if wrong := settings.Check(); len(wrong) > 0 {
		t.Fatal(wrong)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return &Pool{Dir: dir, t: t, kind: kind, settings: settings, listener: listener, Site: engine.Site{
		Mark: strings.ToLower(rand.Text()[:8]), RunnerURL: "http://" + listener.Addr().String(),
		Runner: func(string) (engine.Program, error) { return program() },
	}}
}

// open gives each server a copy of the one socket, so that nothing else takes the port between two.
func (p *Pool) open(t *testing.T) (engine.Engine, net.Listener, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	opened, err := p.kind.Open(ctx, p.Site, p.settings)
	Check(t, err)
	socket, err := p.listener.File()
	Check(t, err)
	defer func() { _ = socket.Close() }()
	listener, err := net.FileListener(socket)
	Check(t, err)
	return opened, listener, cancel
}

// Bed is the pool, for the conformance suite.
func (p *Pool) Bed() enginetest.Bed {
	return enginetest.Bed{Open: p.open, Processes: Processes, KillRunner: func(t *testing.T, id int64, instance string) {
		all, err := process.Processes()
		Check(t, err)
		for _, candidate := range all {
			// Processes come and go meanwhile.
			if args, _ := candidate.CmdlineSlice(); len(args) != 4 || args[3] != instance || !strings.HasPrefix(args[2], "--boot="+p.Dir) {
				continue
			}
			parent, err := candidate.Parent()
			Check(t, err)
			if line, _ := parent.Cmdline(); strings.Contains(line, fmt.Sprintf("/attempts/%d ", id)) {
				Check(t, candidate.Kill())
				return
			}
		}
		t.Fatalf("attempt %d has no runner for %s", id, instance)
	}}
}

// Processes returns the command lines of this machine's processes.
func Processes(t *testing.T) (lines []string) {
	all, err := process.Processes()
	Check(t, err)
	for _, p := range all {
		line, _ := p.Cmdline() // empty once it has exited
		lines = append(lines, line)
	}
	return lines
}

// Open opens the engine. Its attempts are stopped when the test ends.
func (p *Pool) Open() *Pool {
	opened, listener, _ := p.open(p.t)
	p.Engine = opened.(*batch.Engine)
	p.server.Serve(p.t, listener)
	p.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), wiretest.Patience)
		defer cancel()
		var stops sync.WaitGroup
		for id := range p.lastID {
			stops.Go(func() {
				if err := p.Stop(ctx, id+1); err != nil {
					p.t.Error(err)
				}
			})
		}
		stops.Wait()
	})
	return p
}

// Attempt is an attempt, and the server's view of its runners.
type Attempt struct {
	engine.Attempt
	Runners []*wiretest.Runner
}

// Plan makes an attempt of a spec, as the scheduler would.
func (p *Pool) Plan(spec jobspec.Spec) Attempt {
	spec = spec.WithDefaults()
	p.lastID++
	a := Attempt{Attempt: engine.Attempt{ID: p.lastID, Job: engine.Job{ID: p.lastID, WorkspaceID: 1, Name: spec.Name, Owner: "ann", Workspace: "vision", Spec: &spec}}}
	var assignments []wire.Assignment
	for _, instance := range spec.Instances() {
		assignments = append(assignments, wire.Assignment{Instance: instance.Name, Command: spec.Command, Env: spec.Env})
	}
	a.Runners = p.server.Expect(assignments...)
	for i, instance := range spec.Instances() {
		role := instance.Role
		a.Instances = append(a.Instances, engine.Instance{
			Name: instance.Name, GPUs: role.GPUs, CPUs: max(role.CPUs, jobspec.One/10), Memory: role.Memory, Image: spec.Image, Token: a.Runners[i].Token,
		})
	}
	return a
}

// Run plans an attempt and starts it.
func (p *Pool) Run(spec jobspec.Spec) Attempt {
	p.t.Helper()
	a := p.Plan(spec)
	Check(p.t, p.Start(p.t.Context(), a.Attempt))
	return a
}

// Insist repeats a start until it succeeds, as the scheduler would.
func (p *Pool) Insist(a Attempt) {
	p.t.Helper()
	err := p.Start(p.t.Context(), a.Attempt)
	for deadline := time.Now().Add(wiretest.Patience); err != nil && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		err = p.Start(p.t.Context(), a.Attempt)
	}
	Check(p.t, err)
}

// Shell returns the spec of workers with so many GPUs each.
func Shell(command string, replicas, gpus int) jobspec.Spec {
	return jobspec.Spec{Name: "test", Command: command, Roles: []jobspec.Role{{Replicas: replicas, GPUs: jobspec.Decimal(gpus) * jobspec.One}}}
}

// Await waits until the engine lists an attempt in some state.
func (p *Pool) Await(a Attempt, what string, done func(engine.Held) bool) (held engine.Held) {
	p.t.Helper()
	var err error
	for deadline := time.Now().Add(wiretest.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var list []engine.Held
		list, err = p.List(p.t.Context())
		if at := slices.IndexFunc(list, func(h engine.Held) bool { return h.AttemptID == a.ID }); at >= 0 && err == nil {
			if held = list[at]; done(held) {
				return held
			}
		}
	}
	p.t.Fatalf("still waiting for %s: %+v, pending %+v, fault %+v, %v", what, held, held.Pending, held.Fault, err)
	return held
}

// ExpectFault waits for a fault, which must be of this kind and hold these words.
func (p *Pool) ExpectFault(a Attempt, kind engine.FaultKind, words string) {
	p.t.Helper()
	fault := p.Await(a, "a fault", func(held engine.Held) bool { return held.Fault != nil }).Fault
	if fault.Kind != kind || !strings.Contains(fault.Message, words) {
		p.t.Errorf("got %+v, want %s with %q", fault, kind, words)
	}
}

// ExpectRefusal starts an attempt, which must be refused with these words and leave nothing behind.
func (p *Pool) ExpectRefusal(a Attempt, words string) {
	p.t.Helper()
	err := p.Start(p.t.Context(), a.Attempt)
	if refusal, ok := err.(*engine.Refusal); !ok || !strings.Contains(refusal.Message, words) {
		p.t.Errorf("got %v, want a refusal with %q", err, words)
	}
	if left, _ := filepath.Glob(fmt.Sprintf("%s/*/*s/%d", p.Dir, a.ID)); len(left) > 0 {
		p.t.Errorf("a refused attempt left %q", left)
	}
}

// ExpectLines waits for an attempt's end. Each instance must have printed one of want, its lines joined by |.
func (p *Pool) ExpectLines(a Attempt, want ...string) {
	p.t.Helper()
	for i, r := range a.Runners {
		if state := r.AwaitEnd(p.t); strings.Join(state.Text(), "|") != want[i] {
			p.t.Errorf("%s printed %q and ended with %+v, want %q", a.Instances[i].Name, state.Text(), state.Exit, want[i])
		}
	}
}

// Wrap writes a script that stands before a command on PATH, and finds the real one in $real.
func Wrap(t testing.TB, dir, real, script string) {
	text := fmt.Sprintf("#!/bin/bash\nreal=%q here=%q\n%s\n", real, dir, script)
	file := filepath.Join(dir, filepath.Base(real))
	Check(t, os.WriteFile(file+".new", []byte(text), 0o755))
	Check(t, os.Rename(file+".new", file))
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
