package blob

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/trainyard/trainyard/models"
)

const (
	// moveEvery is about how long a finished log block stays in the database.
	moveEvery  = 5 * time.Second
	sweepEvery = time.Hour
	// The lease only spares replicas from putting the same bytes twice.
	tendLease = "bucket"
	leaseLife = time.Minute
)

// Tender moves large blobs and log blocks to the database's bucket, and deletes
// the objects that nothing needs. Logs are thus taken in while the bucket is away.
type Tender struct {
	DB      *models.DB
	Replica string
}

// Run works until ctx ends. Every replica may run it.
func (t Tender) Run(ctx context.Context) error {
	var sweptAt time.Time
	for t.DB.HasBucket() {
		err := t.moveAll(ctx)
		if err == nil && time.Since(sweptAt) > sweepEvery {
			sweptAt = time.Now()
			err = t.DB.SweepObjects(ctx, models.Now())
		}
		wait := moveEvery
		if err != nil && !errors.Is(err, models.ErrLeaseHeld) && ctx.Err() == nil {
			slog.Warn("could not tend the bucket; new logs stay in the database for now", "error", err)
			wait = leaseLife
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
	return nil
}

func (t Tender) moveAll(ctx context.Context) error {
	for {
		err := t.DB.Write(ctx, func(tx *models.Tx) error {
			_, err := tx.TakeLease(tendLease, t.Replica, leaseLife)
			return err
		})
		if err != nil {
			return err
		}
		found, err := t.DB.MoveToBucket(ctx)
		if err != nil {
			return err
		}
		if found == 0 {
			return t.DB.Shrink(ctx)
		}
	}
}
