package plan

import (
	"cmp"
	"slices"

	"github.com/trainyard/trainyard/jobspec"
)

// packer finds the best node for an instance. Nodes with the same hardware and
// the same room form a class, which is judged once for all of them.
type packer struct {
	pool *Pool
	// habits is the mix, by hardware.
	habits  [][]weightedNeed
	byKey   map[string]*class
	classOf []*class
	// open lists the classes with some GPU free, and full the others.
	open, full []*class
	// stale lists nodes whose room has changed since they were filed.
	stale   []int
	isStale []bool
	// freeIn sums the free GPUs of each domain as filed, by the numbers of domainOf.
	freeIn []jobspec.Decimal
	// fullestFirst lists the domains in the order of freeIn, as last sorted.
	fullestFirst []int
	// shapes numbers the shapes seen, for the moves of a class.
	shapes map[Shape]int
	// scratch and key are buffers.
	scratch room
	key     []byte
}

func newPacker(p *Pool) *packer {
	k := &packer{
		pool: p, habits: make([][]weightedNeed, len(p.hardware)), byKey: map[string]*class{}, shapes: map[Shape]int{},
		classOf: make([]*class, len(p.Nodes)), isStale: make([]bool, len(p.Nodes)), freeIn: make([]jobspec.Decimal, len(p.domains)+1),
	}
	for domain := range p.domains {
		k.fullestFirst = append(k.fullestFirst, domain)
	}
	k.stale = make([]int, 0, len(p.Nodes))
	for node := range p.Nodes {
		k.changed(node)
	}
	return k
}

// candidates returns the lists of classes that could hold a group's instances.
func (k *packer) candidates(group Group) [2][]*class {
	k.refile()
	if group.GPUs > 0 {
		return [2][]*class{k.open}
	}
	return [2][]*class{k.open, k.full}
}

// survey visits each class that could hold a group's instances, with the
// number of its nodes that the gang may use.
func (k *packer) survey(f *facts, group int, visit func(c *class, n *need, nodes int)) {
	for _, list := range k.candidates(f.groups[group]) {
		for _, c := range list {
			n, count := &f.needs[group][c.kind], len(c.nodes)
			if !n.suits {
				continue
			}
			if f.picky() {
				count = 0
				for _, node := range c.nodes {
					if f.allows(&k.pool.Nodes[node]) {
						count++
					}
				}
			}
			if count > 0 {
				visit(c, n, count)
			}
		}
	}
}

// shortGroup returns a group that has too few slots even on its own, or -1.
func (k *packer) shortGroup(f *facts) int {
	for _, group := range f.hardestFirst {
		slots := 0
		k.survey(f, group, func(c *class, n *need, nodes int) { slots += nodes * c.slots(n) })
		if slots < f.groups[group].Count {
			return group
		}
	}
	return -1
}

// fits reports whether place would succeed.
func (k *packer) fits(f *facts) bool {
	return k.shortGroup(f) < 0 && (len(f.groups) == 1 || k.pool.wouldFit(k.pool.now.rooms, f, k.pool.usableNodes(f)))
}

// place takes room for a gang, inside one network domain if it can. It returns
// nil, and takes nothing, if the gang does not fit.
func (k *packer) place(f *facts) []spot {
	p := k.pool
	if f.instances > 1 {
		if k.shortGroup(f) >= 0 {
			return nil
		}
		if spots := k.placeInDomain(f); spots != nil {
			return spots
		}
	}
	spots := p.placeGang(p.now.rooms, f, func(group int) (int, []int) { return k.best(f, group, nil) }, k.changed)
	if spots == nil && len(f.groups) > 1 {
		// The best node for one role can be the only one for another.
		spots = p.firstFit(p.now.rooms, f, p.usableNodes(f))
		k.moved(spots)
	}
	return spots
}

// placeInDomain uses the fullest domain that holds the whole gang, which keeps
// the emptier ones for larger gangs.
func (k *packer) placeInDomain(f *facts) []spot {
	p := k.pool
	k.refile()
	// The order changes little from one gang to the next, so this is quick.
	slices.SortFunc(k.fullestFirst, func(a, b int) int {
		return cmp.Or(cmp.Compare(k.freeIn[a+1], k.freeIn[b+1]), p.domains[a][0]-p.domains[b][0])
	})
	for _, domain := range k.fullestFirst {
		nodes := p.domains[domain]
		if k.freeIn[domain+1] < f.gpus || !p.holdsHardestGroup(f, nodes) {
			continue
		}
		if spots := p.placeGang(p.now.rooms, f, func(group int) (int, []int) { return k.best(f, group, nodes) }, k.changed); spots != nil {
			return spots
		}
		k.refile()
	}
	return nil
}

// holdsHardestGroup rules most sets of nodes out without placing anything.
func (p *Pool) holdsHardestGroup(f *facts, nodes []int) bool {
	group := f.hardestFirst[0]
	missing := f.groups[group].Count
	for _, node := range nodes {
		if slots := p.now.rooms[node].slots(&f.needs[group][p.kindOf[node]]); slots > 0 && p.usable(f, node) {
			if missing -= slots; missing <= 0 {
				return true
			}
		}
	}
	return false
}

// best returns the node, of all or of those given, where one instance costs the
// mix least. Ties go to the fuller node, and then to the first.
func (k *packer) best(f *facts, group int, among []int) (node int, devices []int) {
	shape := f.groups[group].Shape
	index, known := k.shapes[shape]
	if !known {
		index, k.shapes[shape] = len(k.shapes), len(k.shapes)
	}
	var chosen *class
	var chosenMove move
	node = -1
	consider := func(c *class, nodes []int) {
		m := k.moveOn(c, index, &f.needs[group][c.kind])
		if !m.fits {
			return
		}
		order := -1
		if chosen != nil {
			if order = cmp.Or(cmp.Compare(m.loss, chosenMove.loss), cmp.Compare(c.gpus, chosen.gpus), cmp.Compare(c.cpus, chosen.cpus)); order > 0 {
				return
			}
		}
		at := slices.IndexFunc(nodes, func(i int) bool { return f.allows(&k.pool.Nodes[i]) })
		if at >= 0 && (order < 0 || nodes[at] < node) {
			chosen, chosenMove, node = c, m, nodes[at]
		}
	}

	lists := k.candidates(f.groups[group])
	if among == nil {
		for _, list := range lists {
			for _, c := range list {
				consider(c, c.nodes)
			}
		}
	}
	for i, member := range among {
		// A node like the one just chosen could only lose the tie.
		if c := k.classOf[member]; c != nil && c != chosen {
			consider(c, among[i:i+1])
		}
	}
	switch {
	case node < 0:
		return -1, nil
	case chosenMove.share > 0:
		return node, []int{slices.Index(k.pool.now.rooms[node].devices, chosenMove.share)}
	default:
		return node, k.pool.now.rooms[node].tightest(shape.GPUs)
	}
}
