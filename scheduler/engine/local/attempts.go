package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// recordFile is in an instance's folder once its runner may have started.
const recordFile = "runner.json"

// attempt is guarded by the engine's lock.
type attempt struct {
	runners map[string]*runnerProcess
	ended   map[string]string
}

// record is what a later server needs to adopt a runner.
type record struct {
	Process   proc.ID      `json:"process"`
	Isolation sandbox.Kind `json:"isolation"`
	// GPUs holds the UUIDs of its real devices.
	GPUs []string `json:"gpus,omitempty"`
}

type runnerProcess struct {
	record
	// gone closes when the runner and all that it started have exited.
	gone chan struct{}
}

// Start starts those of the attempt's runners that have not been started.
func (e *Engine) Start(ctx context.Context, a engine.Attempt) error {
	for _, dir := range []string{e.attemptDir(a.ID), e.OutputDir(a.Job)} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	held := e.hold(a.ID)
	policy := sandbox.Policy{Kind: e.isolation, View: e.survey.View(a.Trusted), Output: e.OutputDir(a.Job)}
	if spec := a.Job.Spec; spec != nil && spec.RunsOnce() {
		if policy.Apart = true; spec.Batch != nil && spec.Batch.InPlace {
			policy.Open(spec.Batch.SubmitDir)
		}
	}
	addStorage(&policy, a)
	policy.Runtimes, _ = e.RuntimeDirs()
	for _, instance := range a.Instances {
		if !filepath.IsLocal(instance.Name) || filepath.Base(instance.Name) != instance.Name {
			return fmt.Errorf("%q cannot name an instance", instance.Name)
		}
		policy.Peers = append(policy.Peers, engine.Hostname(instance.Name))
	}
	for _, instance := range a.Instances {
		e.mu.Lock()
		started := held.runners[instance.Name] != nil
		e.mu.Unlock()
		if started {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		policy.Dir, policy.Hostname = filepath.Join(e.attemptDir(a.ID), instance.Name), engine.Hostname(instance.Name)
		if err := e.startRunner(held, a, instance, policy); err != nil {
			return fmt.Errorf("start the runner of %s: %w", instance.Name, err)
		}
	}
	return nil
}

// Shares reports whether a script that runs in place could work in a folder of this machine, storage aside.
func (e *Engine) Shares(dir string, trusted bool) bool {
	view := e.survey.View(trusted)
	view.Open(dir)
	return view.Writable(dir)
}

// Stop kills the attempt's runners, and returns once nothing of it runs.
func (e *Engine) Stop(ctx context.Context, attemptID int64) error {
	e.mu.Lock()
	held := e.attempts[attemptID]
	if held == nil {
		e.mu.Unlock()
		return nil
	}
	runners := slices.Collect(maps.Values(held.runners))
	e.mu.Unlock()

	for _, r := range runners {
		r.Process.Signal(syscall.SIGKILL)
	}
	for _, r := range runners {
		select {
		case <-r.gone:
		case <-ctx.Done():
			return fmt.Errorf("the processes of runner %d have not exited yet: %w", r.Process.PID, ctx.Err())
		case <-e.running.Done():
			return errors.New("the engine is closed")
		}
	}
	if err := e.discard(e.attemptDir(attemptID)); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.attempts, attemptID)
	return nil
}

// List reports the attempts that were started and not stopped. It reads only memory.
func (e *Engine) List(context.Context) ([]engine.Held, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	list := make([]engine.Held, 0, len(e.attempts))
	for id, held := range e.attempts {
		list = append(list, engine.Held{AttemptID: id, Ended: maps.Clone(held.ended)})
	}
	return list, nil
}

func (e *Engine) attemptDir(id int64) string {
	return filepath.Join(e.attemptsDir(), strconv.FormatInt(id, 10))
}

func (e *Engine) hold(id int64) *attempt {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.attempts[id] == nil {
		e.attempts[id] = &attempt{runners: map[string]*runnerProcess{}}
	}
	return e.attempts[id]
}

// watch follows the runner in dir until it has gone. For a child of this
// process, reap collects its status; for an adopted runner it is nil.
func (e *Engine) watch(held *attempt, dir string, rec record, reap func() error) {
	name := filepath.Base(dir)
	r := &runnerProcess{record: rec, gone: make(chan struct{})}
	e.mu.Lock()
	held.runners[name] = r
	e.mu.Unlock()
	e.background.Go(func() {
		if rec.Process.Wait(e.running) != nil {
			if reap != nil {
				go func() { _ = reap() }() // no zombie, should this process go on
			}
			return
		}
		var status error
		if reap != nil {
			status = reap()
		}
		// A PID namespace dies with its first process. Without one, a killed runner leaves orphans.
		for rec.Isolation != sandbox.Namespaces && rec.Process.PID != 0 && rec.Process.KillMarked(e.running) != nil {
			if !pace.Sleep(e.running, sweepRetry) {
				return
			}
		}
		cause := exitCause(dir, status)
		e.mu.Lock()
		if held.ended == nil {
			held.ended = map[string]string{}
		}
		held.ended[name] = cause
		e.mu.Unlock()
		close(r.gone)
		pace.Wake(e.changes)
	})
}

func (e *Engine) adopt() error {
	attempts, err := os.ReadDir(e.attemptsDir())
	if err != nil {
		return err
	}
	for _, entry := range attempts {
		id, err := strconv.ParseInt(entry.Name(), 10, 64)
		if err != nil {
			continue
		}
		instances, err := os.ReadDir(e.attemptDir(id))
		if err != nil {
			return err
		}
		held := e.hold(id)
		for _, instance := range instances {
			dir := filepath.Join(e.attemptDir(id), instance.Name())
			data, err := os.ReadFile(filepath.Join(dir, recordFile))
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
				continue // its runner got no token, and Start may try again
			}
			if err != nil {
				return err
			}
			var rec record
			if err := json.Unmarshal(data, &rec); err != nil {
				// Only a power cut tears a record, and no runner survives that.
				slog.Warn("a runner's record is damaged; it counts as ended", "folder", dir, "error", err)
				rec = record{}
			}
			e.watch(held, dir, rec, nil)
		}
	}
	return nil
}

// owns reports whether a process on a GPU belongs to a job.
func (e *Engine) owns(pid int, gpu string) bool {
	runners := map[proc.ID]bool{}
	assigned := false
	e.mu.Lock()
	for _, held := range e.attempts {
		for _, r := range held.runners {
			runners[r.Process] = true
			assigned = assigned || slices.Contains(r.GPUs, gpu)
		}
	}
	e.mu.Unlock()
	p, err := proc.Find(pid)
	if err != nil {
		// It has just exited, or the server is in a container and the driver gives the machine's ids.
		return assigned
	}
	for ; err == nil && p.Parent != p.PID; p, err = proc.Find(p.Parent) {
		if runners[p.ID] {
			return true
		}
	}
	return false
}
