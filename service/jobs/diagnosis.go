package jobs

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// NoStacks is the code of the refusal for a job whose stacks were never taken.
const NoStacks = "no_stacks"

// Attempts returns every attempt of a job, the first first.
func (s *Service) Attempts(ctx context.Context, caller rbac.Caller, ref service.JobRef) (client.AttemptList, error) {
	q := s.db.Read(ctx)
	job, _, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
	if err != nil {
		return client.AttemptList{}, err
	}
	attempts, err := q.Attempts(job.ID)
	if err != nil {
		return client.AttemptList{}, err
	}
	nodes, err := q.NodesOfAttempts(job.ID)
	list := client.AttemptList{Attempts: make([]client.Attempt, len(attempts))}
	for i, a := range attempts {
		list.Attempts[i] = client.Attempt{
			Number: a.Number, Outcome: string(a.Outcome), Nodes: nodes[a.ID], Verdict: a.Verdict,
			PlacedAt: a.CreatedAt, StartedAt: a.StartedAt, EndedAt: a.EndedAt,
		}
	}
	return list, err
}

// Stacks returns those that were last taken of a job, in whichever attempt.
func (s *Service) Stacks(ctx context.Context, caller rbac.Caller, ref service.JobRef) (stacks client.Stacks, err error) {
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		job, _, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
		if err != nil {
			return err
		}
		attempts, err := q.Attempts(job.ID)
		if err != nil {
			return err
		}
		for _, attempt := range slices.Backward(attempts) {
			if stacks, err = scheduler.StacksOf(q, &attempt); !errors.Is(err, models.ErrNotFound) {
				return err
			}
		}
		return service.Refuse(http.StatusNotFound, NoStacks, "no stacks have been taken of job %d; they can be while it runs", job.ID)
	})
	return stacks, err
}

// TakeStacks asks a running job's instances where their processes are, and waits
// for their answers. It signals those processes, so reading the job is not enough.
func (s *Service) TakeStacks(ctx context.Context, caller rbac.Caller, ref service.JobRef) (client.Stacks, error) {
	answered, cancel := s.db.Subscribe(models.JobTopic(ref.ID))
	defer cancel()
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		job, grant, err := service.FindJob(tx.Queries, caller, ref, rbac.ManageJobs)
		if err != nil {
			return err
		}
		if err := scheduler.AskForStacks(tx, job.ID); errors.Is(err, scheduler.ErrNotRunning) {
			return service.Conflict("job_not_running", "job %d is not running, so it has no stacks to take; those that were last taken can still be read", job.ID)
		} else if err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "job.stacks", target(job), job.Name)
	})
	if err != nil {
		return client.Stacks{}, err
	}
	for deadline := time.Now().Add(scheduler.StacksPatience); ; {
		stacks, err := s.Stacks(ctx, caller, ref)
		if err != nil || len(stacks.Missing) == 0 || time.Now().After(deadline) {
			return stacks, err
		}
		select {
		case <-answered:
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
			return stacks, ctx.Err()
		}
	}
}
