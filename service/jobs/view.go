package jobs

import (
	"cmp"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// viewOne is viewAll for the result of a look-up.
func viewOne(q models.Queries, grant *rbac.Grant, job *models.Job, err error) (client.Job, error) {
	if err != nil {
		return client.Job{}, err
	}
	views, err := viewAll(q, grant, []models.Job{*job})
	if err != nil {
		return client.Job{}, err
	}
	return views[0], nil
}

// viewAll returns jobs as the caller sees them, in the same few queries for any number.
func viewAll(q models.Queries, grant *rbac.Grant, jobs []models.Job) ([]client.Job, error) {
	jobIDs, ownerIDs := make([]int64, len(jobs)), make([]int64, len(jobs))
	for i, job := range jobs {
		jobIDs[i], ownerIDs[i] = job.ID, job.OwnerID
	}
	glances, err := q.Glances(jobIDs)
	if err != nil {
		return nil, err
	}
	if len(glances) < len(jobs) {
		return nil, service.NotFound("job") // deleted since it was read, outside a snapshot
	}
	door := service.NewDoor(q, grant, ownerIDs)
	views := make([]client.Job, len(jobs))
	queues := map[int64]*models.Queue{}
	for i := range jobs {
		job, latest := &jobs[i], glances[jobs[i].ID].Latest
		views[i] = view(grant, job, glances[job.ID].Owner, latest)
		if job.State == client.Running && door.Refusal(job) == nil {
			views[i].Actions = append(views[i].Actions, client.ActionExec)
		}
		if grant.Caller.Admin && latest != nil && latest.Ending() {
			views[i].Actions = append(views[i].Actions, client.ActionForceEnd)
		}
		if job.State == client.Starting && latest != nil {
			views[i].Pending = latest.Pending
		}
		if job.State != client.Queued {
			continue
		}
		if queues[job.PoolID] == nil {
			if queues[job.PoolID], err = q.Queue(job.PoolID); err != nil {
				return nil, err
			}
		}
		views[i].Waiting = cmp.Or(queues[job.PoolID].Waits.Of(job.ID), job.Waiting)
	}
	return views, cmp.Or(addResumptions(q, grant, jobs, views), addOutputs(q, jobs, views))
}

func view(grant *rbac.Grant, job *models.Job, owner string, latest *models.Attempt) client.Job {
	return client.Job{
		ID: job.ID, Name: job.Name, Workspace: grant.Workspace.Name, Owner: owner, Pool: job.Spec.Pool,
		State: job.State, Attempt: job.Attempt, Spec: specOf(job), Commit: job.CodeCommit, Runtimes: job.Runtimes, Array: placeOf(job), Instances: instancesOf(job, latest),
		Waiting: job.Waiting, Verdict: job.Verdict, Alert: alertOf(job, latest), Actions: actionsOn(grant, job),
		CreatedAt: job.CreatedAt, StartedAt: job.StartedAt, FinishedAt: job.FinishedAt,
	}
}

func alertOf(job *models.Job, latest *models.Attempt) *client.Alert {
	if job.State != client.Running {
		return nil
	}
	return latest.Alert
}

// specOf returns the submitted spec with what has been changed since.
func specOf(job *models.Job) jobspec.Spec {
	spec := job.Spec
	spec.Priority, spec.Visibility = job.Priority, jobspec.Private
	if job.Shared {
		spec.Visibility = jobspec.Shared
	}
	return spec
}

func instancesOf(job *models.Job, latest *models.Attempt) []client.Instance {
	members := job.Spec.Instances()
	instances := make([]client.Instance, len(members))
	for i, member := range members {
		shown := &instances[i]
		*shown = client.Instance{Name: member.Name, Role: member.Role.Name, State: client.InstancePending, GPUs: []int{}}
		if member.Rank != jobspec.NoRank {
			shown.Rank = &member.Rank
		}
		if latest == nil {
			if job.State.Final() {
				shown.State = client.InstanceStopped
			}
			continue
		}
		stored := latest.Instances[i]
		shown.State, shown.Node, shown.GPUs = stored.State, stored.Node, append(shown.GPUs, stored.Devices...)
		if stored.Exit != nil {
			shown.ExitCode, shown.Signal = &stored.Exit.Code, stored.Exit.Signal
		}
	}
	return instances
}

func actionsOn(grant *rbac.Grant, job *models.Job) []client.JobAction {
	actions := []client.JobAction{}
	if grant.Reach(rbac.ManageJobs).Includes(job.OwnerID, job.Shared) {
		if job.State.Final() {
			actions = append(actions, client.ActionDelete)
			if grant.Has(rbac.CreateJobs) {
				actions = append(actions, client.ActionResume)
			}
		} else {
			actions = append(actions, client.ActionStop)
		}
		if job.State == client.Queued && (job.Waiting == nil || job.Waiting.Reason != scheduler.ReasonCluster) {
			actions = append(actions, client.ActionSetPriority)
		}
		if job.State == client.Running {
			actions = append(actions, client.ActionTakeStacks)
		}
		actions = append(actions, client.ActionSetVisibility)
	}
	if grant.Has(rbac.CreateJobs) {
		actions = append(actions, client.ActionClone)
	}
	return actions
}
