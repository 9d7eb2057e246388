package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// What an instance without GPUs gets when it names no amount: so little that
// eight fit a laptop.
var small = Resources{CPUs: jobspec.One / 10, Memory: 256 * jobspec.MiB}

// smallPerNode is how many such instances still fit a node whose GPUs are all
// held with their default shares.
const smallPerNode = 8

// hardware is what identical nodes have in common.
type hardware struct {
	cpus    jobspec.Decimal
	memory  jobspec.Size
	gpus    int
	gpuType string
}

// need is a shape on one kind of hardware.
type need struct {
	// least is enough to start, and full is what the instance gets if it is free.
	// They differ only in amounts that were left to the node, so that a little CPU
	// work does not leave a GPU idle.
	least, full Resources
	suits       bool
}

// share returns the CPUs and memory that go with some of a node's GPUs.
func (h hardware) share(gpus jobspec.Decimal) Resources {
	if gpus == 0 || h.gpus == 0 {
		return small
	}
	spare := small.times(smallPerNode)
	cpus, memory := max(h.cpus-spare.CPUs, h.cpus/2), max(h.memory-spare.Memory, h.memory/2)
	all := jobspec.Decimal(h.gpus) * jobspec.One
	return Resources{CPUs: cpus * gpus / all, Memory: memory / jobspec.Size(all) * jobspec.Size(gpus)}
}

func (h hardware) needOf(shape Shape) need {
	var share Resources
	if !shape.Exact {
		share = h.share(shape.GPUs)
	}
	n := need{
		full:  Resources{shape.GPUs, cmp.Or(shape.CPUs, share.CPUs), cmp.Or(shape.Memory, share.Memory)},
		suits: shape.GPUs == 0 || shape.GPUs.Ceil() <= h.gpus && hasType(h.gpuType, shape.GPUTypes),
	}
	n.least = n.full
	if shape.GPUs > 0 {
		n.least.CPUs, n.least.Memory = cmp.Or(shape.CPUs, share.CPUs/2), cmp.Or(shape.Memory, share.Memory/2)
	}
	return n
}

// hasType reports whether a GPU is of one of the wanted types, which have | between them.
func hasType(name, wanted string) bool {
	return wanted == "" || slices.ContainsFunc(strings.Split(wanted, "|"), func(one string) bool { return jobspec.HasGPUType(name, one) })
}
