package pools

import (
	"cmp"
	"context"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// Queue returns a page of a pool's waiting jobs in their order, with why each waits.
func (s *Service) Queue(ctx context.Context, caller rbac.Caller, name string, page client.PoolPage) (client.PoolQueue, error) {
	return inPool(ctx, s.db, caller, name, func(q models.Queries, pool *models.Pool) (list client.PoolQueue, err error) {
		if err := badQuery(checkPage(page)); err != nil {
			return list, err
		}
		queue, err := q.Queue(pool.ID)
		if err != nil {
			return list, err
		}
		ids, err := waitingInOrder(q, queue)
		if err != nil {
			return list, err
		}
		jobs, shown, err := showJobs(q, caller, pageOf(ids, page))
		if err != nil {
			return list, err
		}
		list = client.PoolQueue{Total: len(ids), Jobs: make([]client.QueueEntry, len(jobs))}
		for i, job := range jobs {
			waiting := *cmp.Or(queue.Waits.Of(job.ID), job.Waiting, &client.Waiting{})
			if shown[i].Hidden {
				waiting.Message = withoutParticulars(waiting.Reason)
				if start := waiting.EstimatedStart; start != nil {
					waiting = waiting.Due(*start, models.Now())
				}
			}
			list.Jobs[i] = client.QueueEntry{PoolJob: shown[i], Waiting: waiting}
		}
		return list, nil
	})
}

// waitingInOrder returns the jobs that are queued now. Those that the last pass did not see come last.
func waitingInOrder(q models.Queries, queue *models.Queue) ([]int64, error) {
	queued, err := q.QueuedJobs(queue.PoolID)
	if err != nil {
		return nil, err
	}
	fromEnd := make(map[int64]int, len(queue.Waits.Jobs))
	for at, id := range queue.Waits.Jobs {
		fromEnd[id] = len(queue.Waits.Jobs) - at
	}
	ids := make([]int64, len(queued))
	for i, job := range queued {
		ids[i] = job.ID
	}
	slices.SortFunc(ids, func(a, b int64) int { return cmp.Or(cmp.Compare(fromEnd[b], fromEnd[a]), cmp.Compare(a, b)) })
	return ids, nil
}

// withoutParticulars stands in for a hidden job's message, which can name other jobs, labels and its workspace's limits.
func withoutParticulars(reason string) string {
	switch reason {
	case plan.ReasonQuota:
		return "waits for room in its workspace's quota"
	case plan.ReasonCapacity:
		return "needs more than is free"
	case plan.ReasonFragmentation:
		return "needs what is free to be on fewer nodes"
	case plan.ReasonPriority:
		return "waits behind other jobs"
	case plan.ReasonPreemption:
		return "waits after a preemption"
	case scheduler.ReasonCluster:
		return "waits in the cluster's queue"
	case plan.ReasonMaintenance:
		return "waits for maintenance to end"
	case plan.ReasonImpossible:
		return "cannot start as things stand, and blocks nobody"
	}
	return "is not ready to start"
}
