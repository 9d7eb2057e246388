package plan

import (
	"encoding/binary"
	"slices"
)

// How the packer keeps its classes up to date. Changes only mark a node as stale,
// and it is filed again when the packer is next asked.

// class is the nodes that have the same hardware and the same room. Its devices
// are sorted by what is free, so their indexes are not those of any node.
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

// classFor returns the class of a node's present room, which it makes if need be.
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

// leave takes a node out of a class, and drops the class with its last node.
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
