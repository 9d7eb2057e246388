package jobs

import (
	"context"
	"fmt"
	"strconv"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// checkDependencies refuses a dependency on what the caller may not read exactly
// as one on what is missing, and one that can no longer be met. Only what exists
// can be named, so there are no cycles.
func checkDependencies(q models.Queries, grant *rbac.Grant, list []jobspec.Dependency, problems *jobspec.Problems) error {
	progresses, err := q.Progresses(list)
	if err != nil {
		return err
	}
	readable, err := readableTargets(q, grant, list)
	if err != nil {
		return err
	}
	_, groups := jobspec.Alternatives(list)
	lost := map[int]bool{}
	for i, d := range list {
		field := fmt.Sprintf("depends_on[%d]", i)
		if !d.Singleton && !readable[d.Target()] {
			problems.Add(field, "names %s, and this workspace has none that you may read", d.Target())
			continue
		}
		// Each job of an array is judged by its own counterpart, later.
		why := scheduler.Unmeetable(d, progresses.Of(d, models.Waiter{}))
		if why == "" || d.Indexes == jobspec.SameIndex {
			continue
		}
		if d.Alternative != 0 {
			lost[d.Alternative] = true
		}
		if d.Alternative == 0 || len(lost) == len(groups) {
			problems.Add(field, "can no longer be met: the job %s", why)
		}
	}
	return nil
}

// readableTargets says by Dependency.Target which the caller may read in full.
func readableTargets(q models.Queries, grant *rbac.Grant, list []jobspec.Dependency) (map[string]bool, error) {
	reach, readable := grant.Reach(rbac.ReadJobs), map[string]bool{}
	var ids []int64
	for _, d := range list {
		if _, seen := readable[d.Target()]; d.Array == 0 {
			ids = append(ids, d.Job)
		} else if !seen {
			jobs, err := q.ArrayJobs(grant.Workspace.ID, d.Array)
			if err != nil {
				return nil, err
			}
			readable[d.Target()] = len(jobs) > 0 && len(within(reach, jobs)) == len(jobs)
		}
	}
	jobs, err := q.JobsByID(ids)
	for _, job := range jobs {
		readable[jobspec.Dependency{Job: job.ID}.Target()] = job.WorkspaceID == grant.Workspace.ID && reach.Includes(job.OwnerID, job.Shared)
	}
	return readable, err
}

// CloneSpec returns the spec with which Clone would copy a job, for the caller to change.
func (s *Service) CloneSpec(ctx context.Context, caller rbac.Caller, ref service.JobRef) (jobspec.Spec, error) {
	q := s.db.Read(ctx)
	original, grant, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
	if err != nil {
		return jobspec.Spec{}, err
	}
	return cloneSpec(q, grant, original)
}

// cloneSpec keeps the priority within the caller's, of an array only the job's
// own index, and of its dependencies those that are still undecided.
func cloneSpec(q models.Queries, grant *rbac.Grant, original *models.Job) (jobspec.Spec, error) {
	spec, err := adopt(q, grant, original.OwnerID, specOf(original))
	if err != nil {
		return spec, err
	}
	if original.ArrayID != 0 {
		spec.Array = strconv.Itoa(original.ArrayIndex)
	}
	progresses, err := q.Progresses(spec.DependsOn)
	spec.DependsOn = scheduler.Undecided(spec.DependsOn, progresses, original.Waiter())
	return spec, err
}
