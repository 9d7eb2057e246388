package plan

import (
	"cmp"
	"slices"
	"time"
)

// Which nodes maintenance closes to a job, and when. Nodes whose window has begun
// count as unavailable. A window that is to come bars its nodes to the jobs that
// would run into it, which then see the pool through facts of their own.

const (
	// AssumedLimit is how long a job without a limit counts as running. Were it for
	// ever, a window planned a month ahead would idle the pool for that month.
	AssumedLimit = 24 * time.Hour
	// MaxComingWindows is how many windows that have not begun a pool may have: each is a bit of a word.
	MaxComingWindows = 64
)

// Window is maintenance on some of a pool's nodes.
type Window struct {
	// Nodes is empty for the whole pool.
	Nodes []string
	// Start is zero once it has begun, and End if nobody knows when it ends.
	Start, End time.Time
	// Deadline, unless zero, is when the jobs that still run on the nodes are stopped.
	Deadline time.Time
	Reason   string
}

// BarsFrom returns from when a job with this limit would run into the window.
func (w *Window) BarsFrom(limit time.Duration) time.Time {
	if w.Start.IsZero() {
		return time.Time{}
	}
	return w.Start.Add(-cmp.Or(limit, AssumedLimit))
}

// Bars reports whether a job with this limit that starts at a time must keep off the window's nodes.
func (w *Window) Bars(at time.Time, limit time.Duration) bool { return at.After(w.BarsFrom(limit)) }

// barsLater is Bars for a time to come, by which the window may have ended.
func (w *Window) barsLater(at time.Time, limit time.Duration) bool {
	return w.Bars(at, limit) && (w.End.IsZero() || at.Before(w.End))
}

// upkeep is what windows do to one node.
type upkeep struct {
	// closed says that it is unavailable only because a window has begun.
	closed bool
	// coming has a bit for each of the pool's coming windows that covers it.
	coming   uint64
	deadline time.Time
}

// windows is a pool's index of them.
type windows struct {
	// covered lists the nodes of each of Setup.Windows, in which the coming ones are first, by their start.
	covered [][]int
	coming  int
	// reopened lists the nodes that take work once all maintenance is over, and regained sums them.
	reopened []int
	regained Resources
}

// withWindows returns the setup with its windows in order, and marked on its nodes.
func withWindows(setup Setup) (Setup, windows) {
	var index windows
	if len(setup.Windows) == 0 {
		return setup, index
	}
	setup.Nodes, setup.Windows = slices.Clone(setup.Nodes), slices.Clone(setup.Windows)
	slices.SortStableFunc(setup.Windows, func(a, b Window) int {
		if a.Start.IsZero() != b.Start.IsZero() {
			return b.Start.Compare(a.Start)
		}
		return a.Start.Compare(b.Start)
	})
	indexOf, all := make(map[string]int, len(setup.Nodes)), make([]int, len(setup.Nodes))
	for i, node := range setup.Nodes {
		if indexOf[node.Name], all[i] = i, i; !node.Unavailable {
			index.reopened = append(index.reopened, i)
		}
	}
	for i, w := range setup.Windows {
		var covered []int
		if len(w.Nodes) == 0 {
			covered = all
		}
		for _, name := range w.Nodes {
			if node, ok := indexOf[name]; ok {
				covered = append(covered, node)
			}
		}
		index.covered = append(index.covered, covered)
		if !w.Start.IsZero() {
			index.coming = min(i+1, MaxComingWindows)
		}
		for _, at := range covered {
			node := &setup.Nodes[at]
			if node.deadline = earliest(node.deadline, w.Deadline); w.Start.IsZero() {
				node.closed, node.Unavailable = node.closed || !node.Unavailable, true
			} else {
				node.coming |= 1 << i
			}
		}
	}
	return setup, index
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// evictionOf returns when a deadline will have ended a job on these spots, or zero.
func (p *Pool) evictionOf(job *Job, spots []spot) (at time.Time) {
	if len(p.Windows) == 0 {
		return at
	}
	for _, s := range spots {
		at = earliest(at, p.Nodes[s.node].deadline)
	}
	if at.IsZero() {
		return at
	}
	return at.Add(job.Grace)
}

func (f *facts) picky() bool { return f.barred != 0 || f.Demand.picky() }

func (f *facts) allows(node *Node) bool { return node.coming&f.barred == 0 && f.Demand.allows(node) }

// unbarred returns the facts of the same demand, with no window in its way.
func (f *facts) unbarred() *facts { return cmp.Or(f.base, f) }

// barring returns the facts of a gang that must also keep off these coming windows.
func (p *Pool) barring(f *facts, barred uint64) *facts {
	if barred |= f.barred; barred == f.barred {
		return f
	}
	base := f.unbarred()
	return remembered(&base.variants, barred, func() *facts {
		variant := &facts{Demand: base.Demand, needs: base.needs, most: base.most, base: base, barred: barred}
		variant.nodes = p.usableNodes(variant)
		variant.shutOut = !p.wouldFit(p.idle, variant, variant.nodes)
		return variant
	})
}

// comingFor returns the coming windows that bar a job, by the given rule, if it starts at a time.
func (p *Pool) comingFor(job *Job, at time.Time, bars func(*Window, time.Time, time.Duration) bool) (barred uint64) {
	for i := range p.coming {
		if bars(&p.Windows[i], at, job.Limit) {
			barred |= 1 << i
		}
	}
	return barred
}

// reopenedFor lists the nodes that a gang could use if there were no maintenance.
func (p *Pool) reopenedFor(f *facts) []int {
	return slices.DeleteFunc(slices.Clone(p.reopened), func(node int) bool { return !f.Demand.allows(&p.Nodes[node]) })
}

// openAt lists the nodes on which a job could start at a time to come, and says
// until when that list holds; zero is for ever.
func (p *Pool) openAt(e *entry, at time.Time) (nodes []int, until time.Time) {
	closed := make([]bool, len(p.Nodes))
	for i := range p.Windows {
		w := &p.Windows[i]
		if !w.Bars(at, e.Limit) {
			until = earliest(until, w.BarsFrom(e.Limit).Add(time.Nanosecond))
		} else if w.barsLater(at, e.Limit) {
			until = earliest(until, w.End)
			for _, node := range p.covered[i] {
				closed[node] = true
			}
		}
	}
	return slices.DeleteFunc(p.reopenedFor(e.facts), func(node int) bool { return closed[node] }), until
}
