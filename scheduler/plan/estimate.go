package plan

import (
	"cmp"
	"slices"
	"time"
)

// maxEstimates bounds how far down the queue starts are estimated. Each reads
// the whole pool, and deep ones would mean little.
const maxEstimates = 100

// outlook is the part of a pass that looks ahead, by run limits alone.
type outlook struct {
	// future is the pool at the time clock, with the jobs estimated so far on it.
	// It is nil once the limits say no more.
	future *state
	clock  time.Time
	// departures are those still to come after clock, the next first.
	departures []departure
	estimates  int
	// byWorkspace lists the departures of each workspace's jobs; all are under 0.
	byWorkspace map[int64][]departure
}

// departure is when a running job will be gone; zero is unknown.
type departure struct {
	*holder
	at time.Time
	// preempted says that it goes then because it may be preempted.
	preempted bool
}

// Jobs without a limit come last, the oldest first.
func byDeparture(a, b departure) int {
	if a.at.IsZero() != b.at.IsZero() {
		return b.at.Compare(a.at)
	}
	if order := a.at.Compare(b.at); order != 0 {
		return order
	}
	return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
}

// departuresFor lists when each job on the pool is out of a waiting job's way:
// at its limit, or when that job may preempt it.
func (p *pass) departuresFor(e *entry) []departure {
	list := make([]departure, 0, len(p.running)+len(p.claimants))
	add := func(h *holder) {
		d := departure{holder: h, at: h.end()}
		if e != nil {
			if from, ever := p.preemptibleFrom(&p.soon.ledger, e, h); ever && (d.at.IsZero() || from.Before(d.at)) {
				d.at, d.preempted = from, true
			}
		}
		list = append(list, d)
	}
	for _, h := range p.running {
		if !h.Ending {
			add(h)
		}
	}
	for _, h := range p.claimants {
		add(h)
	}
	slices.SortFunc(list, byDeparture)
	return list
}

// timed returns the departures that have a time.
func timed(list []departure) []departure {
	if end := slices.IndexFunc(list, func(d departure) bool { return d.at.IsZero() }); end >= 0 {
		return list[:end]
	}
	return list
}

// arrive puts a job, whose spots are taken, into the future.
func (p *pass) arrive(e *entry, spots []spot) {
	h := p.holderOf(p.clock, e.Job, spots)
	p.future.ledger.adjust(h, -1)
	d := departure{holder: h, at: h.end()}
	at, _ := slices.BinarySearchFunc(p.departures, d, byDeparture)
	p.departures = slices.Insert(p.departures, at, d)
}

// estimate returns when a job behind the head starts if all ahead of it start
// in order and run to their limits.
func (p *pass) estimate(e *entry) time.Time {
	if p.future == nil || p.Policy.SkipEstimates || p.estimates >= maxEstimates {
		return time.Time{}
	}
	p.estimates++
	if len(p.Windows) > 0 {
		return p.estimateAround(e)
	}
	t := p.newTrial(p.future, e.facts, p.usableNodes(e.facts))
	for !t.fits() || p.shortage(&p.future.ledger, e.Job, e.facts.most, nil) != nil {
		if len(p.departures) == 0 || p.departures[0].at.IsZero() {
			p.future = nil
			return time.Time{}
		}
		t.adjust(p.departures[0].holder, +1)
		p.clock, p.departures = p.departures[0].at, p.departures[1:]
	}
	p.arrive(e, p.firstFit(p.future.rooms, e.facts, t.nodes))
	return p.clock
}
