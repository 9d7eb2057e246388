package jobs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
)

// choosePool returns the named pool; with no name, the workspace's only pool or else local.
func choosePool(q models.Queries, grant *rbac.Grant, name string, problems *jobspec.Problems) (*models.Pool, error) {
	pools, err := q.PoolsOf(grant.Workspace.ID)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(pools))
	for i, pool := range pools {
		if pool.Name == name || name == "" && (len(pools) == 1 || pool.Name == models.LocalPool) {
			return &pool, nil
		}
		names[i] = pool.Name
	}
	if len(pools) == 0 {
		problems.Add("pool", "cannot be chosen: this workspace may use none; ask an account admin for a quota")
	} else {
		problems.Add("pool", "must be one that this workspace may use: %s", strings.Join(names, ", "))
	}
	return nil, nil
}

func checkPool(pool *models.Pool, trusted bool, spec jobspec.Spec, problems *jobspec.Problems) {
	if refusal := scheduler.RefusalOfMembers(pool, trusted); refusal != "" {
		problems.Add("pool", "%s %s", pool.Name, refusal)
	}
	for i, role := range spec.Roles {
		if role.GPUs > 0 && role.GPUs < jobspec.One && !pool.SharesGPUs {
			problems.Add(fmt.Sprintf("roles[%d].gpus", i), "must be whole: the pool %s cannot share a GPU", pool.Name)
		}
	}
	if pool.Images {
		return
	}
	refuseImage := func(field, image string) {
		if image != "" {
			problems.Add(field, "cannot be used: the pool %s runs no containers; leave it out, as --ignore-image does, or choose another pool", pool.Name)
		}
	}
	refuseImage("image", spec.Image)
	for i, role := range spec.Roles {
		refuseImage(fmt.Sprintf("roles[%d].image", i), role.Image)
	}
}

// checkLimits refuses a job that its pool and quota could never hold. A job
// without a run limit gets the quota's. Its size is checked only if it has a valid one.
func checkLimits(q models.Queries, pool *models.Pool, job *models.Job, sized bool, problems *jobspec.Problems) error {
	quotas, err := q.QuotasIn(pool.ID)
	if err != nil {
		return err
	}
	own := slices.IndexFunc(quotas, func(quota models.Quota) bool { return quota.WorkspaceID == job.WorkspaceID })
	if own >= 0 && quotas[own].MaxRunTime != nil {
		if longest := *quotas[own].MaxRunTime; job.Spec.MaxDuration == 0 {
			job.Spec.MaxDuration = longest
		} else if job.Spec.MaxDuration > longest {
			problems.Add("max_duration", "may be at most %s by the workspace's quota on the pool %s", longest, pool.Name)
		}
	}
	nodes, err := q.Nodes(pool.ID)
	if err != nil || len(nodes) == 0 || !sized {
		return err // an engine that has yet to answer may turn out to have room
	}
	if problem := scheduler.Impossible(pool, nodes, quotas, job); problem != nil {
		*problems = append(*problems, *problem)
	}
	return nil
}

// checkImages refuses a job without an image, on a pool that has no default. The workspace's has been filled in.
func checkImages(pool *models.Pool, spec jobspec.Spec, problems *jobspec.Problems) {
	if pool.NeedsImage && spec.Image == "" && slices.ContainsFunc(spec.Roles, func(role jobspec.Role) bool { return role.Image == "" }) {
		problems.Add("image", "is required: the pool %s runs containers, and has no default image", pool.Name)
	}
}
