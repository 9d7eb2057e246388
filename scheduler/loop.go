package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// poolLoop schedules one pool while it holds the pool's lease. All that it
// remembers is a cache: a new loop carries on from the database and the engine.
type poolLoop struct {
	*Scheduler
	pool models.Pool
	// engine is nil until the loop has had the lease, and could open it.
	engine engine.Engine
	calls  *engineCalls

	lease *models.Lease
	twin  twin
	// deposed says that another replica has taken the lease from this loop.
	deposed bool
	// upSince is when the loop last began to work without a break. A runner's
	// silence before then may be the server's own fault.
	upSince  time.Time
	lastPass time.Time
	// awayAt is when the engine was last out of reach.
	awayAt time.Time
	// now is when the state was read. A pass judges all deadlines by it.
	now   time.Time
	clock steadyClock

	nodes   []models.Node
	nodesAt time.Time
	// awayNodes did not answer at the last look, though their engine did.
	awayNodes []string
	jobs      map[int64]*knownJob
	mix       []plan.Habit
	mixAt     time.Time
	// queueIsClear says that the stored queue names no job.
	queueIsClear bool
	// wakeAt is the earliest deadline that the last pass saw.
	wakeAt time.Time

	sweptAt  time.Time
	sweeping atomic.Bool
}

func newPoolLoop(s *Scheduler, pool models.Pool, reached engine.Engine) *poolLoop {
	return &poolLoop{Scheduler: s, pool: pool, engine: reached, calls: newEngineCalls()}
}

// run also returns when an added pool's lease is lost, so that its engine can be closed.
// What that was starting, and the faults that it met, are another replica's business by then.
func (l *poolLoop) run(ctx context.Context) {
	changed, cancel := l.DB.Subscribe(models.PoolTopic(l.pool.ID))
	defer cancel()
	defer l.resign()
	defer l.calls.wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	for ctx.Err() == nil {
		began := time.Now()
		l.wakeAt = began.Add(l.limits.poll)
		if err := guarded(func() error { return l.pass(ctx) }); err != nil && ctx.Err() == nil {
			if l.deposed && l.pool.Added() {
				return
			}
			if !errors.Is(err, models.ErrLeaseHeld) {
				slog.Error("a scheduling pass failed", "pool", l.pool.Name, "error", err)
			}
			pace.Sleep(ctx, l.limits.poll)
		}
		// A short rest lets a busy pool's changes gather into
		// fewer, larger passes.
		pace.Sleep(ctx, min(time.Since(began)/4, l.limits.poll))
		var engineChanged <-chan struct{}
		if watcher, ok := l.engine.(engine.Watcher); ok {
			engineChanged = watcher.Changes()
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-engineChanged:
		case <-l.calls.finished:
		case <-time.After(time.Until(l.wakeAt)):
		}
	}
}

// guarded turns a panic into an error, so that a fault in one pool's pass leaves
// the server and the other pools running.
func guarded(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return work()
}

// pass is one scheduling cycle.
func (l *poolLoop) pass(ctx context.Context) error {
	// 1. Make sure that the pool is ours.
	if err := l.lead(ctx); err != nil {
		return err
	}
	// 2. End the attempts that the engine has confirmed are gone.
	if err := l.settle(ctx); err != nil {
		return err
	}
	// 3. Ask the engine, and only then the database: what the engine holds was
	// recorded earlier, so anything that the database lacks is a leftover.
	stopRenewing := l.renewMeanwhile(ctx)
	defer stopRenewing()
	held, err := l.observe(ctx)
	stopRenewing()
	if err != nil {
		return err
	}
	var state *poolState
	err = l.DB.Snapshot(ctx, func(q models.Queries) (err error) {
		if state, err = readState(q, l.pool.ID, l.jobs); err != nil {
			return err
		}
		return l.readStartLimit(q, state)
	})
	if err != nil {
		return err
	}
	l.jobs = state.jobs
	l.look(state)
	// 4. Look after the live attempts.
	if err := l.supervise(ctx, state, held); err != nil {
		return err
	}
	l.sweepOutputs(ctx)
	// 5. Empty the nodes that are in maintenance.
	if err := l.maintain(ctx, state); err != nil {
		return err
	}
	// 6. Start what the planner picks, and tell the others why they wait.
	return l.dispatch(ctx, state)
}

func (l *poolLoop) lead(ctx context.Context) error {
	now := time.Now()
	if now.Sub(l.lastPass) > l.limits.silence/3 {
		l.upSince = now
	}
	var err error
	switch {
	case l.lease == nil:
		var lease *models.Lease
		began := time.Now()
		err = l.DB.Write(ctx, func(tx *models.Tx) (err error) {
			lease, err = l.takeLease(tx)
			return err
		})
		if err == nil {
			l.beginTenure(lease, now)
			l.calls.tenure.renew(began)
		}
	case l.calls.tenure.left() < l.limits.lease*2/3:
		err = l.write(ctx, func(*models.Tx) error { return nil })
	}
	if l.lastPass = now; err != nil {
		l.lastPass = time.Time{} // while the database is away, no runner can be heard either
	}
	return err
}

// write runs a scheduling transaction, which commits only under the lease.
func (l *poolLoop) write(ctx context.Context, change func(*models.Tx) error) error {
	began := time.Now()
	err := l.DB.Write(ctx, func(tx *models.Tx) error {
		if err := tx.HoldLease(l.lease, l.limits.lease); err != nil {
			return err
		}
		return change(tx)
	})
	switch {
	case err == nil:
		l.calls.tenure.renew(began)
	case errors.Is(err, models.ErrLeaseHeld):
		l.lease, l.deposed = nil, true
		l.calls.tenure.end()
	}
	return err
}

// resign lets the lease expire now, so that another replica need not wait.
func (l *poolLoop) resign() {
	if l.lease == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.limits.poll)
	defer cancel()
	if err := l.DB.Write(ctx, func(tx *models.Tx) error { return tx.HoldLease(l.lease, 0) }); err != nil {
		slog.Warn("could not hand back a pool's lease", "pool", l.pool.Name, "error", err)
	}
}

// due reports whether a deadline has passed, and if not, wakes the loop for it.
func (l *poolLoop) due(deadline time.Time) bool {
	left := deadline.Sub(l.now)
	if left > 0 && left < l.wakeAt.Sub(l.now) {
		l.wakeAt = l.now.Add(left) // unlike a stored time, this is on the clock that never jumps
	}
	return left <= 0
}

// overdue is due for a wait that counts only while the server is up.
func (l *poolLoop) overdue(since time.Time, limit time.Duration) bool {
	if since.Before(l.upSince) {
		since = l.upSince
	}
	return l.due(since.Add(limit))
}
