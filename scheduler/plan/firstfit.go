package plan

import "slices"

// Plain placement, for questions about other times than now: it asks only
// whether a gang fits, and not where it fits best.

// usable reports whether a gang may be put on a node today.
func (p *Pool) usable(f *facts, node int) bool {
	return !p.Nodes[node].Unavailable && f.allows(&p.Nodes[node])
}

// usableNodes lists the nodes that a gang may be put on today. The list must not be changed.
func (p *Pool) usableNodes(f *facts) []int {
	if !f.picky() {
		return p.available
	}
	if f.nodes != nil {
		return f.nodes
	}
	return slices.DeleteFunc(slices.Clone(p.available), func(node int) bool { return !f.allows(&p.Nodes[node]) })
}

// firstFit takes room for a gang on the first of the nodes that have some. It
// returns the spots in the order of the groups, or nil and takes nothing.
func (p *Pool) firstFit(rs rooms, f *facts, nodes []int) []spot {
	next, current := 0, -1
	return p.placeGang(rs, f, func(group int) (int, []int) {
		if group != current {
			next, current = 0, group
		}
		for ; next < len(nodes); next++ {
			if node := nodes[next]; rs[node].slots(&f.needs[group][p.kindOf[node]]) > 0 {
				return node, rs[node].tightest(f.groups[group].GPUs)
			}
		}
		return -1, nil
	}, func(int) {})
}

// placeGang takes room for each instance where choose says, or for none if
// choose once answers with node -1. It calls changed for each node it changes.
func (p *Pool) placeGang(rs rooms, f *facts, choose func(group int) (node int, devices []int), changed func(node int)) []spot {
	spots := make([]spot, f.instances)
	// Each group fills its own part of spots.
	byGroup, first := make([][]spot, len(f.groups)), 0
	for i, group := range f.groups {
		byGroup[i], first = spots[first:first], first+group.Count
	}
	for _, group := range f.hardestFirst {
		for range f.groups[group].Count {
			node, devices := choose(group)
			if node < 0 {
				for _, s := range slices.Concat(byGroup...) {
					rs[s.node].adjust(s, +1)
					changed(s.node)
				}
				return nil
			}
			s := spot{node, devices, f.needs[group][p.kindOf[node]].least}
			rs[node].adjust(s, -1)
			changed(node)
			byGroup[group] = append(byGroup[group], s)
		}
	}
	// Only now that all have their least may each take more.
	for group, taken := range byGroup {
		for i, s := range taken {
			kind := p.kindOf[s.node]
			if n := &f.needs[group][kind]; n.least != n.full {
				rs[s.node].grow(&taken[i], n, p.hardware[kind])
				changed(s.node)
			}
		}
	}
	return spots
}

// trial watches whether a gang fits while jobs are taken off a state and put back.
type trial struct {
	*Pool
	state *state
	f     *facts
	nodes []int
	// within marks the nodes, and slots counts each group's room on them.
	within []bool
	slots  []int
}

func (p *Pool) newTrial(s *state, f *facts, nodes []int) *trial {
	t := &trial{Pool: p, state: s, f: f, nodes: nodes, within: make([]bool, len(p.Nodes)), slots: make([]int, len(f.groups))}
	for _, node := range nodes {
		t.within[node] = true
		t.count(node, +1)
	}
	return t
}

func (t *trial) count(node, sign int) {
	if !t.within[node] {
		return
	}
	for group := range t.slots {
		t.slots[group] += sign * t.state.rooms[node].slots(&t.f.needs[group][t.kindOf[node]])
	}
}

// adjust takes a job off with sign +1, and puts it back with -1.
func (t *trial) adjust(h *holder, sign int) {
	for _, s := range h.spots {
		t.count(s.node, -1)
		t.state.rooms[s.node].adjust(s, sign)
		t.count(s.node, +1)
	}
	t.state.ledger.adjust(h, sign)
}

// touches reports whether a job holds anything on the trial's nodes.
func (t *trial) touches(h *holder) bool {
	for _, s := range h.spots {
		if t.within[s.node] {
			return true
		}
	}
	return false
}

func (t *trial) fits() bool {
	for group, slots := range t.slots {
		if slots < t.f.groups[group].Count {
			return false
		}
	}
	// Groups compete for the same room, so only placing several of them tells.
	return len(t.slots) == 1 || t.wouldFit(t.state.rooms, t.f, t.nodes)
}

func (p *Pool) wouldFit(rs rooms, f *facts, nodes []int) bool {
	spots := p.firstFit(rs, f, nodes)
	for _, s := range spots {
		rs[s.node].adjust(s, +1)
	}
	return spots != nil
}

// putFirst returns the nodes with the preferred ones ahead, and otherwise in order.
func putFirst(nodes []int, preferred func(node int) bool) []int {
	ordered, rest := make([]int, 0, len(nodes)), make([]int, 0, len(nodes))
	for _, node := range nodes {
		if preferred(node) {
			ordered = append(ordered, node)
		} else {
			rest = append(rest, node)
		}
	}
	return append(ordered, rest...)
}
