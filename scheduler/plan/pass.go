package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// pass is one walk down the queue. Each job in turn starts (pass.go), claims room
// that is about to be free (claim.go), is promised quota (promise.go), reserves
// nodes (reserve.go), or only gets an estimate (estimate.go). It sees the pool at three times:
//
//   - now, on which jobs start. Fences hide the part that is claimed or reserved.
//   - soon, when the ending jobs have gone and the claimants have their room.
//   - future, when run limits say that the job estimated last starts.
type pass struct {
	*Pool
	at     time.Time
	before Carry
	plan   Plan

	promises promises
	// reserved is the room kept for the head of the queue, once it is known.
	reserved *fence
	// halted says that a strict queue has come to a job that cannot start.
	halted  bool
	started map[int64]bool
	// noRoom remembers demands that did not fit. Room only shrinks during a pass.
	noRoom map[placing]bool

	claims
	outlook
	explainer
	heldJobs
}

// placing is a demand tried with or without the reserved room.
type placing struct {
	facts  *facts
	fenced bool
}

// Plan walks the queue once. The jobs that it starts run on the pool from then
// on, and those that it preempts are ending.
func (p *Pool) Plan(now time.Time, waiting []Job, pastUse map[int64]Usage, carry Carry) Plan {
	ps := &pass{
		Pool: p, at: now, before: carry, noRoom: map[placing]bool{}, started: map[int64]bool{},
		promises: promises{users: map[member]*promise{}, workspaces: map[int64]*promise{}},
	}
	ps.plan.Waits = make([]Wait, 0, len(waiting))

	// 1. Set aside the jobs that no amount of waiting would start. They block nobody.
	var aside []Wait
	storage := make([]entry, len(waiting))
	entries := make([]*entry, 0, len(waiting))
	for i := range waiting {
		e := &storage[i]
		e.Job, e.facts = &waiting[i], p.factsOf(waiting[i].Demand)
		if e.Preferred != nil {
			if f := p.factsOf(e.Preferred); f.tooBig == nil && f.outOfReach == "" {
				e.facts = f
			}
		}
		switch wait, hopeless := p.hopeless(e.Job, e.facts); {
		case len(p.Windows) > 0 && ps.holdBack(e, wait):
		case hopeless:
			aside = append(aside, wait)
		default:
			entries = append(entries, e)
		}
	}
	// 2. Put the others in order, and give each its turn.
	for _, e := range ps.order(entries, pastUse) {
		ps.decide(e)
	}
	aside = append(aside, ps.explainHeld()...)
	// 3. Take down what was only held in mind.
	ps.reserved.lower()
	ps.dropClaims()

	slices.SortFunc(aside, func(a, b Wait) int { return cmp.Compare(a.JobID, b.JobID) })
	ps.plan.Ranked, ps.plan.Waits = len(ps.plan.Waits), append(ps.plan.Waits, aside...)
	return ps.plan
}

// decide starts a job, makes room for it, or keeps room for it.
func (p *pass) decide(e *entry) {
	if p.Policy.AdmitOnly {
		p.handOver(e)
		return
	}
	if p.halted {
		p.wait(e, Wait{Reason: ReasonPriority, Message: "needs the jobs ahead of it to start first, since this pool is strictly first in, first out"}.due(p.estimate(e)))
		return
	}
	p.promises.until = p.endOf(e)
	short := p.shortage(&p.now.ledger, e.Job, e.facts.most, &p.promises)
	switch {
	case short == nil && p.start(e):
	case p.claim(e):
		p.halted = p.Policy.FIFO
	case short != nil:
		wait := p.explainShortage(e, short)
		p.wait(e, wait.due(p.firstOpening(e, p.promiseQuota(e, short))))
	case p.reserved == nil && p.tooLate(e):
	case p.reserved == nil:
		wait := p.explainNoRoom(e)
		at := p.reserve(e)
		if at.awaitsMinRunTime() {
			wait.Message += fmt.Sprintf("; preemptible jobs make way for it once they have run for %s", jobspec.Duration(p.Policy.MinRunTime))
		}
		p.wait(e, wait.due(at.start))
		p.halted = p.Policy.FIFO
	default:
		p.wait(e, p.explainNoRoom(e).due(p.estimate(e)))
	}
}

func (p *pass) wait(e *entry, wait Wait) {
	wait.JobID = e.ID
	p.plan.Waits = append(p.plan.Waits, wait)
}

// endOf returns when a job that starts now is sure to be gone, for backfill.
func (p *pass) endOf(e *entry) time.Time {
	if e.Limit == 0 || p.Policy.FIFO {
		return time.Time{}
	}
	return p.at.Add(e.Limit)
}

// fenced reports whether a job must keep off the reserved room.
func (p *pass) fenced(e *entry) bool {
	return p.reserved != nil && !e.Preemptible && !endsBy(p.endOf(e), p.plan.Carry.Reservation.Start)
}

// view shows the packer the pool with or without the reserved room.
func (p *pass) view(fenced bool) {
	if fenced {
		p.reserved.raise()
	} else {
		p.reserved.lower()
	}
}

func (p *pass) start(e *entry) bool {
	try := placing{e.facts, p.fenced(e)}
	if p.noRoom[try] {
		return false
	}
	p.view(try.fenced)
	spots := p.packer.place(e.facts)
	if spots == nil {
		p.noRoom[try] = true
		return false
	}
	h := p.admit(p.at, e.Job, spots)
	p.started[e.ID] = true
	p.plan.Starts = append(p.plan.Starts, Start{JobID: e.ID, Placements: h.Placements})
	if p.soon != nil {
		p.soon.adjust(h, -1)
	}
	p.noteGuest(e, spots, p.endOf(e))
	return true
}

// noteGuest remembers a job that is on reserved room only because it can be preempted.
func (p *pass) noteGuest(e *entry, spots []spot, end time.Time) {
	reservation := p.plan.Carry.Reservation
	if p.reserved != nil && e.Preemptible && !endsBy(end, reservation.Start) && p.reserved.covers(spots) {
		reservation.Guests = append(reservation.Guests, e.ID)
	}
}
