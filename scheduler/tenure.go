package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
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

// twin is another live replica under this host's name, with a data folder of its
// own. Both take the local pool for theirs, and neither sees the other's runners.
type twin struct {
	// seen is its lease as last read; proven says that it has been renewed since this replica began.
	seen   models.Lease
	proven bool
}

// takeLease leaves a local pool to a twin while jobs run there, since they would be taken for lost and started twice.
func (l *poolLoop) takeLease(tx *models.Tx) (*models.Lease, error) {
	name := models.PoolTopic(l.pool.ID)
	if !l.pool.Added() {
		held, err := tx.Lease(name)
		if err != nil && !errors.Is(err, models.ErrNotFound) {
			return nil, err
		}
		if err == nil && held.Holder != l.Replica {
			if !l.twin.proven && held.Holder == l.twin.seen.Holder && held.ExpiresAt.After(l.twin.seen.ExpiresAt) {
				l.twin.proven = true
				slog.Warn("another replica on this host runs the local pool, and its jobs cannot be taken over; give each replica its own --host-name")
			}
			if l.twin.seen = *held; l.twin.proven {
				if live, err := tx.LiveAttempts(l.pool.ID); err != nil || len(live) > 0 {
					return nil, cmp.Or(err, models.ErrLeaseHeld)
				}
			}
		}
	}
	return tx.TakeLease(name, l.Replica, l.limits.lease)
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
