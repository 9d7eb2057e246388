package service

import (
	"slices"
	"sync"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// Door decides who may enter a job: run a command in it, or reach its ports.
// Whoever enters has all that the job has, so jobs.exec alone is not always enough.
type Door struct {
	grant  *rbac.Grant
	admins func() ([]int64, error)
}

// NewDoor returns the door to jobs of these owners. It costs one query at most.
func NewDoor(q models.Queries, grant *rbac.Grant, ownerIDs []int64) Door {
	return Door{grant, sync.OnceValues(func() ([]int64, error) { return q.AdminsAmong(ownerIDs) })}
}

// Refusal returns why the caller may not enter a job, or nil.
func (d Door) Refusal(job *models.Job) error {
	caller := d.grant.Caller
	own := job.OwnerID == caller.UserID
	switch {
	case !d.grant.Reach(rbac.ExecJobs).Includes(job.OwnerID, job.Shared):
		return MissingRight(rbac.ExecJobs)
	case !own && len(job.Spec.Secrets) > 0 && !d.grant.Reach(rbac.UseSecrets).All:
		return needOverAll(rbac.UseSecrets, "secrets in its variables")
	case !own && len(job.Spec.Datasets) > 0 && !d.grant.Reach(rbac.UseDatasets).All:
		return needOverAll(rbac.UseDatasets, "datasets mounted")
	case caller.Admin || job.Confined || own && !caller.Limits.AdminInside:
		return nil
	}
	admins, err := d.admins()
	if slices.Contains(admins, job.OwnerID) {
		return Forbidden("an account admin's job sees the whole machine, so only an account admin may enter it")
	}
	return err
}

func needOverAll(right rbac.Right, what string) error {
	problem := Forbidden("the job has its owner's %s, so you need the right %s over everyone's", what, right)
	problem.Right = string(right)
	return problem
}

// FindJobToEnter is FindJob for a job that the caller may enter.
func FindJobToEnter(q models.Queries, caller rbac.Caller, ref JobRef) (*models.Job, *rbac.Grant, error) {
	job, grant, err := FindJob(q, caller, ref, rbac.ReadJobs)
	if err != nil {
		return nil, nil, err
	}
	return job, grant, NewDoor(q, grant, []int64{job.OwnerID}).Refusal(job)
}
