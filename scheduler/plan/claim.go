package plan

import (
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
	placing
	// The rest is set only where there may be victims.
	member
	priority          int
	array             int64
	preemptible, owed bool
}

// survey sets the claims up, the first time that a job cannot start.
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

// claim gives a job room that is about to be free, preempting others only if
// that makes it fit.
func (p *pass) claim(e *entry) bool {
	p.survey()
	// Nobody knows when a claim falls due, so its limit fits no gap.
	p.promises.until = time.Time{}
	hasGuests := len(p.guestsOf(e)) > 0
	outranksSome := e.Priority > p.lowestPriority || e.owed && p.anyBorrower
	mayHaveVictims := hasGuests || outranksSome && p.searches < maxSearches
	if len(p.claimants) >= maxClaims || !mayHaveVictims && (!p.anyEnding || !p.withinQuota(e)) {
		return false
	}
	key := search{placing: placing{e.facts, p.reserved != nil && !e.Preemptible}}
	if mayHaveVictims {
		key.member, key.priority, key.array = member{e.Workspace, e.User}, e.Priority, e.Array
		key.preemptible, key.owed = e.Preemptible, e.owed
	}
	if p.noClaim[key] && !hasGuests {
		return false
	}

	nodes := p.usableNodes(e.facts)
	if key.fenced {
		nodes = slices.DeleteFunc(slices.Clone(nodes), p.reserved.has)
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

// withinQuota reports whether a job will be within every limit soon.
func (p *pass) withinQuota(e *entry) bool {
	return p.shortage(&p.soon.ledger, e.Job, e.facts.most, &p.promises) == nil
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
	p.preferFreedDevices(spots)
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

// preferFreedDevices moves a claimant from GPUs that are free now to those that
// are being freed on the same node. Its fence leaves the former to jobs that
// start in this pass, and soon must not give one device to both.
func (p *pass) preferFreedDevices(spots []spot) {
	for _, s := range slices.Backward(spots) {
		if s.GPUs < jobspec.One {
			continue
		}
		now, soon := p.now.rooms[s.node].devices, p.soon.rooms[s.node].devices
		for i, taken := range slices.Backward(s.devices) {
			for freed := 0; freed < len(soon) && now[taken] == wholeDevice; freed++ {
				if soon[freed] == wholeDevice && now[freed] != wholeDevice {
					soon[taken], soon[freed], s.devices[i] = wholeDevice, 0, freed
					break
				}
			}
		}
	}
}

// dropClaims ends the pass's claims. The next pass makes them anew.
func (p *pass) dropClaims() {
	for _, kept := range p.fences {
		kept.lower()
	}
	for _, claimant := range p.claimants {
		p.now.ledger.adjust(claimant, +1)
	}
}
