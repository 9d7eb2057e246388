package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// firstLook is how soon after a submit its job is looked at, so that users need not wait for its reason.
	firstLook = time.Second
	// endingTime is how long Examine waits for an allocation whose runners have gone.
	endingTime = 10 * time.Second
)

// List answers from the latest status call, which it renews in the background.
func (e *Engine) List(ctx context.Context) ([]engine.Held, error) {
	every := e.settings.poll()
	e.mu.Lock()
	for _, c := range e.changes {
		if c.record != nil && time.Since(c.at) > firstLook {
			every = min(every, firstLook)
		}
	}
	e.mu.Unlock()
	if last := e.views.last(); last != nil && last.err != nil {
		every = e.settings.poll()
	}
	if _, err := e.views.recent(ctx, every); err != nil {
		return nil, err
	}
	attempts, err := e.current()
	e.mu.Lock()
	defer e.mu.Unlock()
	for id := range e.delays {
		if attempts[id] == nil {
			attempts[id] = &seen{record: record{ID: id}}
		}
	}
	var list []engine.Held
	for _, id := range slices.Sorted(maps.Keys(attempts)) {
		held := e.heldOf(attempts[id])
		if d, s := e.delays[id], attempts[id]; d.err != nil && !s.Accepted && len(s.jobs) == 0 && s.lead == nil {
			held.Pending = d.pending()
		}
		list = append(list, held)
	}
	return list, err
}

// current is the latest view, with what Start and Stop have done since it began.
func (e *Engine) current() (view, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	attempts, last := view{}, cmp.Or(e.views.last(), &poll[view]{})
	maps.Copy(attempts, last.value)
	for id, c := range e.changes {
		switch {
		case last.begun.After(c.at) && last.err == nil:
			delete(e.changes, id)
		case c.record == nil:
			delete(attempts, id)
		case attempts[id] == nil || len(attempts[id].jobs) == 0:
			attempts[id] = &seen{record: *c.record}
		}
	}
	return attempts, last.err
}

func (e *Engine) note(id int64, r *record) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.changes[id] = change{at: time.Now(), record: r}
	if r == nil {
		delete(e.delays, id)
	}
}

func (e *Engine) heldOf(s *seen) engine.Held {
	held := engine.Held{AttemptID: s.ID, Ended: map[string]string{}, Nodes: map[string]string{}, Fault: e.faultOf(s)}
	for name, state := range s.states {
		if state.Node != "" {
			held.Nodes[name] = state.Node
		}
		if state.Ended {
			held.Ended[name] = state.Why
		} else if state.Pulling {
			held.Pending = &engine.Pending{Busy: true, Message: fmt.Sprintf("%s is fetching the image on %s", e.settings.Containers, state.Node)}
		}
	}
	switch {
	case s.phase() == Waiting && s.lead == nil:
		job := s.jobs[slices.IndexFunc(s.jobs, func(job Job) bool { return job.Phase == Waiting })]
		message := fmt.Sprintf("%s has queued it as job %s", e.manager.Title(), job.ID)
		if job.Reason != "" {
			message += ": " + job.Reason
		}
		held.Pending = &engine.Pending{Queued: true, Message: message, EstimatedStart: job.EstimatedStart}
	case s.phase() != Over || !s.read || !s.Accepted:
	case len(s.jobs) == 0 && s.lead != nil && !s.lead.Ended && held.Fault == nil:
		// Its absence from one list is too little to end runners that may be well. Their silence would.
	default:
		for _, name := range s.Instances {
			if _, ended := held.Ended[name]; !ended {
				held.Ended[name] = e.epitaph(s)
			}
		}
	}
	return held
}

// epitaph says what is known of an allocation that ended without a word on an instance.
func (e *Engine) epitaph(s *seen) string {
	words := e.manager.Title() + " no longer knows its job"
	if len(s.jobs) > 0 {
		words = fmt.Sprintf("%s job %s ended as %s", e.manager.Title(), s.jobs[0].ID, s.jobs[0].State)
	}
	switch log := strings.Join(strings.Fields(s.log), " "); {
	case log != "":
		return words + ": " + log
	case s.lead == nil:
		return words + ", without starting a runner. The nodes must see the pool's work_dir"
	}
	return words
}

func (e *Engine) faultOf(s *seen) *engine.Fault {
	if !s.leased {
		return nil // what follows our own stop is no fault
	}
	for _, job := range s.jobs {
		// A fault of one part ends a heterogeneous job, but not that of a second submit the first.
		if job.Fault != nil && (job.Phase == s.phase() || strings.Contains(job.ID, "+")) {
			return job.Fault
		}
	}
	for _, name := range s.Instances {
		if state := s.states[name]; state.Ended && state.Pulling && s.phase() != Ending {
			return &engine.Fault{Kind: engine.ImageFailed, Instance: name, Message: state.Why}
		}
	}
	if s.phase() == Running || s.phase() == Waiting {
		return nil
	}
	signal := ""
	if s.lead != nil {
		signal = s.lead.Signal
	}
	return e.manager.Aftermath(s.log, signal)
}

// Examine waits a moment for a failed attempt's allocation to end, since a
// cluster says why it has ended a job only afterwards.
func (e *Engine) Examine(ctx context.Context, attemptID int64) (*engine.Fault, error) {
	var fault *engine.Fault
	deadline := time.Now().Add(endingTime)
	err := e.await(ctx, attemptID, func(s *seen) (bool, error) {
		if s != nil {
			fault = e.faultOf(s)
		}
		return fault != nil || s.phase() <= Waiting || time.Now().After(deadline), nil
	})
	return fault, err
}

// await looks at an attempt, less and less often, until done says so. It is nil once nothing is left of it.
func (e *Engine) await(ctx context.Context, id int64, done func(*seen) (bool, error)) error {
	// An allocation takes about this long to end after its runners.
	for pause := 150 * time.Millisecond; ; pause = min(2*pause, e.settings.poll()) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%s has not ended the job yet: %w", e.manager.Title(), ctx.Err())
		}
		polled, err := e.views.since(ctx, time.Now())
		if err != nil {
			return err
		}
		if finished, err := done(polled.value[id]); finished || err != nil {
			return err
		}
	}
}
