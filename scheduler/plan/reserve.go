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
		d := departure{h, h.end()}
		if e != nil {
			if from, ever := p.preemptibleFrom(&p.soon.ledger, e, h); ever && (d.at.IsZero() || from.Before(d.at)) {
				d.at = from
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

// reserve keeps room for the first job that lacks only room, and returns when it is due.
func (p *pass) reserve(e *entry) time.Time {
	reservation := &Reservation{JobID: e.ID}
	var held []int
	if before := p.before.Reservation; before != nil && before.JobID == e.ID {
		reservation.Firm = before.Firm
		reservation.Guests = slices.DeleteFunc(slices.Clone(before.Guests), func(id int64) bool { return p.running[id] == nil })
		for _, name := range before.Nodes {
			if node, ok := p.indexOf[name]; ok && p.usable(e.facts, node) {
				held = append(held, node)
			}
		}
	}

	all := p.departuresFor(e)
	future, nodes := p.soon.clone(), p.usableNodes(e.facts)
	gone, fits := p.newTrial(future, e.facts, nodes).runUntilFit(timed(all))
	if fits {
		// Staying on the same nodes keeps the room that has been saved up there.
		preferred := putFirst(nodes, func(node int) bool { return slices.Contains(held, node) })
		if p.wouldFit(future.rooms, e.facts, preferred) {
			nodes = preferred
		}
		if len(gone) > 0 && gone[len(gone)-1].at.After(p.at) {
			reservation.Start = gone[len(gone)-1].at
		}
	} else {
		future, nodes = p.soon.clone(), p.nodesToDrain(e, held)
		t := p.newTrial(future, e.facts, nodes)
		gone, _ = t.runUntilFit(slices.DeleteFunc(slices.Clone(all), func(d departure) bool { return !t.touches(d.holder) }))
	}

	spots := p.firstFit(future.rooms, e.facts, nodes)
	p.reserved = p.newFence(future, spots, !reservation.Start.IsZero())
	for _, node := range nodes {
		if p.reserved.has(node) {
			reservation.Nodes = append(reservation.Nodes, p.Nodes[node].Name)
		}
	}
	reservation.Firm = reservation.Firm || p.reserved.idlesGPUs()
	p.plan.Carry.Reservation = reservation
	p.promise(e, nodeScope, gone, reservation.Start)

	if !reservation.Start.IsZero() {
		p.future, p.clock, p.departures = future, reservation.Start, all[len(gone):]
		p.arrive(e, spots)
	}
	return reservation.Start
}

// nodesToDrain picks nodes for a job when no limit says which fall free first:
// those that it had, or else those with the most free.
func (p *pass) nodesToDrain(e *entry, held []int) []int {
	if len(held) > 0 && p.wouldFit(p.idle, e.facts, held) {
		return held
	}
	nodes := p.usableNodes(e.facts)
	slices.SortStableFunc(nodes, func(a, b int) int {
		first, second := &p.soon.rooms[a], &p.soon.rooms[b]
		if e.facts.gpus > 0 && first.gpus != second.gpus {
			return cmp.Compare(second.gpus, first.gpus)
		}
		return cmp.Compare(second.cpus, first.cpus)
	})
	spots := p.firstFit(p.idle.clone(), e.facts, nodes)
	if spots == nil {
		return p.usableNodes(e.facts) // several roles may fit only in the nodes' own order
	}
	used := map[int]bool{}
	for _, s := range spots {
		used[s.node] = true
	}
	return slices.DeleteFunc(nodes, func(node int) bool { return !used[node] })
}

// timed returns the departures that have a time.
func timed(list []departure) []departure {
	if end := slices.IndexFunc(list, func(d departure) bool { return d.at.IsZero() }); end >= 0 {
		return list[:end]
	}
	return list
}

// runUntilFit lets jobs depart until the gang fits, and returns those that did.
func (t *trial) runUntilFit(list []departure) (gone []departure, fits bool) {
	for i, d := range list {
		if t.fits() {
			return list[:i], true
		}
		t.adjust(d.holder, +1)
	}
	return list, t.fits()
}

// arrive puts a job, whose spots are taken, into the future.
func (p *pass) arrive(e *entry, spots []spot) {
	h := p.holderOf(p.clock, e.Job, spots)
	p.future.ledger.adjust(h, -1)
	d := departure{h, h.end()}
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

// promiseQuota keeps quota for the first job in its scope that lacks some, and
// returns when run limits free enough.
func (p *pass) promiseQuota(e *entry, short *shortage) time.Time {
	if short.scope == arrayScope || p.promises.madeIn(short.scope, e) {
		return time.Time{}
	}
	if p.byWorkspace == nil {
		p.byWorkspace = map[int64][]departure{0: timed(p.departuresFor(nil))}
		for _, d := range p.byWorkspace[0] {
			p.byWorkspace[d.Workspace] = append(p.byWorkspace[d.Workspace], d)
		}
	}
	list := p.byWorkspace[e.Workspace]
	if short.scope == lendingScope {
		list = p.byWorkspace[0]
	}

	l := &p.soon.ledger
	var start time.Time
	gone := 0
	for ; gone < len(list) && start.IsZero(); gone++ {
		l.adjust(list[gone].holder, +1)
		if list[gone].at.After(p.at) && p.shortage(l, e.Job, e.facts.most, nil) == nil {
			start = list[gone].at
		}
	}
	for _, d := range list[:gone] {
		l.adjust(d.holder, -1)
	}
	if start.IsZero() {
		gone = 0
	}
	p.promise(e, short.scope, list[:gone], start)
	return start
}

// promise keeps a job's quota in each scope up to the one that stops it, less
// what the jobs that it waits for will give back.
func (p *pass) promise(e *entry, upTo scope, gone []departure, start time.Time) {
	ofUser, ofWorkspace := e.facts.most, e.facts.most
	for _, d := range gone {
		if d.Workspace == e.Workspace {
			ofWorkspace = ofWorkspace.minus(d.total)
			if d.User == e.User {
				ofUser = ofUser.minus(d.total)
			}
		}
	}
	if !p.promises.madeIn(userScope, e) {
		p.promises.users[member{e.Workspace, e.User}] = &promise{ofUser, start}
	}
	if upTo >= workspaceScope && !p.promises.madeIn(workspaceScope, e) {
		p.promises.workspaces[e.Workspace] = &promise{ofWorkspace, start}
	}
	if upTo >= lendingScope && !e.Preemptible && !p.promises.madeIn(lendingScope, e) {
		l := &p.soon.ledger
		before := l.pledged
		for _, d := range gone {
			l.adjust(d.holder, +1)
		}
		p.promises.lending = &promise{l.pledged.Plus(l.beyondGuarantee(e.Workspace, e.facts.most)).minus(before), start}
		for _, d := range gone {
			l.adjust(d.holder, -1)
		}
	}
}

func (ps *promises) madeIn(s scope, e *entry) bool {
	switch s {
	case userScope:
		return ps.users[member{e.Workspace, e.User}] != nil
	case workspaceScope:
		return ps.workspaces[e.Workspace] != nil
	default:
		return ps.lending != nil
	}
}
