package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// maxHabits bounds the cost of judging a node. Rarer shapes weigh next to nothing.
const maxHabits = 128

// Habit is a shape, and how many instances have asked for it.
type Habit struct {
	Shape
	Count int
}

// Tally counts the shapes that jobs have asked for.
type Tally map[Shape]int

// Add counts a job's instances.
func (t Tally) Add(demand *Demand) {
	for _, group := range demand.groups {
		if group.GPUs > 0 {
			group.Exclusive = false // its amounts say all that matters to packing
			t[group.Shape] += group.Count
		}
	}
}

// Mix returns the commonest shapes, the most common first.
func (t Tally) Mix() []Habit {
	mix := make([]Habit, 0, len(t))
	for shape, count := range t {
		mix = append(mix, Habit{shape, count})
	}
	slices.SortFunc(mix, func(a, b Habit) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.GPUs, b.GPUs), cmp.Compare(a.CPUs, b.CPUs),
			cmp.Compare(a.Memory, b.Memory), cmp.Compare(a.GPUTypes, b.GPUTypes), strings.Compare(strconv.FormatBool(a.Exact), strconv.FormatBool(b.Exact)))
	})
	return mix[:min(len(mix), maxHabits)]
}

// weightedNeed is a habit on one kind of hardware.
type weightedNeed struct {
	need
	weight int64
}

// SetMix tells the pool what future jobs are likely to ask for.
func (p *Pool) SetMix(mix []Habit) {
	p.packer = newPacker(p)
	for kind := range p.hardware {
		for _, habit := range mix {
			if n := p.needsOf(habit.Shape)[kind]; n.suits {
				p.packer.habits[kind] = append(p.packer.habits[kind], weightedNeed{n, int64(habit.Count)})
			}
		}
	}
}

// worth is how much of a room's GPUs the usual jobs could use, summed over the
// mix. An instance goes where it lowers this least, which follows Weng et al.,
// "Beware of Fragmentation" (USENIX ATC 2023). Their measure is the GPUs that one
// more such instance could reach. We add those that a run of them could fill,
// which also sees the GPUs that a lack of CPUs or memory is about to strand.
func worth(r *room, habits []weightedNeed) (total int64) {
	if r.gpus == 0 {
		return 0
	}
	for i := range habits {
		habit := &habits[i]
		slots := r.slots(&habit.need)
		if slots == 0 {
			continue
		}
		reach := jobspec.Decimal(r.whole) * jobspec.One
		if gpus := habit.least.GPUs; gpus < jobspec.One {
			reach = 0
			for _, free := range r.devices {
				if free >= int32(gpus) {
					reach += jobspec.Decimal(free)
				}
			}
		}
		total += habit.weight * int64(reach+jobspec.Decimal(slots)*habit.least.GPUs)
	}
	return total
}
