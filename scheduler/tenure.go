package scheduler

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trainyard/trainyard/models"
)

// tenure is one unbroken holding of a pool's lease, as this replica can tell
// without the database. The database fences transactions; this keeps a replica
// that was paused from making the engine calls that it had lined up.
//
// A call that is already on its way cannot be taken back, and need not be: a
// late Stop is for an attempt that is decided for good, and the runners of a
// late Start are refused before any command starts, and cleared away as leftovers.
type tenure struct {
	life  time.Duration
	until atomic.Pointer[time.Time]
}

// renew takes the time at which the renewal began, since a pause may follow its commit.
func (t *tenure) renew(began time.Time) { t.until.Store(new(began.Add(t.life))) }

func (t *tenure) end() { t.until.Store(nil) }

func (t *tenure) left() time.Duration {
	if until := t.until.Load(); until != nil {
		return time.Until(*until)
	}
	return 0
}

// beginTenure forgets all that another replica may have changed.
func (l *poolLoop) beginTenure(lease *models.Lease, now time.Time) {
	l.lease, l.upSince, l.nodesAt, l.queueIsClear, l.jobs = lease, now, time.Time{}, false, nil
	l.calls.tenure = &tenure{life: l.limits.lease}
}

// renewMeanwhile keeps the lease while the loop waits for its engine. If the engine
// were slower than the lease, replicas would take it from each other for ever.
func (l *poolLoop) renewMeanwhile(ctx context.Context) (stop func()) {
	lease, held, done := l.lease, l.calls.tenure, make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(held.life / 3):
			}
			began := time.Now()
			if l.DB.Write(ctx, func(tx *models.Tx) error { return tx.HoldLease(lease, held.life) }) == nil {
				held.renew(began)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		renewing.Wait()
	})
}
