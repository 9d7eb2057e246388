package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// poolState is a pool's work at one moment.
type poolState struct {
	live   []models.Attempt
	queued []models.QueuedJob
	// jobs holds those of both.
	jobs map[int64]*knownJob
	// startLimit is how long a gang may take to get ready.
	startLimit time.Duration
	// maintenance is that which has not ended.
	maintenance []models.Maintenance
}

// knownJob is the part of a job that changes only between attempts.
type knownJob struct {
	spec     jobspec.Spec
	confined bool
	outputID int64
	inputs   models.Inputs
	avoids   []string
	// planned has the priority that the job was last seen with.
	planned plan.Job
	// awaits are its dependencies, until they are seen to be met.
	awaits []jobspec.Dependency
	waiter models.Waiter
	// ran says that it has been seen with a live attempt.
	ran bool
}

func newKnownJob(job *models.Job) *knownJob {
	limit := time.Duration(job.Spec.MaxDuration)
	if limit > 0 {
		limit += stopGrace(&job.Spec)
	}
	known := &knownJob{spec: job.Spec, avoids: job.AvoidNodes, confined: job.Confined, outputID: job.OutputID, inputs: job.Inputs, awaits: job.Spec.DependsOn, waiter: job.Waiter(), planned: plan.Job{
		ID: job.ID, Workspace: job.WorkspaceID, User: job.OwnerID, Priority: job.Priority, Preemptible: job.Spec.Preemptible,
		Submitted: job.CreatedAt, Limit: limit, Grace: stopGrace(&job.Spec), Demand: demandOf(job.Spec), Preferred: preferredDemand(job),
		Array: job.ArrayID, ArrayCap: job.ArrayCap,
	}}
	if job.Inputs.Inspection != nil {
		inspecting(&known.planned, job.Spec)
	}
	return known
}

// preferredDemand keeps a job off the nodes that it suspects, if it suspects any.
func preferredDemand(job *models.Job) *plan.Demand {
	if len(job.AvoidNodes) == 0 {
		return nil
	}
	spec := job.Spec
	spec.ExcludeNodes = slices.Concat(spec.ExcludeNodes, job.AvoidNodes)
	return demandOf(spec)
}

// readState reads a pool's work, and of its jobs only those that are not known.
func readState(q models.Queries, poolID int64, known map[int64]*knownJob) (state *poolState, err error) {
	state = &poolState{}
	if state.live, err = q.LiveAttempts(poolID); err != nil {
		return nil, err
	}
	if state.queued, err = q.QueuedJobs(poolID); err != nil {
		return nil, err
	}
	if state.maintenance, err = q.OpenMaintenance(poolID); err != nil {
		return nil, err
	}
	state.jobs = make(map[int64]*knownJob, len(state.live)+len(state.queued))
	var missing []int64
	need := func(id int64) {
		if state.jobs[id] = known[id]; known[id] == nil {
			missing = append(missing, id)
		}
	}
	for _, attempt := range state.live {
		need(attempt.JobID)
	}
	// A job in a cluster's own queue has its attempt already.
	state.queued = slices.DeleteFunc(state.queued, func(queued models.QueuedJob) bool { _, live := state.jobs[queued.ID]; return live })
	// Until they first run, an array's jobs differ only in their ids and priorities.
	// One is read for all of them.
	sampleOf := map[int64]int64{}
	for _, queued := range state.queued {
		if old := known[queued.ID]; old != nil && old.ran {
			delete(known, queued.ID) // the attempt's end may have added nodes to avoid
		}
		fresh := queued.ArrayID != 0 && queued.Attempt == 0
		if fresh && sampleOf[queued.ArrayID] != 0 {
			state.jobs[queued.ID] = known[queued.ID]
			continue
		}
		if need(queued.ID); fresh {
			sampleOf[queued.ArrayID] = queued.ID
		}
	}
	jobs, err := q.JobsByID(missing)
	if err != nil {
		return nil, err
	}
	for i := range jobs {
		state.jobs[jobs[i].ID] = newKnownJob(&jobs[i])
	}
	for _, attempt := range state.live {
		state.jobs[attempt.JobID].ran = true
	}
	for _, queued := range state.queued {
		if state.jobs[queued.ID] == nil {
			sibling := *state.jobs[sampleOf[queued.ArrayID]]
			sibling.waiter.ID, sibling.waiter.Index = queued.ID, new(queued.ArrayIndex)
			sibling.planned.ID, state.jobs[queued.ID] = queued.ID, &sibling
		}
		state.jobs[queued.ID].planned.Priority = queued.Priority
	}
	return state, nil
}

// readStartLimit reads the pool only while a gang waits to be ready.
func (l *poolLoop) readStartLimit(q models.Queries, state *poolState) error {
	if !slices.ContainsFunc(state.live, func(a models.Attempt) bool { return a.StartedAt == nil && !a.InQueue }) {
		return nil
	}
	pool, err := q.Pool(l.pool.ID)
	if err == nil {
		state.startLimit = cmp.Or(time.Duration(pool.StartTimeout), l.limits.start)
	}
	return err
}
