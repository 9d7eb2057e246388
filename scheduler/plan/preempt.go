package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Each search reads the whole pool, so a pass makes only so many. Jobs further
// back get their turn as those ahead of them start.
const (
	maxClaims   = 64
	maxSearches = 16
)

// claims is the part of a pass that hands out room which is about to be free:
// that of jobs that are ending, and of jobs that it preempts.
type claims struct {
	surveyed bool
	// soon is the pool without the ending jobs, and with those who claimed their room.
	soon      *state
	anyEnding bool
	// preemptible is in the order of the work that preemption would lose.
	preemptible []*holder
	// lowestPriority and anyBorrower tell most jobs at once that they can preempt nobody.
	lowestPriority int
	anyBorrower    bool

	claimants []*holder
	fences    []*fence
	// noClaim remembers searches that failed.
	noClaim  map[search]bool
	searches int
}

// search is all that the result of a search depends on.
type search struct {
	attempt
	// The rest is set only where there may be victims.
	member
	priority int
}

func (p *pass) survey() {
	if p.surveyed {
		return
	}
	p.surveyed, p.noClaim, p.lowestPriority = true, map[search]bool{}, jobspec.MaxPriority
	p.soon = p.now.clone()
	for _, h := range p.running {
		switch {
		case h.Ending:
			p.anyEnding = true
			p.soon.adjust(h, +1)
		case h.Preemptible && !p.started[h.ID]:
			h.lost = p.workLost(h)
			p.preemptible = append(p.preemptible, h)
			if p.at.Sub(h.Started) >= p.Policy.MinRunTime {
				p.lowestPriority = min(p.lowestPriority, h.Priority)
				p.anyBorrower = p.anyBorrower || p.borrows(&p.now.ledger, h)
			}
		}
	}
	slices.SortFunc(p.preemptible, byWorkLost)
}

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

// claim gives a job room that is about to be free, preempting others only if
// that makes it fit.
func (p *pass) claim(e *entry) bool {
	p.survey()
	// Nobody knows when a claim falls due, so its limit fits no gap.
	p.promises.until = time.Time{}
	key, hasGuests := search{attempt: attempt{e.facts, p.reserved != nil && !e.Preemptible}}, len(p.guestsOf(e)) > 0
	mayHaveVictims := hasGuests || p.searches < maxSearches && (e.Priority > p.lowestPriority || e.owed && p.anyBorrower)
	if mayHaveVictims {
		key.member, key.priority = member{e.Workspace, e.User}, e.Priority
	} else if !p.anyEnding || !p.withinQuota(e) {
		return false
	}
	if p.noClaim[key] && !hasGuests || len(p.claimants) >= maxClaims {
		return false
	}

	nodes := p.usableNodes(e.facts)
	if key.fenced {
		nodes = slices.DeleteFunc(nodes, p.reserved.has)
	}
	t := p.newTrial(p.soon, e.facts, nodes)
	var victims []*holder
	found := p.withinQuota(e) && t.fits()
	if !found && mayHaveVictims {
		victims, found = p.chooseVictims(e, t)
	}
	if !found {
		p.noClaim[key] = true
		return false
	}
	p.grant(e, t, victims)
	return true
}

func (p *pass) withinQuota(e *entry) bool {
	return p.shortage(&p.soon.ledger, e.Job, e.facts.most, &p.promises) == nil
}

// chooseVictims returns the cheaper of two choices: the jobs that lose least
// each, and those on the nodes that lose least in all. It leaves the trial as it was.
func (p *pass) chooseVictims(e *entry, t *trial) (victims []*holder, found bool) {
	candidates := slices.DeleteFunc(slices.Clone(p.preemptible), func(h *holder) bool { return !p.mayPreempt(e, h) })
	if len(candidates) == 0 {
		return nil, false
	}
	p.searches++
	victims, lost, found := p.evict(e, t, candidates)
	if !found {
		return nil, false
	}

	onNode := make([]float64, len(p.Nodes))
	for _, h := range candidates {
		for i, s := range h.spots {
			if i == 0 || s.node != h.spots[i-1].node {
				onNode[s.node] += h.lost
			}
		}
	}
	candidates = slices.DeleteFunc(candidates, func(h *holder) bool { return len(h.spots) == 0 })
	slices.SortFunc(candidates, func(a, b *holder) int {
		if first, second := a.spots[0].node, b.spots[0].node; first != second {
			return cmp.Or(cmp.Compare(onNode[first], onNode[second]), first-second)
		}
		return byWorkLost(a, b)
	})
	if others, othersLost, ok := p.evict(e, t, candidates); ok && othersLost < lost {
		victims = others
	}
	return victims, true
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

// grant ends the victims, and keeps the job's room and quota for the rest of the pass.
func (p *pass) grant(e *entry, t *trial, victims []*holder) {
	for _, h := range victims {
		t.adjust(h, +1)
		h.Ending, p.anyEnding = true, true
		p.plan.Preemptions = append(p.plan.Preemptions, Preemption{JobID: h.ID, ForJobID: e.ID})
	}
	// The room that is being freed comes first, so that what is free now stays open to others.
	p.view(false)
	freeing := putFirst(t.nodes, func(node int) bool { return p.soon.rooms[node].gpus > p.now.rooms[node].gpus })
	spots := p.firstFit(p.soon.rooms, e.facts, freeing)
	if spots == nil {
		spots = p.firstFit(p.soon.rooms, e.facts, t.nodes) // several roles may fit only in the nodes' own order
	}
	claimant := p.holderOf(p.at, e.Job, spots)
	p.soon.ledger.adjust(claimant, -1)
	p.now.ledger.adjust(claimant, -1)
	kept := p.newFence(p.soon, spots, true)
	kept.raise()
	p.claimants, p.fences = append(p.claimants, claimant), append(p.fences, kept)
	p.noteGuest(e, spots, time.Time{})

	wait := Wait{Reason: ReasonCapacity, Message: "starts as soon as the jobs that are ending have freed what it needs"}
	if len(victims) > 0 || slices.Contains(p.before.Preempting, e.ID) {
		p.plan.Carry.Preempting = append(p.plan.Carry.Preempting, e.ID)
		wait = Wait{Reason: ReasonPreemption, Message: fmt.Sprintf(
			"starts as soon as the jobs that were preempted for its %s have stopped", amountOf(claimant.total))}
	}
	p.wait(e, wait)
}

func (p *pass) dropClaims() {
	for _, kept := range p.fences {
		kept.lower()
	}
	for _, claimant := range p.claimants {
		p.now.ledger.adjust(claimant, +1)
	}
}
