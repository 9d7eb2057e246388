package scheduler

import (
	"context"
	"sync"
	"time"
)

const (
	// Starts and stops have separate slots, so that a burst of one never holds up the other.
	parallelCalls = 8
	callTimeout   = 2 * time.Minute
)

type callKind int

const (
	startCall callKind = iota
	stopCall
)

// callResult is how a call to the engine went.
type callResult struct {
	kind      callKind
	jobID     int64 // 0 for a leftover
	attemptID int64
	err       error
	// tenure is the one under which the call was made, or nil if it never was.
	tenure *tenure
}

// callState is what the loop knows of its calls about one attempt.
type callState struct {
	busy     bool
	started  bool
	failedAt time.Time
	// busyAt is when the engine was last at work on its start, and listedAt when it was started or last listed.
	busyAt, listedAt time.Time
}

// engineCalls makes calls in the background, one at a time per attempt, so
// that a slow engine does not stall the loop.
type engineCalls struct {
	// states belongs to the loop's goroutine. An attempt stays busy until the
	// loop has collected its result.
	states   map[int64]callState
	slots    [2]chan struct{}
	finished chan struct{}
	running  sync.WaitGroup
	tenure   *tenure

	mutex   sync.Mutex
	results []callResult
}

func newEngineCalls() *engineCalls {
	return &engineCalls{
		states:   map[int64]callState{},
		slots:    [2]chan struct{}{make(chan struct{}, parallelCalls), make(chan struct{}, parallelCalls)},
		finished: make(chan struct{}, 1),
		tenure:   &tenure{},
	}
}

func (c *engineCalls) note(attemptID int64, change func(*callState)) {
	state := c.states[attemptID]
	change(&state)
	c.states[attemptID] = state
}

func (c *engineCalls) launch(ctx context.Context, result callResult, call func(context.Context) error) {
	c.note(result.attemptID, func(state *callState) { state.busy = true })

	asked := c.tenure
	c.running.Go(func() {
		c.slots[result.kind] <- struct{}{}
		if ctx.Err() == nil && asked.left() > 0 {
			result.tenure = asked
			// A shutdown lets a call finish: half a start would cost the job an attempt.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
			result.err = guarded(func() error { return call(ctx) })
			cancel()
		}
		<-c.slots[result.kind]

		c.mutex.Lock()
		c.results = append(c.results, result)
		c.mutex.Unlock()
		select {
		case c.finished <- struct{}{}:
		default:
		}
	})
}

// collect returns the calls that succeeded, and each attempt's first failure in a row.
func (c *engineCalls) collect() (succeeded, failed []callResult) {
	c.mutex.Lock()
	results := c.results
	c.results = nil
	c.mutex.Unlock()

	for _, result := range results {
		before := c.states[result.attemptID]
		switch {
		case result.tenure != c.tenure:
			// Another replica may have dealt with the attempt since. If not, the call is made again.
			delete(c.states, result.attemptID)
			continue
		case result.err != nil:
			c.states[result.attemptID] = callState{started: before.started, failedAt: time.Now()}
			if before.failedAt.IsZero() {
				failed = append(failed, result)
			}
			continue
		case result.kind == startCall:
			c.states[result.attemptID] = callState{started: true, listedAt: time.Now()}
		default:
			delete(c.states, result.attemptID)
		}
		succeeded = append(succeeded, result)
	}
	return succeeded, failed
}

func (c *engineCalls) wait() { c.running.Wait() }
