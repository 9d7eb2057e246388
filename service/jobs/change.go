package jobs

import (
	"context"
	"fmt"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// Change sets a queued job's priority, or any job's visibility. The job keeps the
// time that it has waited.
func (s *Service) Change(ctx context.Context, caller rbac.Caller, ref service.JobRef, change client.JobChange) (result client.Job, err error) {
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		_, grant, err := service.FindJob(tx.Queries, caller, ref, rbac.ManageJobs)
		if err != nil {
			return err
		}
		job, err := tx.LockJob(ref.ID)
		if err != nil {
			return service.NotFoundAs("job", err)
		}
		changed, err := applyChange(grant, job, change)
		if err == nil && changed != "" {
			err = saveChange(tx, grant, job, changed)
		}
		// Read here, since the caller may just have hidden the job from themselves.
		result, err = viewOne(tx.Queries, grant, job, err)
		return err
	})
	return result, err
}

// applyChange returns what it has changed, in words.
func applyChange(grant *rbac.Grant, job *models.Job, change client.JobChange) (string, error) {
	var problems jobspec.Problems
	var changed []string
	if to := change.Priority; to != nil && *to != job.Priority {
		switch {
		case *to < 1 || *to > jobspec.MaxPriority:
			problems.Add("priority", "must be from 1 to %d", jobspec.MaxPriority)
		case job.State != client.Queued:
			return "", service.Conflict("job_not_queued", "job %d is %s, and its priority can be changed only while it is queued", job.ID, job.State)
		case job.Waiting != nil && job.Waiting.Reason == scheduler.ReasonCluster:
			return "", service.Conflict("job_not_queued", "job %d is already in the cluster's own queue, whose order Trainyard does not set", job.ID)
		case *to > job.Priority:
			checkPriority(grant, *to, &problems)
		}
		changed, job.Priority = append(changed, fmt.Sprintf("priority from %d to %d", job.Priority, *to)), *to
	}
	if from, to := specOf(job).Visibility, change.Visibility; to != nil && *to != from {
		if *to != jobspec.Private && *to != jobspec.Shared {
			problems.Add("visibility", "must be one of %s, %s", jobspec.Private, jobspec.Shared)
		}
		changed, job.Shared = append(changed, fmt.Sprintf("visibility from %s to %s", from, *to)), *to == jobspec.Shared
	}
	return strings.Join(changed, " and "), problems.Err()
}

func checkPriority(grant *rbac.Grant, priority int, problems *jobspec.Problems) {
	if highest := grant.MaxPriority(); priority > highest {
		problems.Add("priority", "may be at most %d with your roles; an admin or operator of the workspace may ask for more", highest)
	}
}

func saveChange(tx *models.Tx, grant *rbac.Grant, job *models.Job, changed string) error {
	if err := tx.SaveJob(job); err != nil {
		return err
	}
	tx.Notify(models.PoolTopic(job.PoolID))
	event := models.Event{JobID: job.ID, Kind: "changed", Attempt: job.Attempt, Message: grant.Caller.Username + " changed the " + changed}
	if err := tx.AddEvent(event); err != nil {
		return err
	}
	return service.AuditIn(tx, grant, "job.change", target(job), changed)
}
