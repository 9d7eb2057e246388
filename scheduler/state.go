package scheduler

import (
	"context"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
)

// poolState is a pool's work at one moment.
type poolState struct {
	live   []models.Attempt
	queued []models.QueueEntry
}

// knownJob is the part of a job that never changes, read once.
type knownJob struct {
	ownerID int64
	spec    jobspec.Spec
}

func (l *poolLoop) load(ctx context.Context) (*poolState, error) {
	var state poolState
	return &state, l.DB.Snapshot(ctx, func(q models.Queries) (err error) {
		if state.live, err = q.LiveAttempts(l.pool.ID); err != nil {
			return err
		}
		if state.queued, err = q.Queue(l.pool.ID); err != nil {
			return err
		}
		ids := make([]int64, 0, len(state.live)+len(state.queued))
		for _, attempt := range state.live {
			ids = append(ids, attempt.JobID)
		}
		for _, entry := range state.queued {
			ids = append(ids, entry.ID)
		}
		return l.know(q, ids)
	})
}

// know makes the cache hold exactly the given jobs.
func (l *poolLoop) know(q models.Queries, ids []int64) error {
	known := make(map[int64]*knownJob, len(ids))
	var missing []int64
	for _, id := range ids {
		if known[id] = l.jobs[id]; known[id] == nil {
			missing = append(missing, id)
		}
	}
	jobs, err := q.JobsByID(missing)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		known[job.ID] = &knownJob{ownerID: job.OwnerID, spec: job.Spec}
	}
	l.jobs = known
	return nil
}
