package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/plan"
)

const (
	// The mix is learned from this many of the latest jobs, this often.
	mixJobs     = 1000
	mixInterval = time.Minute
)

func readMix(q models.Queries, poolID int64) ([]plan.Habit, error) {
	specs, err := q.LatestSpecs(poolID, mixJobs)
	tally := plan.Tally{}
	for _, spec := range specs {
		tally.Add(demandOf(spec))
	}
	return tally.Mix(), err
}

// dispatch plans the queue and carries the plan out.
func (l *poolLoop) dispatch(ctx context.Context, state *poolState) error {
	if len(state.queued) == 0 && l.queueIsClear {
		return nil
	}
	for _, queued := range state.queued {
		if queued.NotBefore != nil {
			l.due(*queued.NotBefore)
		}
	}
	q := l.DB.Read(ctx)
	p, err := readPlanning(q, l.pool.ID, l.nodes, state)
	if err != nil {
		return err
	}
	if len(p.Waiting) > 0 && time.Since(l.mixAt) > mixInterval {
		if l.mix, err = readMix(q, l.pool.ID); err != nil {
			return err
		}
		l.mixAt = time.Now()
	}
	p.Mix = l.mix
	decided, fault := p.decide()

	// The queue goes first: it names those for whom jobs are preempted, so that
	// after a crash the victims do not just take their room back.
	if err := l.saveQueue(ctx, p, decided); err != nil {
		return err
	}
	if err := l.commit(ctx, preemptions(state, p.pool, decided.Preemptions)); err != nil {
		return err
	}
	if err := l.beginAll(ctx, decided.Starts); err != nil {
		return err
	}
	return errors.Join(fault, l.failDoomed(ctx, p.doomed))
}

// decide makes the plan. If the planner panics, the plan starts nothing, tells the
// waiting jobs so, and carries nothing over that could cause the fault again.
func (p *planning) decide() (decided plan.Plan, fault error) {
	fault = guarded(func() error {
		decided = plan.Make(p.Snapshot)
		return nil
	})
	if fault != nil {
		for _, job := range p.Waiting {
			decided.Waits = append(decided.Waits, plan.Wait{JobID: job.ID, Reason: reasonPool,
				Message: "needs its pool, whose queue cannot be planned for a fault in Trainyard; the server's log tells an admin more"})
		}
	}
	return decided, fault
}

func (l *poolLoop) saveQueue(ctx context.Context, p *planning, decided plan.Plan) error {
	carry, err := json.Marshal(decided.Carry)
	if err != nil {
		return err
	}
	queue := &models.Queue{PoolID: l.pool.ID, Carry: string(carry), Waits: p.waitsOf(decided)}
	if !reflect.DeepEqual(queue, p.queue) {
		err = l.write(ctx, func(tx *models.Tx) error { return tx.SaveQueue(queue) })
	}
	l.queueIsClear = err == nil && len(queue.Waits.Jobs) == 0
	return err
}

func preemptions(state *poolState, pool *models.Pool, list []plan.Preemption) (steps []step) {
	maxGrace := time.Duration(*SettingsOf(pool).MaxPreemptGrace)
	for _, preemption := range list {
		attempt := state.live[slices.IndexFunc(state.live, func(a models.Attempt) bool { return a.JobID == preemption.JobID })]
		// The other job is not named: the victim's owner may have no right to see it.
		why := "a job that goes ahead of it"
		if state.jobs[preemption.ForJobID].planned.Workspace != attempt.WorkspaceID {
			why = "a job of another workspace, whose GPUs it had borrowed"
		}
		steps = append(steps, step{attempt.JobID, attempt.ID, func(g *gang) error { return g.preempt(why, maxGrace) }})
	}
	return steps
}

func (l *poolLoop) beginAll(ctx context.Context, starts []plan.Start) error {
	for some := range slices.Chunk(starts, changesPerCommit) {
		var begun []*models.Attempt
		err := l.write(ctx, func(tx *models.Tx) error {
			for _, start := range some {
				job, err := tx.LockJob(start.JobID)
				if errors.Is(err, models.ErrNotFound) || err == nil && job.State != client.Queued {
					continue // stopped since the snapshot
				}
				if err != nil {
					return err
				}
				attempt, err := begin(tx, job, start.Placements)
				if err != nil {
					return err
				}
				begun = append(begun, attempt)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, attempt := range begun {
			l.start(ctx, attempt)
		}
	}
	return nil
}
