package scheduler

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/plan"
)

// What the planner is told, from what is stored.

// A pool's settings until an admin changes them.
const (
	DefaultMinRunTime = jobspec.Duration(plan.DefaultMinRunTime)
	// DefaultMaxPreemptGrace is time for a checkpoint, and bounds the wait for a guarantee.
	DefaultMaxPreemptGrace = jobspec.Duration(2 * time.Minute)
	DefaultDomainLabel     = "topology.kubernetes.io/zone"
	DefaultStartTimeout    = jobspec.Duration(15 * time.Minute)
)

// LongestStartTimeout bounds how long a gang that cannot start may hold its devices.
const LongestStartTimeout = jobspec.Duration(24 * time.Hour)

// reasonPool is why a job waits for its pool itself.
const reasonPool = "pool"

// SettingsOf returns a pool's settings with their defaults.
func SettingsOf(pool *models.Pool) models.PoolPolicy {
	policy := pool.PoolPolicy
	policy.MinRunTime = cmp.Or(policy.MinRunTime, new(DefaultMinRunTime))
	policy.MaxPreemptGrace = cmp.Or(policy.MaxPreemptGrace, new(DefaultMaxPreemptGrace))
	policy.DomainLabel = cmp.Or(policy.DomainLabel, DefaultDomainLabel)
	policy.StartTimeout = cmp.Or(policy.StartTimeout, DefaultStartTimeout)
	return policy
}

func rolesByRank(spec jobspec.Spec) (roles []*jobspec.Role) {
	for _, member := range spec.Instances() {
		if member.Index == 0 {
			roles = append(roles, member.Role)
		}
	}
	return roles
}

// demandOf returns a spec's gang, with a group per role in rank order.
func demandOf(spec jobspec.Spec) *plan.Demand {
	var groups []plan.Group
	for _, role := range rolesByRank(spec) {
		groups = append(groups, plan.Group{Count: role.Replicas, Shape: plan.Shape{
			Resources: plan.Resources{GPUs: role.GPUs, CPUs: role.CPUs, Memory: role.Memory}, GPUTypes: strings.Join(role.GPUTypes, "|"),
			Exclusive: spec.Takes(jobspec.ResourceCPUs),
		}})
	}
	return plan.NewDemand(groups, spec.NodeLabels, spec.ExcludeNodes)
}

// askedGPUs is what engines and runners are told of an instance. One with a node to itself may be charged for more.
func askedGPUs(spec *jobspec.Spec, instance *models.Instance) jobspec.Decimal {
	at := slices.IndexFunc(spec.Roles, func(role jobspec.Role) bool { return role.Name == instance.Role })
	if at < 0 || !spec.Takes(jobspec.ResourceCPUs) {
		return instance.GPUs
	}
	return spec.Roles[at].GPUs
}

func setupOf(pool *models.Pool, nodes []models.Node, quotas []models.Quota) plan.Setup {
	settings := SettingsOf(pool)
	setup := plan.Setup{
		Policy: plan.Policy{FIFO: settings.FIFO, MinRunTime: time.Duration(*settings.MinRunTime), DomainLabel: settings.DomainLabel, AdmitOnly: pool.Places},
		Nodes:  make([]plan.Node, len(nodes)), Quotas: make(map[int64]plan.Quota, len(quotas)),
	}
	setup.Policy.ExclusiveGetsGPUs = pool.Engine == string(jobspec.Slurm)
	for i, node := range nodes {
		planned := &setup.Nodes[i]
		*planned = plan.Node{
			Name: node.Name, CPUs: node.CPUs, Memory: node.Memory, GPUs: len(node.GPUs), GPUType: node.GPUType(),
			Labels: pool.LabelsOf(&node),
		}
		if pool.Places {
			continue // the cluster's queue waits for whatever is busy or down
		}
		planned.Unavailable, planned.ForeignCPUs, planned.ForeignMemory = node.Unavailable != "", node.ForeignCPUs, node.ForeignMemory
		for device, gpu := range node.GPUs {
			if gpu.Foreign {
				planned.Foreign = append(planned.Foreign, device)
			}
		}
	}
	for _, quota := range quotas {
		setup.Quotas[quota.WorkspaceID] = plan.Quota{
			Guaranteed: plan.Resources{GPUs: quota.GPUs, CPUs: quota.CPUs, Memory: quota.Memory},
			MaxGPUs:    quota.MaxGPUs, MaxCPUs: quota.MaxCPUs, MaxMemory: quota.MaxMemory,
			MaxUserGPUs: quota.MaxUserGPUs, MaxJobGPUs: quota.MaxJobGPUs,
		}
	}
	return setup
}

// placementsOf returns what a live attempt holds. Use is always derived from this.
func placementsOf(attempt *models.Attempt) []plan.Placement {
	placements := make([]plan.Placement, len(attempt.Instances))
	for i, instance := range attempt.Instances {
		placements[i] = plan.Placement{
			Node: instance.Node, Devices: instance.Devices,
			Resources: plan.Resources{GPUs: instance.GPUs, CPUs: instance.CPUs, Memory: instance.Memory},
		}
	}
	return placements
}

// planning is a snapshot, and the queued jobs that are kept out of it.
type planning struct {
	plan.Snapshot
	pool  *models.Pool
	queue *models.Queue
	// heldBack says why each of those waits, in the order of their ids.
	heldBack []plan.Wait
	// doomed are those of them with a dependency that can no longer be met.
	doomed     []plan.Wait
	progresses models.Progresses
	// admins is filled in as needed, for a pool that takes only their jobs.
	admins map[int64]bool
}

// readPlanning reads the rest of what planning a pool's work takes.
func readPlanning(q models.Queries, poolID int64, nodes []models.Node, state *poolState) (p *planning, err error) {
	p = &planning{admins: map[int64]bool{}}
	if p.pool, err = q.Pool(poolID); err != nil {
		return nil, err
	}
	if p.queue, err = q.Queue(poolID); err != nil {
		return nil, err
	}
	quotas, err := q.QuotasIn(poolID)
	if err != nil {
		return nil, err
	}
	uses, err := q.PastUses(poolID)
	if err != nil {
		return nil, err
	}
	p.Snapshot = plan.Snapshot{Setup: setupOf(p.pool, nodes, quotas), Now: models.Now(), PastUse: map[int64]plan.Usage{}, Carry: CarryOf(p.queue)}
	p.Windows = windowsOf(state.maintenance, p.Now)
	for _, use := range uses {
		p.PastUse[use.WorkspaceID] = plan.Usage{GPUs: use.GPUs, At: use.MeasuredAt}
	}
	for i := range state.live {
		attempt := &state.live[i]
		started := *cmp.Or(attempt.StartedAt, new(attempt.HeldSince()))
		if attempt.InQueue {
			started = p.Now.Truncate(time.Minute) // or each pass would store new estimates
		}
		p.Running = append(p.Running, plan.Running{
			Job: state.jobs[attempt.JobID].planned, Started: started,
			Ending: attempt.Outcome != models.Undecided, Placements: placementsOf(attempt),
		})
	}
	var due []*knownJob
	for _, queued := range state.queued {
		// A job that backs off already says so, and has no place until it is done.
		if queued.NotBefore == nil || !queued.NotBefore.After(p.Now) {
			due = append(due, state.jobs[queued.ID])
		}
	}
	return p, p.addAll(q, due...)
}

// addAll is add for the jobs whose dependencies are met.
func (p *planning) addAll(q models.Queries, jobs ...*knownJob) error {
	if err := p.readProgress(q, jobs); err != nil {
		return err
	}
	for _, job := range jobs {
		if p.holdBack(job) {
			continue
		}
		if err := p.add(q, job); err != nil {
			return err
		}
	}
	return nil
}

// CarryOf returns the reservation and whatever else the last pass handed on.
func CarryOf(queue *models.Queue) (carry plan.Carry) {
	_ = json.Unmarshal([]byte(queue.Carry), &carry) // without it the planner only starts afresh
	return carry
}

// add gives a queued job to the planner, unless something else holds it back.
func (p *planning) add(q models.Queries, queued *knownJob) error {
	job := queued.planned
	admin, known := p.admins[job.User]
	if !known && RefusalOfMembers(p.pool, false) != "" {
		owner, err := q.User(job.User)
		if err != nil {
			return err
		}
		admin, p.admins[job.User] = owner.Admin, owner.Admin
	}
	admin = admin && !queued.confined
	wait := plan.Wait{JobID: job.ID, Reason: reasonPool}
	switch _, open := p.Quotas[job.Workspace]; {
	case !open && !job.Inspects:
		wait.Reason, wait.Message = plan.ReasonImpossible, "cannot start, since its workspace may no longer use the pool"
	case p.pool.Error != "":
		wait.Message = "needs its pool, which cannot be reached: " + p.pool.Error
	case RefusalOfMembers(p.pool, admin) != "":
		wait.Message = "needs its pool, which " + RefusalOfMembers(p.pool, admin)
	default:
		p.Waiting = append(p.Waiting, job)
		return nil
	}
	p.heldBack = append(p.heldBack, wait)
	return nil
}

// waitsOf returns why each job waits after a plan, as it is stored.
func (p *planning) waitsOf(decided plan.Plan) models.Waits {
	waits := models.Waits{Ranked: decided.Ranked}
	indexOf := map[plan.Wait]int{}
	for _, list := range [][]plan.Wait{decided.Waits, p.heldBack} {
		for _, wait := range list {
			waits.Jobs, wait.JobID = append(waits.Jobs, wait.JobID), 0
			if _, known := indexOf[wait]; !known {
				indexOf[wait] = len(waits.Reasons)
				reason := client.Waiting{Reason: wait.Reason, Message: wait.Message}
				if !wait.EstimatedStart.IsZero() {
					reason = reason.Due(wait.EstimatedStart.Round(time.Second), p.Now)
				}
				waits.Reasons = append(waits.Reasons, reason)
			}
			waits.ReasonOf = append(waits.ReasonOf, indexOf[wait])
		}
	}
	return waits
}
