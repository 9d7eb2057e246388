package plan

import (
	"cmp"
	"encoding/binary"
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
	// freeIn sums the free GPUs of each domain, as filed.
	freeIn  []jobspec.Decimal
	shapes  map[Shape]int
	scratch room
	key     []byte
}

type class struct {
	room
	kind  int
	key   string
	nodes []int // ascending
	// position is the class's index in open or full.
	position int
	worth    int64
	judged   bool
	// moves is by the index of a shape.
	moves []move
}

// move is the best way to put one instance on a class's nodes.
type move struct {
	known, fits bool
	// share is what is free on the device that a fraction should go on.
	share int32
	loss  int64
}

func newPacker(p *Pool) *packer {
	k := &packer{
		pool: p, habits: make([][]weightedNeed, len(p.hardware)), byKey: map[string]*class{}, shapes: map[Shape]int{},
		classOf: make([]*class, len(p.Nodes)), isStale: make([]bool, len(p.Nodes)), freeIn: make([]jobspec.Decimal, len(p.domains)+1),
	}
	for node := range p.Nodes {
		k.changed(node)
	}
	return k
}

func (k *packer) changed(node int) {
	if !k.isStale[node] && !k.pool.Nodes[node].Unavailable {
		k.isStale[node], k.stale = true, append(k.stale, node)
	}
}

func (k *packer) moved(spots []spot) {
	for _, s := range spots {
		k.changed(s.node)
	}
}

// refile moves each changed node to the class that it now belongs to.
func (k *packer) refile() {
	for _, node := range k.stale {
		k.isStale[node] = false
		old, c := k.classOf[node], k.classFor(node)
		if c == old {
			continue
		}
		at, _ := slices.BinarySearch(c.nodes, node)
		c.nodes, k.classOf[node] = slices.Insert(c.nodes, at, node), c
		k.freeIn[k.pool.domainOf[node]] += c.gpus
		if old != nil {
			k.freeIn[k.pool.domainOf[node]] -= old.gpus
			k.leave(old, node)
		}
	}
	k.stale = k.stale[:0]
}

func (k *packer) listOf(c *class) *[]*class {
	if c.gpus > 0 {
		return &k.open
	}
	return &k.full
}

func (k *packer) classFor(node int) *class {
	r := k.copyOf(&k.pool.now.rooms[node])
	slices.Sort(r.devices)
	k.key = binary.AppendVarint(k.key[:0], int64(k.pool.kindOf[node]))
	k.key = binary.AppendVarint(binary.AppendVarint(k.key, int64(r.cpus)), int64(r.memory))
	for _, free := range r.devices {
		k.key = binary.AppendVarint(k.key, int64(free))
	}
	c := k.byKey[string(k.key)]
	if c == nil {
		c = &class{room: *r, kind: k.pool.kindOf[node], key: string(k.key)}
		c.devices = slices.Clone(r.devices)
		list := k.listOf(c)
		k.byKey[c.key], c.position, *list = c, len(*list), append(*list, c)
	}
	return c
}

func (k *packer) leave(c *class, node int) {
	if at, _ := slices.BinarySearch(c.nodes, node); at == 0 {
		c.nodes = c.nodes[1:]
	} else {
		c.nodes = slices.Delete(c.nodes, at, at+1)
	}
	if len(c.nodes) > 0 {
		return
	}
	list := k.listOf(c)
	last := (*list)[len(*list)-1]
	(*list)[c.position], last.position = last, c.position
	*list = (*list)[:len(*list)-1]
	delete(k.byKey, c.key)
}

// copyOf returns a copy that lasts until the next call.
func (k *packer) copyOf(r *room) *room {
	devices := append(k.scratch.devices[:0], r.devices...)
	k.scratch = *r
	k.scratch.devices = devices
	return &k.scratch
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
	for _, group := range f.largestFirst {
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
	type option struct {
		nodes []int
		free  jobspec.Decimal
	}
	var options []option
	k.refile()
	for i, nodes := range p.domains {
		if free := k.freeIn[i+1]; free >= f.gpus {
			options = append(options, option{nodes, free})
		}
	}
	slices.SortFunc(options, func(a, b option) int { return cmp.Or(cmp.Compare(a.free, b.free), a.nodes[0]-b.nodes[0]) })
	largest := f.largestFirst[0]
	for _, o := range options {
		slots := 0
		for _, node := range o.nodes {
			if room := p.now.rooms[node].slots(&f.needs[largest][p.kindOf[node]]); room > 0 && p.usable(f, node) {
				slots += room
			}
		}
		if slots < f.groups[largest].Count {
			continue
		}
		if spots := p.placeGang(p.now.rooms, f, func(group int) (int, []int) { return k.best(f, group, o.nodes) }, k.changed); spots != nil {
			return spots
		}
	}
	return nil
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
		if c := k.classOf[member]; c != nil {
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

func (k *packer) moveOn(c *class, shape int, n *need) move {
	if shape < len(c.moves) && c.moves[shape].known {
		return c.moves[shape]
	}
	if c.gpus < n.least.GPUs {
		return move{}
	}
	m := move{known: true}
	if c.slots(n) > 0 {
		m = k.judge(c, n)
	}
	c.moves = append(c.moves, make([]move, max(shape+1-len(c.moves), 0))...)
	c.moves[shape] = m
	return m
}

// judge tries each distinct way to put an instance on a class that has room for it.
func (k *packer) judge(c *class, n *need) move {
	habits := k.habits[c.kind]
	if !c.judged {
		c.worth, c.judged = worth(&c.room, habits), true
	}
	lossOn := func(devices []int) int64 {
		after, s := k.copyOf(&c.room), spot{devices: devices, Resources: n.least}
		after.adjust(s, -1)
		after.grow(&s, n, k.pool.hardware[c.kind])
		return c.worth - worth(after, habits)
	}
	gpus := n.least.GPUs
	if gpus == 0 || gpus >= jobspec.One {
		return move{known: true, fits: true, loss: lossOn(c.tightest(gpus))}
	}
	best := move{known: true}
	for device, free := range c.devices { // sorted, so ties go to the fullest
		if free < int32(gpus) || device > 0 && free == c.devices[device-1] {
			continue
		}
		if loss := lossOn([]int{device}); !best.fits || loss < best.loss {
			best = move{known: true, fits: true, share: free, loss: loss}
		}
	}
	return best
}
