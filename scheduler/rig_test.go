package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// These tests play the engine and the runners, to cause faults at exact
// moments. The tests in e2e run the real ones.

type fakeEngine struct {
	mutex    sync.Mutex
	nodes    []engine.Node
	attempts map[int64]engine.Attempt
	ended    map[int64]map[string]string
	// failing holds the error of each method that fails.
	failing map[string]error
}

func (e *fakeEngine) with(change func()) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	change()
}

func (e *fakeEngine) fail(method string, err error) { e.with(func() { e.failing[method] = err }) }

func (e *fakeEngine) Nodes(context.Context) (nodes []engine.Node, err error) {
	e.with(func() { nodes, err = e.nodes, e.failing["Nodes"] })
	return nodes, err
}

func (e *fakeEngine) Start(_ context.Context, attempt engine.Attempt) (err error) {
	e.with(func() {
		if err = e.failing["Start"]; err == nil {
			e.attempts[attempt.ID] = attempt
		}
	})
	return err
}

func (e *fakeEngine) Stop(_ context.Context, id int64) (err error) {
	e.with(func() {
		if err = e.failing["Stop"]; err == nil {
			delete(e.attempts, id)
		}
	})
	return err
}

func (e *fakeEngine) List(context.Context) (held []engine.Held, err error) {
	e.with(func() {
		err = e.failing["List"]
		for id := range e.attempts {
			held = append(held, engine.Held{AttemptID: id, Ended: maps.Clone(e.ended[id])})
		}
	})
	return held, err
}

func (e *fakeEngine) holding(jobID int64) (found []engine.Attempt) {
	e.with(func() {
		for _, attempt := range e.attempts {
			if attempt.Job.ID == jobID {
				found = append(found, attempt)
			}
		}
	})
	return found
}

type rig struct {
	*Scheduler
	t         *testing.T
	engine    *fakeEngine
	pool      models.Pool
	user      models.User
	workspace models.Workspace
	halt      func()
}

// eachRig runs a test on both databases, with a pool of two nodes of 8 GPUs.
func eachRig(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		r := &rig{t: t, engine: &fakeEngine{
			attempts: map[int64]engine.Attempt{}, ended: map[int64]map[string]string{}, failing: map[string]error{},
		}}
		for _, name := range []string{"n1", "n2"} {
			gpus := slices.Repeat([]engine.GPU{{Type: "A100"}}, 8)
			r.engine.nodes = append(r.engine.nodes, engine.Node{Name: name, CPUs: 128 * jobspec.One, Memory: jobspec.TiB, GPUs: gpus})
		}
		r.Scheduler = New(Config{DB: db, Host: "here", Replica: "one", Local: r.engine, TokenKey: []byte("key")})
		r.limits.poll, r.limits.retry = 20*time.Millisecond, 20*time.Millisecond
		r.pool = models.Pool{Name: models.LocalPool, Engine: models.LocalPool, Host: "here"}
		r.user = models.User{Username: "ada"}
		r.write(func(tx *models.Tx) error { return errors.Join(tx.CreateUser(&r.user), tx.CreatePool(&r.pool)) })
		r.workspace = r.addWorkspace("default")
		test(t, r)
	})
}

func (r *rig) addWorkspace(name string) models.Workspace {
	workspace := models.Workspace{Name: name, OwnerID: r.user.ID}
	r.write(func(tx *models.Tx) error {
		if err := tx.CreateWorkspace(&workspace); err != nil {
			return err
		}
		return tx.SetQuota(models.Quota{WorkspaceID: workspace.ID, PoolID: r.pool.ID})
	})
	return workspace
}

// boot runs the scheduler until halt, or the end of the test.
func (r *rig) boot() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil && ctx.Err() == nil {
			r.t.Error(err)
		}
	})
	r.halt = func() { cancel(); running.Wait() }
	r.t.Cleanup(r.halt)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(change func(*models.Tx) error) {
	r.t.Helper()
	r.must(r.DB.Write(r.t.Context(), change))
}

func (r *rig) submit(yaml string) int64 { return r.submitTo(r.workspace, yaml) }

func (r *rig) submitTo(workspace models.Workspace, yaml string) int64 {
	r.t.Helper()
	spec, err := jobspec.Parse([]byte("name: test\ncommand: 'true'\n" + yaml))
	r.must(err)
	spec = spec.WithDefaults()
	job := &models.Job{WorkspaceID: workspace.ID, OwnerID: r.user.ID, PoolID: r.pool.ID, Name: spec.Name, Spec: spec, Priority: spec.Priority}
	r.write(func(tx *models.Tx) error { return Enqueue(tx, job, "Submitted") })
	return job.ID
}

func (r *rig) stop(id int64) {
	r.t.Helper()
	r.write(func(tx *models.Tx) error {
		_, err := Stop(tx, id, "Stopped")
		return err
	})
}

func (r *rig) job(id int64) *models.Job {
	r.t.Helper()
	jobs, err := r.DB.Read(r.t.Context()).JobsByID([]int64{id})
	r.must(err)
	return &jobs[0]
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) await(id int64, state client.JobState) *models.Job {
	r.t.Helper()
	var job *models.Job
	r.until(fmt.Sprintf("job %d is %s", id, state), func() bool {
		job = r.job(id)
		if job.State != state && job.State.Final() {
			r.t.Fatalf("job %d is %s, not %s: %+v", id, job.State, state, job.Verdict)
		}
		return job.State == state
	})
	return job
}

func (r *rig) awaitReason(id int64, reason string) *client.Waiting {
	r.t.Helper()
	var waiting *client.Waiting
	r.until(fmt.Sprintf("job %d waits for %s", id, reason), func() bool {
		queue, err := r.DB.Read(r.t.Context()).Queue(r.pool.ID)
		r.must(err)
		waiting = queue.Waits.Of(id)
		return waiting != nil && waiting.Reason == reason
	})
	return waiting
}

func (r *rig) awaitEvent(id int64, kind, words string) {
	r.t.Helper()
	r.until(fmt.Sprintf("job %d has a %s event with %q", id, kind, words), func() bool {
		events, err := r.DB.Read(r.t.Context()).Events(id, 0, 1000)
		r.must(err)
		return slices.ContainsFunc(events, func(e models.Event) bool { return e.Kind == kind && strings.Contains(e.Message, words) })
	})
}

// started waits for the engine to be given the job's attempt of that number.
func (r *rig) started(id int64, number int) engine.Attempt {
	r.t.Helper()
	var held []engine.Attempt
	r.until(fmt.Sprintf("attempt %d of job %d is started", number, id), func() bool {
		attempt, err := r.DB.Read(r.t.Context()).LiveAttemptOf(id)
		if held = r.engine.holding(id); len(held) > 1 {
			r.t.Fatalf("job %d runs twice", id)
		}
		return err == nil && attempt.Number == number && len(held) == 1 && held[0].ID == attempt.ID
	})
	return held[0]
}

const testKey = "a key of the runner's own making"

func (r *rig) ready(instance engine.Instance) *Link {
	r.t.Helper()
	link, err := r.Connect(r.t.Context(), instance.Token, testKey)
	r.must(err)
	r.must(link.Report(r.t.Context(), wire.Report{Status: &wire.Status{Ready: &wire.Endpoint{Host: instance.Name}}}))
	return link
}

// running takes an attempt to the point where its commands run.
func (r *rig) running(id int64, number int) []*Link {
	r.t.Helper()
	var links []*Link
	for _, instance := range r.started(id, number).Instances {
		links = append(links, r.ready(instance))
	}
	r.await(id, client.Running)
	return links
}

func (r *rig) exit(link *Link, exit wire.Exit) {
	r.t.Helper()
	if exit.Time.IsZero() {
		exit.Time = time.Now()
	}
	r.must(link.Report(r.t.Context(), wire.Report{Status: &wire.Status{Started: true, Exit: &exit, Drained: true}}))
}

func (r *rig) orders(link *Link) wire.Order {
	r.t.Helper()
	order, err := link.Orders(r.t.Context(), false)
	r.must(err)
	return order
}

var (
	terminated = wire.Exit{Code: 143, Signal: "SIGTERM", Stopped: true}
	segfault   = wire.Exit{Code: 139, Signal: "SIGSEGV"}
)
