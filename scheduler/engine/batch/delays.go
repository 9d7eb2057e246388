package batch

import (
	"context"
	"errors"
	"time"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// errFull marks a submit that met the cluster's limit on submitted jobs.
var errFull = errors.New("takes no more jobs for now")

// delay is why the cluster has not taken an attempt, and when it may be asked again.
type delay struct {
	err   error
	user  string
	until time.Time
}

// Start submits the attempt's allocation. The scheduler repeats a failed start
// each second, which for a long queue would flood the cluster: so a failure stands
// for a poll interval, and the limit on submitted jobs for all who wait at it.
func (e *Engine) Start(ctx context.Context, attempt engine.Attempt) error {
	e.mu.Lock()
	last := e.delays[attempt.ID]
	e.mu.Unlock()
	if time.Now().Before(last.until) {
		return last.err
	}
	err := e.submit(ctx, attempt)

	e.mu.Lock()
	defer e.mu.Unlock()
	if _, final := errors.AsType[*engine.Refusal](err); final || err == nil {
		delete(e.delays, attempt.ID)
		return err
	}
	user, _ := e.userOf(attempt.Job) // without one it was refused
	until := time.Now().Add(e.settings.poll())
	e.delays[attempt.ID] = delay{err: err, user: user, until: until}
	for id, other := range e.delays {
		if other.user == user && errors.Is(other.err, errFull) && errors.Is(err, errFull) {
			other.until = until
			e.delays[id] = other
		}
	}
	return err
}

// pending tells the job's owner, who would otherwise take it to be in the cluster's queue.
func (d delay) pending() *engine.Pending {
	if errors.Is(d.err, errFull) {
		return &engine.Pending{Queued: true, Message: d.err.Error()}
	}
	return &engine.Pending{Queued: true, Message: "the submit has failed, and is tried again: " + d.err.Error()}
}
