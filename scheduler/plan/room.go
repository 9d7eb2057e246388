package plan

import (
	"math"
	"slices"

	"github.com/trainyard/trainyard/jobspec"
)

// wholeDevice is a GPU that nobody uses, in thousandths.
const wholeDevice = int32(jobspec.One)

// room is what is free on one node. An amount is below zero where a node has
// shrunk under its jobs.
type room struct {
	cpus   jobspec.Decimal
	memory jobspec.Size
	// devices holds each GPU's free thousandths.
	devices []int32
	// whole counts the unused devices, and gpus sums what is free on all.
	whole int
	gpus  jobspec.Decimal
}

// spot is a placement on a node that is known by its index.
type spot struct {
	node    int
	devices []int
	Resources
}

// rooms has a room for each of the pool's nodes.
type rooms []room

func (rs rooms) clone() rooms {
	total := 0
	for i := range rs {
		total += len(rs[i].devices)
	}
	copies, devices := slices.Clone(rs), make([]int32, 0, total)
	for i := range copies {
		from := len(devices)
		devices = append(devices, rs[i].devices...)
		copies[i].devices = devices[from:len(devices):len(devices)]
	}
	return copies
}

// adjust takes a spot's resources with sign -1, and gives them back with +1.
func (r *room) adjust(s spot, sign int) {
	r.cpus += s.CPUs * jobspec.Decimal(sign)
	r.memory += s.Memory * jobspec.Size(sign)
	each := int32(min(s.GPUs, jobspec.One)) * int32(sign)
	for _, device := range s.devices {
		if device < len(r.devices) {
			r.devices[device] += each
		}
	}
	r.recount()
}

func (r *room) recount() {
	r.whole, r.gpus = 0, 0
	for _, free := range r.devices {
		r.gpus += jobspec.Decimal(max(free, 0))
		if free == wholeDevice {
			r.whole++
		}
	}
}

// slots returns how many such instances fit.
func (r *room) slots(n *need) int {
	if !n.suits || r.gpus < n.least.GPUs || max(r.cpus, 0) < n.least.CPUs || max(r.memory, 0) < n.least.Memory {
		return 0
	}
	slots := math.MaxInt32
	switch gpus := n.least.GPUs; {
	case gpus >= jobspec.One:
		slots = r.whole / gpus.Ceil()
	case gpus > 0:
		slots = 0
		for _, free := range r.devices {
			slots += int(max(free, 0) / int32(gpus))
		}
	}
	if n.least.CPUs > 0 {
		slots = min(slots, int(r.cpus/n.least.CPUs))
	}
	if n.least.Memory > 0 {
		slots = min(slots, int(r.memory/n.least.Memory))
	}
	return slots
}

// tightest returns the devices for an instance that fits: the first unused
// ones, or for a fraction the fullest that has room.
func (r *room) tightest(gpus jobspec.Decimal) []int {
	if gpus == 0 {
		return nil
	}
	chosen := make([]int, 0, gpus.Ceil())
	for device, free := range r.devices {
		switch {
		case gpus >= jobspec.One && free == wholeDevice && len(chosen) < gpus.Ceil():
			chosen = append(chosen, device)
		case gpus < jobspec.One && free >= int32(gpus) && (len(chosen) == 0 || free < r.devices[chosen[0]]):
			chosen = append(chosen[:0], device)
		}
	}
	return chosen
}

// grow raises a spot that was taken at its least toward its full amounts. It
// leaves the node's other GPUs enough to start with.
func (r *room) grow(s *spot, n *need, h hardware) {
	var others Resources
	if r.gpus > 0 {
		others = h.share(r.gpus)
	}
	cpus := max(min(n.full.CPUs-s.CPUs, r.cpus-others.CPUs/2), 0)
	memory := max(min(n.full.Memory-s.Memory, r.memory-others.Memory/2), 0)
	s.CPUs, s.Memory = s.CPUs+cpus, s.Memory+memory
	r.cpus, r.memory = r.cpus-cpus, r.memory-memory
}
