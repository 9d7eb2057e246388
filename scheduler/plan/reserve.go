package plan

import (
	"cmp"
	"slices"
	"time"
)

// opening is where and when a waiting job would have room.
type opening struct {
	// state is the pool at that time, once the jobs in gone have left it.
	state *state
	gone  []departure
	// nodes are those to place the job on, the best first.
	nodes []int
	// start is zero if run limits do not say when.
	start time.Time
}

// awaitsMinRunTime reports whether the room opens when a job that has just started may be preempted.
func (o opening) awaitsMinRunTime() bool { return !o.start.IsZero() && o.gone[len(o.gone)-1].preempted }

// reserve keeps room for the first job that lacks only room.
func (p *pass) reserve(e *entry) opening {
	// 1. Carry on from the last pass, if the job led then too.
	reservation, held := p.renewed(e)

	// 2. Find where room opens: by run limits, or else by draining some nodes.
	departures := p.departuresFor(e)
	at, found := p.openingByLimits(e, timed(departures), held)
	if !found {
		at = p.openingByDraining(e, departures, held)
	}

	// 3. Fence that room off, and keep the job's quota too.
	spots := p.firstFit(at.state.rooms, e.facts, at.nodes)
	p.reserved = p.newFence(at.state, spots, !at.start.IsZero())
	for _, node := range at.nodes {
		if p.reserved.has(node) {
			reservation.Nodes = append(reservation.Nodes, p.Nodes[node].Name)
		}
	}
	reservation.Start, reservation.Firm = at.start, reservation.Firm || p.reserved.idlesGPUs()
	p.plan.Carry.Reservation = reservation
	p.promise(e, nodeScope, at.gone, at.start)

	// 4. The estimates for the jobs behind it go on from there.
	if !at.start.IsZero() {
		p.future, p.clock, p.departures = at.state, at.start, departures[len(at.gone):]
		p.arrive(e, spots)
	}
	return at
}

// renewed returns a job's reservation with what it keeps from the last pass, and
// the nodes that it held then and may still use.
func (p *pass) renewed(e *entry) (reservation *Reservation, held []int) {
	reservation, before := &Reservation{JobID: e.ID}, p.before.Reservation
	if before == nil || before.JobID != e.ID {
		return reservation, nil
	}
	reservation.Firm = before.Firm
	reservation.Guests = slices.DeleteFunc(slices.Clone(before.Guests), func(id int64) bool { return p.running[id] == nil })
	for _, name := range before.Nodes {
		if node, ok := p.indexOf[name]; ok && p.usable(e.facts, node) {
			held = append(held, node)
		}
	}
	return reservation, held
}

// openingByLimits finds the first time at which enough of the departures have happened.
func (p *pass) openingByLimits(e *entry, departures []departure, held []int) (at opening, found bool) {
	at.state, at.nodes = p.soon.clone(), p.usableNodes(e.facts)
	if at.gone, found = p.newTrial(at.state, e.facts, at.nodes).runUntilFit(departures); !found {
		return at, false
	}
	// Staying on the same nodes keeps the room that has been saved up there.
	preferred := putFirst(at.nodes, func(node int) bool { return slices.Contains(held, node) })
	if p.wouldFit(at.state.rooms, e.facts, preferred) {
		at.nodes = preferred
	}
	if last := len(at.gone) - 1; last >= 0 && at.gone[last].at.After(p.at) {
		at.start = at.gone[last].at
	}
	return at, true
}

// openingByDraining picks nodes, and lets their jobs go until there is room.
func (p *pass) openingByDraining(e *entry, departures []departure, held []int) opening {
	at := opening{state: p.soon.clone(), nodes: p.nodesToDrain(e, held)}
	t := p.newTrial(at.state, e.facts, at.nodes)
	at.gone, _ = t.runUntilFit(slices.DeleteFunc(slices.Clone(departures), func(d departure) bool { return !t.touches(d.holder) }))
	return at
}

// nodesToDrain picks nodes for a job when no limit says which fall free first:
// those that it had, or else those with the most free.
func (p *pass) nodesToDrain(e *entry, held []int) []int {
	if len(held) > 0 && p.wouldFit(p.idle, e.facts, held) {
		return held
	}
	nodes := slices.Clone(p.usableNodes(e.facts))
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
