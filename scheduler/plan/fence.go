package plan

import (
	"slices"

	"github.com/trainyard/trainyard/jobspec"
)

// fence hides free room that a waiting job will need. What that job does not
// need on the same nodes stays in view.
type fence struct {
	pool  *Pool
	plots []plot // by node
	up    bool
}

// plot is a fence's part of one node. Its GPUs are whole devices.
type plot struct {
	node int
	// spare is what others may still take for good.
	spare Resources
	// shown is what was left in view when the fence went up, and hidden the rest.
	shown  Resources
	hidden []spot
}

func wholeOf(r *room) Resources {
	return Resources{jobspec.Decimal(r.whole) * jobspec.One, r.cpus, r.memory}.atLeast(Resources{})
}

// newFence spares what is still free in the state later, in which the job holds
// its spots. If nobody knows when that comes, every GPU that the job needs is
// kept as it falls free, whichever it is.
func (p *Pool) newFence(later *state, spots []spot, timed bool) *fence {
	needed := map[int]int{}
	for _, s := range spots {
		needed[s.node] += len(s.devices)
	}
	f := &fence{pool: p}
	for node, devices := range needed {
		spare := wholeOf(&later.rooms[node])
		if !timed {
			spare.GPUs = jobspec.Decimal(max(p.now.rooms[node].whole-devices, 0)) * jobspec.One
		}
		f.plots = append(f.plots, plot{node: node, spare: spare})
	}
	slices.SortFunc(f.plots, func(a, b plot) int { return a.node - b.node })
	return f
}

func (f *fence) raise() {
	if f == nil || f.up {
		return
	}
	f.up = true
	for i := range f.plots {
		at := &f.plots[i]
		r := &f.pool.now.rooms[at.node]
		excess := wholeOf(r).minus(at.spare).atLeast(Resources{})
		at.hidden = append(at.hidden[:0], spot{Resources: Resources{CPUs: excess.CPUs, Memory: excess.Memory}})
		for device, free := range r.devices {
			// A new fraction would keep a shared device from ever falling free.
			if free > 0 && (free < wholeDevice || excess.GPUs > 0) {
				at.hidden = append(at.hidden, spot{devices: []int{device}, Resources: Resources{GPUs: jobspec.Decimal(free)}})
				if free == wholeDevice {
					excess.GPUs -= jobspec.One
				}
			}
		}
		for _, s := range at.hidden {
			r.adjust(s, -1)
		}
		at.shown = wholeOf(r)
		f.pool.packer.changed(at.node)
	}
}

func (f *fence) lower() {
	if f == nil || !f.up {
		return
	}
	f.up = false
	for i := range f.plots {
		at := &f.plots[i]
		r := &f.pool.now.rooms[at.node]
		at.spare = at.spare.minus(at.shown.minus(wholeOf(r)))
		for _, s := range at.hidden {
			r.adjust(s, +1)
		}
		f.pool.packer.changed(at.node)
	}
}

func (f *fence) has(node int) bool {
	_, found := slices.BinarySearchFunc(f.plots, node, func(at plot, node int) int { return at.node - node })
	return found
}

func (f *fence) covers(spots []spot) bool {
	return slices.ContainsFunc(spots, func(s spot) bool { return f.has(s.node) })
}

// idlesGPUs reports whether the fence leaves a whole GPU unused.
func (f *fence) idlesGPUs() bool {
	return slices.ContainsFunc(f.plots, func(at plot) bool { return wholeOf(&f.pool.now.rooms[at.node]).GPUs > at.spare.GPUs })
}
