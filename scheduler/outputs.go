package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// Where output folders are, and their end on added pools' storage.

const (
	outputsPerQuery = 100
	// removalTimeout is for a folder of millions of files on a network disk.
	removalTimeout = 30 * time.Minute
)

// OutputDir returns the path on this machine of a job's output folder, or "" if it has none.
func (s *Scheduler) OutputDir(ctx context.Context, job *models.Job) (string, error) {
	pool, err := s.DB.Read(ctx).Pool(job.PoolID)
	if err != nil || pool.Removed {
		return "", err
	}
	reached, err := s.engineOf(pool)
	keeper, ok := reached.(engine.OutputKeeper)
	if !ok {
		return "", err
	}
	named := engine.Job{ID: job.ID, WorkspaceID: job.WorkspaceID, OutputID: job.OutputID}
	stored, err := s.DB.Read(ctx).StoredOutputs([]int64{job.FolderID()})
	if len(stored) > 0 {
		named.Workspace, named.Owner = stored[0].Workspace, stored[0].Owner
	}
	return keeper.OutputDir(named), err
}

// recordOutput notes a folder before anything can make it, so that it is never left behind.
func (l *poolLoop) recordOutput(ctx context.Context, job engine.Job) error {
	store, ok := l.engine.(engine.OutputStore)
	if !ok || store.OutputRoot() == "" {
		return nil
	}
	folder := models.StoredOutput{
		JobID: cmp.Or(job.OutputID, job.ID), PoolID: l.pool.ID, WorkspaceID: job.WorkspaceID, Workspace: job.Workspace, Owner: job.Owner,
		Location: strings.TrimSuffix(store.OutputRoot(), "/") + "/" + engine.Site{Mark: l.pool.Mark}.OutputPath(job),
	}
	if locator, ok := store.(engine.OutputLocator); ok {
		// After an error the general form serves, and Start says what is wrong.
		if exact, err := locator.OutputLocation(ctx, job); err == nil {
			folder.Location = exact
		}
	}
	return l.DB.Write(ctx, func(tx *models.Tx) error { return tx.AddStoredOutput(folder) })
}

func (g *gang) applyOutput(size *wire.OutputSize) error {
	g.tx.Notify(models.JobTopic(g.job.ID))
	return g.tx.SetOutputSize(g.job.FolderID(), models.OutputSize{
		Bytes: max(size.Bytes, 0), Files: max(size.Files, 0), AtLeast: size.AtLeast, MeasuredAt: new(models.Now()),
	})
}

// sweepOutputs starts a sweep in the background when one is due. Two at once would do no harm.
func (l *poolLoop) sweepOutputs(ctx context.Context) {
	store, ok := l.engine.(engine.OutputStore)
	if !ok || store.OutputRoot() == "" || time.Since(l.sweptAt) < l.limits.sweep || !l.sweeping.CompareAndSwap(false, true) {
		return
	}
	l.sweptAt = time.Now()
	poolID, name := l.pool.ID, l.pool.Name
	l.calls.running.Go(func() {
		defer l.sweeping.Store(false)
		if err := guarded(func() error { return l.expireOutputs(ctx, poolID, store) }); err != nil && ctx.Err() == nil {
			slog.Warn("could not delete output folders, and will try again", "pool", name, "error", err)
		}
	})
}

// expireOutputs deletes the folders of deleted jobs, and those past the pool's retention.
func (s *Scheduler) expireOutputs(ctx context.Context, poolID int64, store engine.OutputStore) (failure error) {
	pool, err := s.DB.Read(ctx).Pool(poolID)
	if err != nil {
		return err
	}
	var since time.Time
	if pool.OutputRetention > 0 {
		since = models.Now().Add(-time.Duration(pool.OutputRetention))
	}
	for after := int64(0); ; {
		due, err := s.DB.Read(ctx).OutputsDue(poolID, since, after, outputsPerQuery)
		if err != nil || len(due) == 0 {
			return cmp.Or(failure, err, s.DB.Write(ctx, func(tx *models.Tx) error { return tx.ForgetClearedOutputs(poolID) }))
		}
		for _, folder := range due {
			// One that cannot be deleted must not keep the others.
			if err := s.expire(ctx, &folder, since, store); err != nil && failure == nil {
				failure = fmt.Errorf("%s: %w", folder.Location, err)
			}
			after = folder.JobID
		}
	}
}

func (s *Scheduler) expire(ctx context.Context, folder *models.StoredOutput, since time.Time, store engine.OutputStore) error {
	err := s.DB.Write(ctx, func(tx *models.Tx) error {
		// Under the lock that a resume takes, which may have come since the query.
		maker := &models.Job{ID: folder.JobID}
		users, err := tx.LockFolder(maker)
		if err != nil || folder.ExpiredAt != nil {
			return err
		}
		if end, err := tx.FolderEnd(maker); err != nil || len(users) > 0 && (end == nil || end.After(since)) {
			return err
		}
		folder.ExpiredAt = new(models.Now())
		return tx.SaveOutputExpiry(folder)
	})
	if err != nil || folder.ExpiredAt == nil {
		return err
	}
	removing, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	job := engine.Job{ID: folder.JobID, WorkspaceID: folder.WorkspaceID, Workspace: folder.Workspace, Owner: folder.Owner}
	if err := store.RemoveOutput(removing, job); err != nil {
		return err
	}
	folder.Cleared = true
	return s.DB.Write(ctx, func(tx *models.Tx) error { return tx.SaveOutputExpiry(folder) })
}
