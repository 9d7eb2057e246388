package jobs

import (
	"cmp"
	"context"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Resume queues a job of the caller's that takes over an ended job's output
// folder. With no spec it runs what Clone would. A spec replaces the whole of
// that, but for a pool and a visibility that it leaves out.
func (s *Service) Resume(ctx context.Context, caller rbac.Caller, ref service.JobRef, spec *jobspec.Spec, idempotencyKey string) (client.Job, error) {
	q := s.db.Read(ctx)
	original, grant, err := findResumable(q, caller, ref)
	if err != nil {
		return client.Job{}, err
	}
	in := submission{key: idempotencyKey, original: original, resumes: true, exact: spec == nil}
	if in.exact {
		if in.spec, err = cloneSpec(q, grant, original); err != nil {
			return client.Job{}, err
		}
	} else {
		// The workspace's defaults must not move the job, or share its folder.
		in.spec = *spec
		in.spec.Pool, in.spec.Visibility = cmp.Or(spec.Pool, original.Spec.Pool), cmp.Or(spec.Visibility, specOf(original).Visibility)
	}
	return s.submit(ctx, grant, in)
}

// ResumeSpec returns a spec for the caller to change and give to Resume. It names
// the commit that the job ran, so that a new limit does not bring new code.
func (s *Service) ResumeSpec(ctx context.Context, caller rbac.Caller, ref service.JobRef) (jobspec.Spec, error) {
	q := s.db.Read(ctx)
	original, grant, err := findResumable(q, caller, ref)
	if err != nil {
		return jobspec.Spec{}, err
	}
	spec, err := cloneSpec(q, grant, original)
	spec.CodeRef = cmp.Or(original.CodeCommit, spec.CodeRef)
	return spec, err
}

func findResumable(q models.Queries, caller rbac.Caller, ref service.JobRef) (*models.Job, *rbac.Grant, error) {
	original, grant, err := service.FindJob(q, caller, ref, rbac.ManageJobs)
	if err == nil && !grant.Has(rbac.CreateJobs) {
		err = service.MissingRight(rbac.CreateJobs)
	}
	return original, grant, err
}

func checkResumable(original, job *models.Job, problems *jobspec.Problems) {
	if job.PoolID != original.PoolID {
		problems.Add("pool", "must be %s, which has the output folder of job %d", original.Spec.Pool, original.ID)
	}
	if arraySize(job.Spec) > 1 {
		problems.Add("array", "may have only one index, since one job at a time writes to an output folder")
	}
}

// takeFolder makes a new job the one writer of the original's output folder.
func takeFolder(tx *models.Tx, grant *rbac.Grant, original, job *models.Job) error {
	folder, err := tx.LockFolder(original)
	if err != nil {
		return err
	}
	if err := service.CheckAtRest(folder, original.ID); err != nil {
		return err
	}
	if err := service.CheckFolder(grant, folder, rbac.ManageJobs); err != nil {
		return err
	}
	if err := checkNotExpired(tx, original); err != nil {
		return err
	}
	// A checkpoint is code to whoever loads it, and the mark outlasts the job that earned it.
	job.Confined = job.Confined || folder[0].OutputMixed
	job.ResumesID, job.SharedOutput = original.ID, models.SharedOutput{
		OutputID: cmp.Or(original.OutputID, original.ID), OutputOwnerID: cmp.Or(original.OutputOwnerID, original.OwnerID), OutputMixed: job.Confined,
	}
	return tx.ShareFolder(job)
}

// addResumptions links the views of jobs that share a folder, as far as the caller may read them.
func addResumptions(q models.Queries, grant *rbac.Grant, jobs []models.Job, views []client.Job) error {
	var ids []int64
	for _, job := range jobs {
		if job.OutputID != 0 {
			ids = append(ids, job.OutputID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	folders, err := q.SharedFolders(ids)
	readable := grant.Reach(rbac.ReadJobs)
	for i, job := range jobs {
		folder, view := folders[job.OutputID], &views[i]
		for _, other := range folder {
			switch {
			case !readable.Includes(other.OwnerID, other.Shared):
			case other.ID == job.ResumesID:
				view.Resumes = other.ID
			case other.ResumesID == job.ID:
				view.ResumedBy = append(view.ResumedBy, other.ID)
			}
		}
		view.SharesOutput = len(folder) > 1
		if job.OutputID != 0 && (folder.Writer() != 0 || !folder.Within(grant.Reach(rbac.ManageJobs))) {
			view.Actions = slices.DeleteFunc(view.Actions, func(action client.JobAction) bool { return action == client.ActionResume })
		}
	}
	return err
}
