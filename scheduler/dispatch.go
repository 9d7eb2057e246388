package scheduler

import (
	"context"
	"errors"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// dispatch plans the queue and carries the plan out.
func (l *poolLoop) dispatch(ctx context.Context, state *poolState) error {
	if len(state.queued) == 0 {
		return nil
	}
	snapshot := plan.Snapshot{Nodes: PlanNodes(l.nodes), Held: PlanHeld(state.live)}
	waits := map[int64]client.Waiting{}
	for _, entry := range state.queued {
		if entry.NotBefore != nil && !l.due(*entry.NotBefore) {
			continue
		}
		obstacle, err := l.obstacleTo(ctx, l.jobs[entry.ID])
		if err != nil {
			return err
		}
		if obstacle != "" {
			waits[entry.ID] = client.Waiting{Reason: "pool", Message: obstacle}
			continue
		}
		snapshot.Waiting = append(snapshot.Waiting, PlanJob(entry.ID, entry.Priority, l.jobs[entry.ID].spec))
	}
	decided := plan.Make(snapshot)
	if err := l.beginAll(ctx, decided.Starts); err != nil {
		return err
	}
	for _, wait := range decided.Waits {
		waits[wait.JobID] = client.Waiting{Reason: wait.Reason, Message: wait.Message}
	}
	changed := slices.DeleteFunc(state.queued, func(entry models.QueueEntry) bool {
		wait, waiting := waits[entry.ID]
		return !waiting || entry.Waiting != nil && *entry.Waiting == wait
	})
	for some := range slices.Chunk(changed, changesPerCommit) {
		err := l.write(ctx, func(tx *models.Tx) error {
			for _, entry := range some {
				if err := tx.SetWaiting(entry.ID, new(waits[entry.ID])); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// obstacleTo says what about the pool itself keeps a job from starting, or returns "".
func (l *poolLoop) obstacleTo(ctx context.Context, job *knownJob) (string, error) {
	if l.pool.Error != "" {
		return "waits for the pool, which cannot be reached: " + l.pool.Error, nil
	}
	if l.pool.Isolation != string(engine.NoIsolation) {
		return "", nil
	}
	q := l.DB.Read(ctx)
	pool, err := q.Pool(l.pool.ID)
	if err != nil {
		return "", err
	}
	owner, err := q.User(job.ownerID)
	if err != nil {
		return "", err
	}
	return RefusalOfMembers(pool, owner.Admin), nil
}

// RefusalOfMembers says why a pool without a sandbox will not run someone's job, or returns "".
func RefusalOfMembers(pool *models.Pool, admin bool) string {
	if admin || pool.AllowUnisolated || pool.Isolation != string(engine.NoIsolation) {
		return ""
	}
	return "cannot isolate jobs from the server, so it takes only account admins' jobs until one of them allows others"
}

func (l *poolLoop) beginAll(ctx context.Context, starts []plan.Start) error {
	for some := range slices.Chunk(starts, changesPerCommit) {
		var begun []*models.Attempt
		err := l.write(ctx, func(tx *models.Tx) error {
			for _, start := range some {
				job, err := tx.LockJob(start.JobID)
				if errors.Is(err, models.ErrNotFound) || err == nil && job.State != client.Queued {
					continue // stopped since the snapshot
				}
				if err != nil {
					return err
				}
				attempt, err := begin(tx, job, start.Placements)
				if err != nil {
					return err
				}
				begun = append(begun, attempt)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, attempt := range begun {
			l.start(ctx, attempt)
		}
	}
	return nil
}

// PlanJob returns a job as the planner sees it.
func PlanJob(id int64, priority int, spec jobspec.Spec) plan.Job {
	job := plan.Job{ID: id, Priority: priority}
	for _, member := range spec.Instances() {
		job.Instances = append(job.Instances, plan.Resources{GPUs: member.Role.GPUs, CPUs: member.Role.CPUs, Memory: member.Role.Memory})
	}
	return job
}

// PlanNodes returns nodes as the planner sees them.
func PlanNodes(nodes []models.Node) []plan.Node {
	planned := make([]plan.Node, len(nodes))
	for i, node := range nodes {
		planned[i] = plan.Node{Name: node.Name, CPUs: node.CPUs, Memory: node.Memory, GPUs: len(node.GPUs), Unavailable: node.Unavailable != ""}
		for device, gpu := range node.GPUs {
			if gpu.Foreign {
				planned[i].Foreign = append(planned[i].Foreign, device)
			}
		}
	}
	return planned
}

// PlanHeld returns what live attempts hold. Use is always derived from them.
func PlanHeld(live []models.Attempt) []plan.Placement {
	var held []plan.Placement
	for _, attempt := range live {
		for _, instance := range attempt.Instances {
			held = append(held, plan.Placement{
				Node: instance.Node, Devices: instance.Devices,
				Resources: plan.Resources{GPUs: instance.GPUs, CPUs: instance.CPUs, Memory: instance.Memory},
			})
		}
	}
	return held
}
