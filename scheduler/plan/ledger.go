package plan

import (
	"maps"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

// ledger sums who holds what. It is derived from the running jobs.
type ledger struct {
	quotas     map[int64]Quota
	workspaces map[int64]Resources
	// firm is the part that cannot be preempted.
	firm   map[int64]Resources
	users  map[member]jobspec.Decimal
	arrays map[int64]int
	// pledged sums, over workspaces, the larger of the guarantee and firm. While
	// it is within capacity, preemption can meet every guarantee.
	pledged Resources
	// capacity is what there is to pledge.
	capacity Resources
	// allFirm sums firm.
	allFirm Resources
}

type member struct{ workspace, user int64 }

func newLedger(quotas map[int64]Quota) ledger {
	l := ledger{
		quotas: quotas, workspaces: map[int64]Resources{}, firm: map[int64]Resources{},
		users: map[member]jobspec.Decimal{}, arrays: map[int64]int{},
	}
	for _, quota := range quotas {
		l.pledged = l.pledged.Plus(quota.Guaranteed)
	}
	return l
}

func (l ledger) clone() ledger {
	l.workspaces, l.firm = maps.Clone(l.workspaces), maps.Clone(l.firm)
	l.users, l.arrays = maps.Clone(l.users), maps.Clone(l.arrays)
	return l
}

// adjust charges a job with sign -1, and credits it with +1.
func (l *ledger) adjust(h *holder, sign int) {
	amount := h.total.times(-sign)
	l.workspaces[h.Workspace] = l.workspaces[h.Workspace].Plus(amount)
	l.users[member{h.Workspace, h.User}] += amount.GPUs
	if h.ArrayCap > 0 {
		l.arrays[h.Array] -= sign
	}
	if !h.Preemptible {
		l.pledged = l.pledged.Plus(l.beyondGuarantee(h.Workspace, amount))
		l.firm[h.Workspace] = l.firm[h.Workspace].Plus(amount)
		l.allFirm = l.allFirm.Plus(amount)
	}
}

// beyondGuarantee returns how much more firm use adds to pledged.
func (l *ledger) beyondGuarantee(workspace int64, more Resources) Resources {
	guaranteed, firm := l.quotas[workspace].Guaranteed, l.firm[workspace]
	return firm.Plus(more).atLeast(guaranteed).minus(firm.atLeast(guaranteed))
}

// owed reports whether a workspace that holds this much is within a guarantee
// that it has.
func (q Quota) owed(holding Resources) bool {
	within := false
	for _, d := range dimensions {
		guaranteed, held := d.of(q.Guaranteed), d.of(holding)
		if held > guaranteed && (guaranteed > 0 || d.key == "gpus") {
			return false
		}
		within = within || guaranteed > 0 && held > 0
	}
	return within
}

// dimension is one kind of resource, so that a rule is written once for all three.
type dimension struct {
	// key is its name in a spec.
	key   string
	of    func(Resources) int64
	limit func(Quota) *int64
	words func(int64) string
}

var dimensions = [...]dimension{
	{
		"gpus", func(r Resources) int64 { return int64(r.GPUs) }, func(q Quota) *int64 { return (*int64)(q.MaxGPUs) },
		func(n int64) string { return prose.Count(jobspec.Decimal(n), "GPU") },
	},
	{
		"cpus", func(r Resources) int64 { return int64(r.CPUs) }, func(q Quota) *int64 { return (*int64)(q.MaxCPUs) },
		func(n int64) string { return prose.Count(jobspec.Decimal(n), "CPU") },
	},
	{
		"memory", func(r Resources) int64 { return int64(r.Memory) }, func(q Quota) *int64 { return (*int64)(q.MaxMemory) },
		func(n int64) string { return jobspec.Size(n).Rounded() + " of memory" },
	},
}

// scope is a level at which use is limited. A job passes them in this order.
type scope int

const (
	arrayScope scope = iota
	userScope
	workspaceScope
	// lendingScope keeps other workspaces' guarantees for preemptible jobs.
	lendingScope
	nodeScope
)

// shortage is a limit that a job would pass.
type shortage struct {
	scope     scope
	dimension int
	// needed and used would together be more than limit.
	needed, used, limit int64
	// promise is set if the job would be within the limit but for that.
	promise *promise
}

// shortage returns the first limit that stops a job, or nil.
func (p *Pool) shortage(l *ledger, job *Job, wanted Resources, made *promises) *shortage {
	if running := l.arrays[job.Array]; job.ArrayCap > 0 && running >= job.ArrayCap {
		return &shortage{scope: arrayScope, needed: 1, used: int64(running), limit: int64(job.ArrayCap)}
	}
	if made == nil {
		made = &promises{}
	}
	check := func(s scope, d int, needed, used, limit int64, ahead *promise) *shortage {
		switch ahead = made.binding(ahead); {
		case needed == 0:
			return nil
		case used+needed > limit:
			return &shortage{s, d, needed, used, limit, nil}
		case ahead != nil && used+needed+dimensions[d].of(ahead.amount) > limit:
			return &shortage{s, d, needed, used, limit, ahead}
		}
		return nil
	}

	quota, who := p.Quotas[job.Workspace], member{job.Workspace, job.User}
	if quota.MaxUserGPUs != nil {
		if short := check(userScope, 0, int64(wanted.GPUs), int64(l.users[who]), int64(*quota.MaxUserGPUs), made.users[who]); short != nil {
			return short
		}
	}
	for i, d := range dimensions {
		if limit := d.limit(quota); limit != nil {
			if short := check(workspaceScope, i, d.of(wanted), d.of(l.workspaces[job.Workspace]), *limit, made.workspaces[job.Workspace]); short != nil {
				return short
			}
		}
	}
	if job.Preemptible || l.pledged == l.allFirm {
		return nil
	}
	beyond := l.beyondGuarantee(job.Workspace, wanted)
	othersUnused := l.pledged.minus(l.allFirm).minus(quota.Guaranteed.minus(l.firm[job.Workspace]).atLeast(Resources{}))
	for i, d := range dimensions {
		if d.of(othersUnused) > 0 {
			if short := check(lendingScope, i, d.of(beyond), d.of(l.pledged), d.of(l.capacity), made.lending); short != nil {
				return short
			}
		}
	}
	return nil
}
