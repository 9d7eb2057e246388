package pools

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

const (
	// DefaultPageSize is the nodes or jobs that a page can show again every two seconds.
	DefaultPageSize = 100
	// MaxPageSize is the limit of every list.
	MaxPageSize = 1000
)

// Visible returns the pools that any of the caller's workspaces may use, and all to account admins.
func (s *Service) Visible(ctx context.Context, caller rbac.Caller) (client.PoolList, error) {
	q := s.db.Read(ctx)
	pools, err := visiblePools(q, caller)
	if err != nil {
		return client.PoolList{}, err
	}
	return viewAll(q, caller, pools)
}

// Get returns one of the pools that Visible does.
func (s *Service) Get(ctx context.Context, caller rbac.Caller, name string) (client.Pool, error) {
	return inPool(ctx, s.db, caller, name, func(q models.Queries, pool *models.Pool) (client.Pool, error) {
		shown, err := view(q, caller, pool)
		s.addSettings(&shown, caller, pool)
		return shown, err
	})
}

// inPool reads a pool at one moment. One that the caller may not see is reported exactly as a missing one.
func inPool[T any](ctx context.Context, db *models.DB, caller rbac.Caller, name string, read func(models.Queries, *models.Pool) (T, error)) (result T, err error) {
	err = db.Snapshot(ctx, func(q models.Queries) error {
		pools, err := visiblePools(q, caller)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(pools, func(pool models.Pool) bool { return pool.Name == name })
		if at < 0 {
			if _, err := q.PoolNamed(models.Storable(name)); err != nil {
				return service.NotFoundAs("pool", err)
			}
			return service.Hidden("pool")
		}
		result, err = read(q, &pools[at])
		return err
	})
	return result, err
}

func visiblePools(q models.Queries, caller rbac.Caller) ([]models.Pool, error) {
	if caller.Admin {
		return q.Pools()
	}
	grants, err := service.EnterAll(q, caller)
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(grants))
	for i, grant := range grants {
		ids[i] = grant.Workspace.ID
	}
	return q.PoolsOf(ids...)
}

// showJobs returns jobs of any workspace in the order of their ids in the list,
// stored and as the caller may see them. Give it the snapshot that the ids came from.
func showJobs(q models.Queries, caller rbac.Caller, ids []int64) ([]models.Job, []client.PoolJob, error) {
	jobs, err := q.JobsByID(ids)
	if err != nil {
		return nil, nil, err
	}
	place, ownerIDs, workspaceIDs := make(map[int64]int, len(ids)), make([]int64, len(jobs)), make([]int64, len(jobs))
	for i, id := range ids {
		place[id] = i
	}
	slices.SortFunc(jobs, func(a, b models.Job) int { return cmp.Compare(place[a.ID], place[b.ID]) })
	for i, job := range jobs {
		ownerIDs[i], workspaceIDs[i] = job.OwnerID, job.WorkspaceID
	}
	grants, err := rbac.GrantsIn(q, caller, workspaceIDs)
	if err != nil {
		return nil, nil, err
	}
	owners, err := q.Usernames(ownerIDs)
	if err != nil {
		return nil, nil, err
	}
	shown := make([]client.PoolJob, len(jobs))
	for i, job := range jobs {
		entry := client.PoolJob{Hidden: true, Priority: job.Priority, Preemptible: job.Spec.Preemptible, CreatedAt: job.CreatedAt}
		entry.Instances, entry.GPUs = job.Spec.Totals()
		if grant := grants[job.WorkspaceID]; grant != nil && grant.Reach(rbac.ReadJobs).Includes(job.OwnerID, job.Shared) {
			entry.Hidden, entry.ID, entry.Name, entry.Owner, entry.Workspace = false, job.ID, job.Name, owners[job.OwnerID], grant.Workspace.Name
		}
		shown[i] = entry
	}
	return jobs, shown, nil
}

func checkPage(page client.PoolPage) (problems jobspec.Problems) {
	if page.Offset < 0 {
		problems.Add("offset", "must be 0 or more")
	}
	if page.Limit < 0 || page.Limit > MaxPageSize {
		problems.Add("limit", "must be from 1 to %d", MaxPageSize)
	}
	return problems
}

// badQuery returns the problems of a query as an error, or nil if there are none.
func badQuery(problems jobspec.Problems) error {
	if len(problems) == 0 {
		return nil
	}
	problem := service.BadRequest("the query is not valid")
	problem.Errors = problems
	return problem
}

func pageOf[T any](all []T, page client.PoolPage) []T {
	rest := all[min(page.Offset, len(all)):]
	return rest[:min(cmp.Or(page.Limit, DefaultPageSize), len(rest))]
}
