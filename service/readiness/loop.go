package readiness

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler"
)

const (
	// poll bounds how long a lost notification, or a job's end, goes unnoticed.
	poll = time.Second
	// leaseLife is how long a check waits for another replica after its own has died.
	leaseLife = 30 * time.Second
)

func pause(ctx context.Context, woken <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-woken:
	case <-time.After(poll):
	}
	return ctx.Err()
}

// Run does the checks that are asked for, until ctx ends. One that was cut short begins anew.
func (s *Service) Run(ctx context.Context) error {
	asked, cancel := s.db.Subscribe(models.ChecksTopic)
	defer cancel()
	var work sync.WaitGroup
	defer work.Wait()
	var busy sync.Map
	for {
		open, err := s.db.Read(ctx).OpenChecks()
		logError(ctx, err)
		for _, check := range open {
			if _, taken := busy.LoadOrStore(check.PoolID, true); !taken {
				work.Go(func() {
					defer busy.Delete(check.PoolID)
					logError(ctx, s.lead(ctx, check.PoolID, check.ID))
				})
			}
		}
		if pause(ctx, asked) != nil {
			return nil
		}
	}
}

func logError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, models.ErrLeaseHeld) {
		slog.Error("could not do a readiness check, which will begin anew", "error", err)
	}
}

// lead does one check under its pool's lease.
func (s *Service) lead(ctx context.Context, poolID, id int64) error {
	pool, err := s.db.Read(ctx).Pool(poolID)
	if err != nil || !pool.Added() && pool.Host != s.dispatcher.Host {
		return err // only its own host can look at a local pool
	}
	r := &run{Service: s, pool: pool}
	err = s.db.Write(ctx, func(tx *models.Tx) (err error) {
		if r.lease, err = tx.TakeLease(fmt.Sprint("checks:", poolID), s.dispatcher.Replica, leaseLife); err == nil {
			r.check, err = tx.Check(poolID, id)
		}
		return err
	})
	if err != nil || r.check.EndedAt != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(leaseLife / 3):
				if errors.Is(r.write(ctx, func(*models.Tx) error { return nil }), models.ErrLeaseHeld) {
					return
				}
			}
		}
	}()
	if err = r.do(ctx); err == nil {
		err = r.conclude(ctx)
	}
	if err == nil || ctx.Err() != nil || models.IsAway(err) || errors.Is(err, models.ErrLeaseHeld) {
		return err
	}
	return r.giveUp(ctx, err)
}

// giveUp ends a check whose error would come back with each new beginning, and hold up the pool's other checks.
func (r *run) giveUp(ctx context.Context, cause error) error {
	slog.Error("a readiness check could not go on", "pool", r.pool.Name, "check", r.check.ID, "error", cause)
	logError(ctx, r.dismiss(ctx)) // what is left ends at jobLife
	// Half a report must cordon no node.
	r.report, r.speeds = client.CheckReport{}, nil
	r.note(wholeCheck, "", fail, "The check could not go on: "+cause.Error(), "Mend what this names, and check again.")
	return r.conclude(ctx)
}

func (r *run) write(ctx context.Context, change func(*models.Tx) error) error {
	return r.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.HoldLease(r.lease, leaseLife); err != nil {
			return err
		}
		return change(tx)
	})
}

// conclude stores the report, and what follows from it.
func (r *run) conclude(ctx context.Context) error {
	report, closing := r.finish()
	return r.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.HoldLease(r.lease, 0); err != nil {
			return err
		}
		for _, f := range closing {
			if err := scheduler.Cordon(tx, r.pool, f.Node, fmt.Sprintf("failed readiness check %d (%s)", r.check.ID, f.Check)); err != nil {
				return err
			}
		}
		for id, speed := range r.speeds {
			if err := tx.SetStorageSpeed(id, speed); err != nil {
				return err
			}
		}
		r.check.Progress, r.check.Report, r.check.Result, r.check.EndedAt = "", report, resultOf(report), new(models.Now())
		return tx.SaveCheck(r.check)
	})
}

// unreached reports whether a finding says that no job has looked at a node.
func unreached(f client.Finding) bool {
	return f.Check == jobCheck && f.Result == client.ResultNotChecked
}

func resultOf(report client.CheckReport) string {
	switch {
	case len(report.With(client.ResultFail)) > 0:
		return client.ResultFail
	case slices.ContainsFunc(report.Findings, unreached):
		return client.ResultNotChecked
	// A pass must not vouch for what nobody has looked at, unless the admin chose that.
	case slices.ContainsFunc(report.With(warn, notChecked), func(f client.Finding) bool { return f.Detail != skipped }):
		return client.ResultWarn
	}
	return client.ResultPass
}
