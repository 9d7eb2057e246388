package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// Resources is an amount of what nodes offer.
type Resources struct {
	GPUs   jobspec.Decimal
	CPUs   jobspec.Decimal
	Memory jobspec.Size
}

// Plus returns the sum.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.GPUs + other.GPUs, r.CPUs + other.CPUs, r.Memory + other.Memory}
}

func (r Resources) times(n int) Resources {
	return Resources{r.GPUs * jobspec.Decimal(n), r.CPUs * jobspec.Decimal(n), r.Memory * jobspec.Size(n)}
}

func (r Resources) minus(other Resources) Resources { return r.Plus(other.times(-1)) }

func (r Resources) atLeast(other Resources) Resources {
	return Resources{max(r.GPUs, other.GPUs), max(r.CPUs, other.CPUs), max(r.Memory, other.Memory)}
}

// Shape is what one instance asks for. CPUs and Memory of 0 leave the amount to the node.
type Shape struct {
	Resources
	// GPUTypes are those that will do, joined by "|"; empty is any.
	GPUTypes string
	// Exact makes an amount of 0 mean none.
	Exact bool
	// Exclusive asks for a node to itself.
	Exclusive bool
}

// typeChoices counts the GPU types that will do.
func (s Shape) typeChoices() int {
	if s.GPUs == 0 || s.GPUTypes == "" {
		return math.MaxInt
	}
	return strings.Count(s.GPUTypes, "|") + 1
}

// Group is identical instances.
type Group struct {
	Shape
	Count int
}

// Demand is what a whole gang asks for. It must not change once it is made.
type Demand struct {
	groups []Group
	// hardestFirst orders the groups for placing: those that name a GPU type have the
	// fewest nodes to choose from, and small instances fill the gaps.
	hardestFirst []int
	labels       map[string]string
	excluded     []string
	gpus         jobspec.Decimal
	instances    int
	// key is the same for demands that are alike, which then share their answers.
	key string
}

// NewDemand returns the demand of a gang whose nodes must have all the labels
// and none of the excluded names.
func NewDemand(groups []Group, labels map[string]string, excluded []string) *Demand {
	d := &Demand{groups: groups, labels: labels, excluded: slices.Sorted(slices.Values(excluded))}
	var key strings.Builder
	for i, group := range groups {
		d.hardestFirst = append(d.hardestFirst, i)
		d.gpus += group.GPUs * jobspec.Decimal(group.Count)
		d.instances += group.Count
		fmt.Fprintf(&key, "%d %d %d %d %q %t %t;", group.Count, group.GPUs, group.CPUs, group.Memory, group.GPUTypes, group.Exact, group.Exclusive)
	}
	if d.picky() {
		fmt.Fprintf(&key, "%q %q", labels, d.excluded)
	}
	d.key = key.String()
	slices.SortStableFunc(d.hardestFirst, func(i, j int) int {
		a, b := groups[i], groups[j]
		return cmp.Or(cmp.Compare(a.typeChoices(), b.typeChoices()), cmp.Compare(b.GPUs, a.GPUs),
			cmp.Compare(b.GPUTypes, a.GPUTypes), cmp.Compare(b.CPUs, a.CPUs), cmp.Compare(b.Memory, a.Memory))
	})
	return d
}

// Groups returns the gang's groups.
func (d *Demand) Groups() []Group { return d.groups }

// GPUs returns the whole gang's GPUs.
func (d *Demand) GPUs() jobspec.Decimal { return d.gpus }

// picky reports whether the demand tells apart nodes that have the same hardware.
func (d *Demand) picky() bool { return len(d.labels) > 0 || len(d.excluded) > 0 }

func (d *Demand) allows(node *Node) bool {
	if !d.picky() {
		return true
	}
	_, excluded := slices.BinarySearch(d.excluded, node.Name)
	return !excluded && d.labelsMatch(node)
}

func (d *Demand) labelsMatch(node *Node) bool {
	for label, value := range d.labels {
		if found, ok := node.Labels[label]; !ok || found != value {
			return false
		}
	}
	return true
}
