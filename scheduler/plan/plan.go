// Package plan decides which jobs start, and where. It is pure: a snapshot goes
// in and a plan comes out, with no database, clock or engine.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/jobspec"
)

// What an instance without GPUs gets when it asks for nothing: so little that
// eight fit a laptop.
const (
	smallCPUs   = jobspec.One / 10
	smallMemory = 256 * jobspec.MiB
)

// Snapshot is a pool at one moment.
type Snapshot struct {
	Nodes []Node
	// Held is what live attempts hold.
	Held    []Placement
	Waiting []Job
}

// Node is one machine.
type Node struct {
	Name   string
	CPUs   jobspec.Decimal
	Memory jobspec.Size
	GPUs   int
	// Foreign lists the devices that outside processes use.
	Foreign     []int
	Unavailable bool
}

// Job is a gang that waits.
type Job struct {
	ID       int64
	Priority int
	// Instances are in rank order.
	Instances []Resources
}

// Resources is what one instance asks for or holds.
type Resources struct {
	GPUs   jobspec.Decimal
	CPUs   jobspec.Decimal
	Memory jobspec.Size
}

// Placement is an instance on a node.
type Placement struct {
	Node    string
	Devices []int
	Resources
}

// Plan is what to do with each waiting job.
type Plan struct {
	Starts []Start
	Waits  []Wait
}

// Start places a whole gang, in the order of its instances.
type Start struct {
	JobID      int64
	Placements []Placement
}

// Wait says why a job does not start.
type Wait struct {
	JobID   int64
	Reason  string
	Message string
}

// Make starts every job that fits, by priority and then by age.
func Make(snapshot Snapshot) Plan {
	queue := slices.Clone(snapshot.Waiting)
	slices.SortFunc(queue, func(a, b Job) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID)) })
	nodes := roomOn(snapshot.Nodes, snapshot.Held)

	var plan Plan
	for _, job := range queue {
		if placements, after := place(nodes, job); placements != nil {
			nodes = after
			plan.Starts = append(plan.Starts, Start{JobID: job.ID, Placements: placements})
			continue
		}
		plan.Waits = append(plan.Waits, Wait{JobID: job.ID, Reason: "capacity", Message: "waits for other jobs to free what it needs"})
	}
	return plan
}

// Impossible says why a job would not fit even an empty pool, or returns "".
func Impossible(nodes []Node, job Job) string {
	empty := make([]Node, len(nodes))
	most := 0
	for i, node := range nodes {
		empty[i] = Node{Name: node.Name, CPUs: node.CPUs, Memory: node.Memory, GPUs: node.GPUs}
		most = max(most, node.GPUs)
	}
	if placements, _ := place(roomOn(empty, nil), job); placements != nil {
		return ""
	}
	return fmt.Sprintf("need more than the pool's %d nodes, of up to %d GPUs each, can hold", len(nodes), most)
}

// FreeGPUs returns each node's unused devices.
func FreeGPUs(nodes []Node, held []Placement) map[string]jobspec.Decimal {
	free := map[string]jobspec.Decimal{}
	for _, node := range roomOn(nodes, held) {
		free[node.Name] = jobspec.Decimal(len(node.devices)) * jobspec.One
	}
	return free
}

type room struct {
	Node
	cpus    jobspec.Decimal
	memory  jobspec.Size
	devices []int
}

func roomOn(nodes []Node, held []Placement) []room {
	var rooms []room
	for _, node := range nodes {
		r := room{Node: node, cpus: node.CPUs, memory: node.Memory}
		taken := slices.Clone(node.Foreign)
		for _, p := range held {
			if p.Node == node.Name {
				r.cpus, r.memory, taken = r.cpus-p.CPUs, r.memory-p.Memory, append(taken, p.Devices...)
			}
		}
		for device := range node.GPUs {
			if !slices.Contains(taken, device) {
				r.devices = append(r.devices, device)
			}
		}
		if !node.Unavailable {
			rooms = append(rooms, r)
		}
	}
	return rooms
}

// place puts each instance on the fullest node that has room for it.
func place(before []room, job Job) (placements []Placement, after []room) {
	after = slices.Clone(before)
	for _, want := range job.Instances {
		var best *room
		for i := range after {
			r, need := &after[i], after[i].withDefaults(want)
			fits := len(r.devices) >= want.GPUs.Ceil() && r.cpus >= need.CPUs && r.memory >= need.Memory
			if fits && (best == nil || len(r.devices) < len(best.devices)) {
				best = r
			}
		}
		if best == nil {
			return nil, nil
		}
		need, count := best.withDefaults(want), want.GPUs.Ceil()
		placements = append(placements, Placement{Node: best.Name, Devices: slices.Clone(best.devices[:count]), Resources: need})
		best.cpus, best.memory, best.devices = best.cpus-need.CPUs, best.memory-need.Memory, best.devices[count:]
	}
	return placements, after
}

func (n *Node) withDefaults(want Resources) Resources {
	cpus, memory := smallCPUs, smallMemory
	if count := want.GPUs.Ceil(); count > 0 && n.GPUs > 0 {
		cpus = max(n.CPUs-8*smallCPUs, 0) * jobspec.Decimal(count) / jobspec.Decimal(n.GPUs)
		memory = max(n.Memory-8*smallMemory, 0) * jobspec.Size(count) / jobspec.Size(n.GPUs)
	}
	return Resources{GPUs: want.GPUs, CPUs: cmp.Or(want.CPUs, cpus), Memory: cmp.Or(want.Memory, memory)}
}
