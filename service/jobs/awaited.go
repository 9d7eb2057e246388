package jobs

import (
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// nameMemory is how long a job that has ended still counts for a name with a *, as in LSF.
const nameMemory = time.Hour

// resolver turns names and indexes into the ids that they stand for at submit.
type resolver struct {
	q     models.Queries
	grant *rbac.Grant
	// script says that ids are as LSF's and Slurm's, where one number is a job's or a whole array's.
	script bool
	// arrays keeps the look-ups of one submit, which may name an array many times.
	arrays map[int64][]models.ArrayJob
}

// resolveDependencies returns the spec's dependencies with only ids in them.
func resolveDependencies(q models.Queries, grant *rbac.Grant, spec jobspec.Spec, problems *jobspec.Problems) (resolved []jobspec.Dependency, err error) {
	r := resolver{q: q, grant: grant, script: spec.Batch != nil, arrays: map[int64][]models.ArrayJob{}}
	for i, written := range spec.DependsOn {
		field := fmt.Sprintf("depends_on[%d]", i)
		targets, err := r.named(written)
		if err != nil {
			return nil, err
		}
		if len(targets) == 0 {
			problems.Add(field, "names %s, and you have no job of that name in this workspace; submit it first", jobspec.Excerpt(written.Name))
		}
		for _, d := range targets {
			narrowed, err := r.narrowed(d)
			if err != nil {
				return nil, err
			}
			if len(narrowed) == 0 {
				problems.Add(field, "names the indexes %s of %s, and this workspace has no such jobs that you may read", jobspec.Excerpt(d.Indexes), d.Target())
			}
			if resolved = append(resolved, narrowed...); len(resolved) > jobspec.MaxDependencies {
				problems.Add("depends_on", "comes to more than %d jobs; depend on a whole array instead", jobspec.MaxDependencies)
				return nil, nil
			}
		}
	}
	return resolved, nil
}

// named returns, for each name that matches, the jobs that have not ended, or else
// the latest: an earlier run that failed must not doom what waits for this one.
func (r resolver) named(d jobspec.Dependency) (targets []jobspec.Dependency, err error) {
	if d.Name == "" {
		return []jobspec.Dependency{d}, nil
	}
	owner := models.Namesake{WorkspaceID: r.grant.Workspace.ID, OwnerID: r.grant.Caller.UserID, Name: d.Name}
	jobs, err := r.q.JobsNamed(owner, models.Now().Add(-nameMemory), jobspec.MaxDependencies+1)
	seen := map[string]bool{}
	for i, job := range jobs {
		if job.Unfinished || !seen[job.Name] && (job.Recent || i == 0) {
			target := d
			if target.Name = ""; job.IsArray || d.Indexes != "" {
				target.Array = job.ID
			} else {
				target.Job = job.ID
			}
			targets = append(targets, target)
		}
		seen[job.Name] = true
	}
	return targets, err
}

// narrowed returns the jobs of an array's indexes, or none if any is missing.
func (r resolver) narrowed(d jobspec.Dependency) (targets []jobspec.Dependency, err error) {
	some := d.Indexes != "" && d.Indexes != jobspec.SameIndex
	if d.Array == 0 || !some && !r.script {
		return []jobspec.Dependency{d}, nil
	}
	jobs, known := r.arrays[d.Array]
	if !known {
		if jobs, err = r.q.ArrayJobs(r.grant.Workspace.ID, d.Array); err != nil {
			return nil, err
		}
		jobs = within(r.grant.Reach(rbac.ReadJobs), jobs)
		r.arrays[d.Array] = jobs
	}
	if !some {
		if len(jobs) == 0 {
			d.Job, d.Array, d.Indexes = d.Array, 0, ""
		}
		return []jobspec.Dependency{d}, nil
	}
	wanted, _ := jobspec.ParseArray(d.Indexes) // Validate has read it
	for _, index := range wanted.Indexes {
		at, found := slices.BinarySearchFunc(jobs, index, func(job models.ArrayJob, index int) int { return job.ArrayIndex - index })
		if !found {
			return nil, nil
		}
		targets = append(targets, jobspec.Dependency{Job: jobs[at].ID, After: d.After, Delay: d.Delay, Alternative: d.Alternative})
	}
	return targets, nil
}
