package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Who may be preempted, and who is.

func byWorkLost(a, b *holder) int {
	return cmp.Or(cmp.Compare(a.lost, b.lost), cmp.Compare(a.ID, b.ID))
}

// workLost is in GPU seconds. A job without GPUs counts as a sliver of one.
func (p *pass) workLost(h *holder) float64 {
	return (p.at.Sub(h.Started).Seconds() + 1) * float64(max(h.total.GPUs, 1)) / float64(jobspec.One)
}

// borrows reports whether a job's workspace holds more than it is guaranteed.
func (p *pass) borrows(l *ledger, h *holder) bool {
	return !p.Quotas[h.Workspace].owed(l.workspaces[h.Workspace])
}

func (p *pass) guestsOf(e *entry) []int64 {
	if r := p.before.Reservation; r != nil && r.JobID == e.ID {
		return r.Guests
	}
	return nil
}

// preemptibleFrom returns from when a waiting job may preempt a running one, if ever.
func (p *pass) preemptibleFrom(l *ledger, e *entry, h *holder) (from time.Time, ever bool) {
	if !h.Preemptible {
		return time.Time{}, false
	}
	if slices.Contains(p.guestsOf(e), h.ID) {
		return h.Started, true
	}
	ever = h.Priority < e.Priority
	if h.Workspace != e.Workspace {
		ever = (ever || e.owed) && p.borrows(l, h)
	}
	return h.Started.Add(p.Policy.MinRunTime), ever
}

func (p *pass) mayPreempt(e *entry, h *holder) bool {
	from, ever := p.preemptibleFrom(&p.soon.ledger, e, h)
	return ever && !h.Ending && !p.at.Before(from)
}

// chooseVictims returns the jobs whose preemption makes a waiting one fit and loses
// the least work, of the choices that three orders lead to. It leaves the trial as it was.
//
// No one order will do, since a workspace gives up jobs only until it is down to
// its guarantee: the cheapest may use that up without clearing any node.
func (p *pass) chooseVictims(e *entry, t *trial) (victims []*holder, found bool) {
	candidates := slices.DeleteFunc(slices.Clone(p.preemptible), func(h *holder) bool { return !p.mayPreempt(e, h) })
	if len(candidates) == 0 {
		return nil, false
	}
	p.searches++
	helpful, enough := p.withoutAll(e, t, candidates)
	if !enough {
		return nil, false
	}
	least := 0.0
	try := func(ordered []*holder) {
		if chosen, lost, ok := p.evict(e, t, ordered); ok && (!found || lost < least) {
			victims, least, found = chosen, lost, true
		}
	}
	try(candidates)
	try(nodeByNode(candidates, helpful, func(h *holder) float64 { return h.lost }))
	if !found {
		try(nodeByNode(candidates, helpful, func(h *holder) float64 { return float64(h.total.GPUs) }))
	}
	return victims, found
}

// withoutAll marks the nodes that would have room for an instance if all the
// candidates went, and reports whether the job could then start.
func (p *pass) withoutAll(e *entry, t *trial, candidates []*holder) (helpful []bool, enough bool) {
	for _, h := range candidates {
		t.adjust(h, +1)
	}
	helpful = make([]bool, len(p.Nodes))
	for _, node := range t.nodes {
		for _, needs := range e.facts.needs {
			helpful[node] = helpful[node] || t.state.rooms[node].slots(&needs[p.kindOf[node]]) > 0
		}
	}
	enough = t.fits() && p.withinQuota(e)
	for _, h := range candidates {
		t.adjust(h, -1)
	}
	return helpful, enough
}

// nodeByNode orders jobs so as to clear the helpful nodes one by one, the cheapest
// first. Jobs on other nodes come last, since they free nothing but quota.
func nodeByNode(candidates []*holder, helpful []bool, cost func(*holder) float64) []*holder {
	on, costOf := make([][]*holder, len(helpful)), make([]float64, len(helpful))
	var nodes []int
	for _, h := range candidates {
		for _, s := range h.spots {
			if !helpful[s.node] || len(on[s.node]) > 0 && on[s.node][len(on[s.node])-1] == h {
				continue
			}
			if len(on[s.node]) == 0 {
				nodes = append(nodes, s.node)
			}
			on[s.node], costOf[s.node] = append(on[s.node], h), costOf[s.node]+cost(h)
		}
	}
	slices.SortFunc(nodes, func(a, b int) int { return cmp.Or(cmp.Compare(costOf[a], costOf[b]), a-b) })

	ordered, listed := make([]*holder, 0, len(candidates)), make(map[*holder]bool, len(candidates))
	add := func(jobs []*holder) {
		for _, h := range jobs {
			if !listed[h] {
				ordered, listed[h] = append(ordered, h), true
			}
		}
	}
	for _, node := range nodes {
		add(on[node])
	}
	add(candidates)
	return ordered
}

// evict takes jobs off in order until the waiting one fits, and then spares,
// dearest first, each that it can do without.
func (p *pass) evict(e *entry, t *trial, candidates []*holder) (victims []*holder, lost float64, found bool) {
	enough := func() bool { return t.fits() && p.withinQuota(e) }
	var taken []*holder
	for _, h := range candidates {
		if !p.mayPreempt(e, h) {
			continue // its workspace is down to its guarantee
		}
		t.adjust(h, +1)
		taken = append(taken, h)
		if found = enough(); found {
			break
		}
	}
	slices.SortFunc(taken, byWorkLost)
	for _, h := range slices.Backward(taken) {
		t.adjust(h, -1)
		if found && !enough() {
			t.adjust(h, +1)
			victims, lost = append(victims, h), lost+h.lost
		}
	}
	for _, h := range victims {
		t.adjust(h, -1)
	}
	return victims, lost, found
}
