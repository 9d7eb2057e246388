package scheduler

import (
	"fmt"
	"math"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// Questions that any replica can answer from the database, without the lease.

// RefusalOfMembers says why a pool without a sandbox will not run someone's job, or returns "".
func RefusalOfMembers(pool *models.Pool, admin bool) string {
	if admin || pool.AllowUnisolated || pool.Isolation != string(engine.NoIsolation) {
		return ""
	}
	return "cannot isolate jobs from the server, so it takes only account admins' jobs until one of them allows others"
}

// Impossible returns the field that keeps a job from ever starting, and the limit
// that it breaks, or nil.
func Impossible(pool *models.Pool, nodes []models.Node, quotas []models.Quota, job *models.Job) *jobspec.Problem {
	obstacle := plan.NewPool(setupOf(pool, nodes, quotas)).Impossible(newKnownJob(job).planned)
	if obstacle == nil {
		return nil
	}
	field := obstacle.Key
	if obstacle.Group != plan.WholeJob {
		name := rolesByRank(job.Spec)[obstacle.Group].Name
		role := slices.IndexFunc(job.Spec.Roles, func(role jobspec.Role) bool { return role.Name == name })
		field = fmt.Sprintf("roles[%d].%s", role, obstacle.Key)
	}
	return &jobspec.Problem{Field: field, Message: fmt.Sprintf("cannot be met in the pool %s: the job %s", pool.Name, obstacle.Message)}
}

// assumeDevices gives devices to the instances that a cluster has placed, which does not say which they have.
func assumeDevices(nodes []models.Node, live []models.Attempt) {
	free := map[string][]int{}
	for _, node := range nodes {
		for device, gpu := range node.GPUs {
			if !gpu.Foreign {
				free[node.Name] = append(free[node.Name], device)
			}
		}
	}
	for _, attempt := range live {
		for i, instance := range attempt.Instances {
			devices := free[instance.Node]
			taken := min(instance.GPUs.Ceil(), len(devices))
			attempt.Instances[i].Devices, free[instance.Node] = devices[:taken], devices[taken:]
		}
	}
}

// FreeGPUs returns what each node could still give out. Where the cluster places, it fills in live's devices.
func FreeGPUs(pool *models.Pool, nodes []models.Node, live []models.Attempt) map[string]jobspec.Decimal {
	if pool.Places {
		assumeDevices(nodes, live)
		pool = new(*pool)
		pool.Places = false
	}
	planned := plan.NewPool(setupOf(pool, nodes, nil))
	for i := range live {
		planned.Add(plan.Running{Job: plan.Job{ID: live[i].JobID}, Placements: placementsOf(&live[i])})
	}
	free := make(map[string]jobspec.Decimal, len(nodes))
	for _, node := range nodes {
		free[node.Name] = planned.FreeGPUs(node.Name)
	}
	return free
}

// Forecast is what would become of a job if it were submitted now.
type Forecast struct {
	// Nodes are where its instances would start at once, in rank order.
	Nodes []string
	// Waiting is set if it would not.
	Waiting *client.Waiting
	// Preempts counts the jobs that would make way for it.
	Preempts int
}

// Preview plans the pool with one more job in its queue, and stores nothing.
// Give it the queries of a snapshot.
func Preview(q models.Queries, job models.Job) (forecast Forecast, err error) {
	nodes, err := q.Nodes(job.PoolID)
	if err != nil {
		return forecast, err
	}
	state, err := readState(q, job.PoolID, nil)
	if err != nil {
		return forecast, err
	}
	p, err := readPlanning(q, job.PoolID, nodes, state)
	if err != nil {
		return forecast, err
	}
	job.ID, job.CreatedAt = math.MaxInt64, p.Now
	if err := p.addAll(q, newKnownJob(&job)); err != nil {
		return forecast, err
	}

	decided := plan.Make(p.Snapshot)
	// The mix is dear to read, and decides only where jobs start.
	if len(decided.Starts) > 0 {
		if p.Mix, err = readMix(q, job.PoolID); err != nil {
			return forecast, err
		}
		decided = plan.Make(p.Snapshot)
	}
	if at := slices.IndexFunc(decided.Starts, func(start plan.Start) bool { return start.JobID == job.ID }); at >= 0 {
		if p.pool.Places {
			return Forecast{Waiting: &client.Waiting{Reason: ReasonCluster, Message: "is within its quota, and goes to the cluster's own queue"}}, nil
		}
		for _, placed := range decided.Starts[at].Placements {
			forecast.Nodes = append(forecast.Nodes, placed.Node)
		}
	}
	for _, preemption := range decided.Preemptions {
		if preemption.ForJobID == job.ID {
			forecast.Preempts++
		}
	}
	waits := p.waitsOf(decided)
	forecast.Waiting = waits.Of(job.ID)
	return forecast, nil
}
