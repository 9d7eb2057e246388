package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// Request is the allocation that an attempt needs.
type Request struct {
	Name, Dir string
	Spec      *jobspec.Spec
	// Script is set if the job is a batch script for this kind of cluster.
	Script *jobspec.Batch
	// Launches says that the first instance starts the others' tasks, through the cluster's own launcher.
	Launches bool
	// Minutes is the run limit, or 0 for the cluster's.
	Minutes int
	// Groups has the first instance first. There are several if roles differ in their GPUs.
	Groups []Group
}

// Group is a number of nodes that are asked for together.
type Group struct {
	Nodes [][]Member
	// Queue is a script's own, if the pool lets it choose and the cluster has it.
	Queue string
	// CPUsPerTask and Given are a script's.
	CPUsPerTask int
	Given       map[string]string
	// GPUType is set if one type alone will do.
	GPUType string
	// Candidates are the queue's nodes that suit the job, and Excluded names those that do not.
	Candidates []Node
	Excluded   []string
}

// Member is one instance. Its memory is 0 if the cluster is to choose.
type Member struct {
	keeper.Seat
	Tasks int
	role  jobspec.Role
}

// Size is an amount of a node.
type Size struct {
	GPUs, CPUs, Tasks int
	Memory            jobspec.Size
}

// MiB rounds the memory up.
func (s Size) MiB() int64 { return int64((s.Memory + jobspec.MiB - 1) / jobspec.MiB) }

// Fits reports whether an empty node would have room.
func (s Size) Fits(node Node) bool {
	return len(node.GPUs) >= s.GPUs && node.CPUs.Ceil() >= s.CPUs && node.Memory >= s.Memory
}

func sizeOf(members []Member) (size Size) {
	var cpus jobspec.Decimal
	for _, member := range members {
		size.GPUs, size.Tasks, size.Memory, cpus = size.GPUs+member.GPUs, size.Tasks+member.Tasks, size.Memory+member.Memory, cpus+member.CPUs
	}
	size.CPUs = max(1, cpus.Ceil())
	return size
}

// PerNode returns the most that any of the group's nodes needs.
func (g Group) PerNode() (most Size) {
	for _, members := range g.Nodes {
		size := sizeOf(members)
		most = Size{max(most.GPUs, size.GPUs), max(most.CPUs, size.CPUs), max(most.Tasks, size.Tasks), max(most.Memory, size.Memory)}
	}
	return most
}

// Total returns what all of the group needs.
func (g Group) Total() Size { return sizeOf(slices.Concat(g.Nodes...)) }

// Seats returns the group's part of a keeper.Plan.
func (g Group) Seats() [][]keeper.Seat {
	seats := make([][]keeper.Seat, len(g.Nodes))
	for i, members := range g.Nodes {
		for _, member := range members {
			seats[i] = append(seats[i], member.Seat)
		}
	}
	return seats
}

func gpusOf(instance engine.Instance) int { return max(instance.GPUs.Ceil(), len(instance.Devices)) }

func (e *Engine) request(attempt engine.Attempt, nodes []Node) (Request, error) {
	spec := cmp.Or(attempt.Job.Spec, &jobspec.Spec{})
	limit := time.Duration(cmp.Or(spec.MaxDuration, e.settings.TimeLimit))
	r := Request{Spec: spec, Minutes: int((limit + time.Minute - 1) / time.Minute)}
	if spec.Batch != nil && spec.Batch.Dialect == e.manager.Dialect() {
		r.Script = spec.Batch
	}
	r.Launches = r.Script != nil || spec.Batch == nil && spec.Framework == jobspec.MPI

	var keys []string
	members, described := map[string][]Member{}, spec.Instances()
	for i, instance := range attempt.Instances {
		member := Member{Seat: keeper.Seat{Instance: instance.Name, GPUs: gpusOf(instance), CPUs: instance.CPUs, Memory: instance.Memory}}
		if i < len(described) {
			member.role = *described[i].Role
		}
		if member.Tasks = member.role.Slots(); member.role.Memory == 0 && r.Script != nil {
			member.Memory = 0
		}
		var err error
		if member.Container, err = e.containerOf(instance); err != nil {
			return r, err
		}
		key := fmt.Sprint(member.GPUs, member.role.GPUTypes)
		if r.Script != nil {
			key = fmt.Sprint(componentOf(r.Script, member.role.Name).Roles)
		}
		if members[key] = append(members[key], member); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		group := r.group(members[key][0].role, nodes)
		if err := r.seat(&group, members[key]); err != nil {
			return r, err
		}
		r.Groups = append(r.Groups, group)
	}
	if r.Script == nil {
		r.foldInGPULess()
		r.raiseDefaultMemory()
	}
	return r, r.checkRoom()
}

// componentOf returns the part of a script that a role belongs to, which is all of most scripts.
func componentOf(script *jobspec.Batch, role string) jobspec.Component {
	for _, component := range script.Components {
		if slices.Contains(component.Roles, role) {
			return component
		}
	}
	return jobspec.Component{CPUsPerTask: script.CPUsPerTask, Given: script.Given, Queue: script.Queue}
}

// group returns a group without nodes, with all that a role may choose from.
func (r Request) group(role jobspec.Role, nodes []Node) (g Group) {
	var queues []string
	if r.Script != nil {
		component := componentOf(r.Script, role.Name)
		g.CPUsPerTask, g.Given = max(1, component.CPUsPerTask), component.Given
		// Any other name has only led the script to this pool.
		queues = slices.DeleteFunc(strings.Split(cmp.Or(component.Queue, r.Script.Queue), ","), func(queue string) bool {
			return !slices.ContainsFunc(nodes, func(node Node) bool { return slices.Contains(node.Queues, queue) })
		})
		g.Queue = strings.Join(queues, ",")
	}
	var types []string
	for _, node := range nodes {
		if len(queues) == 0 && !node.Default || len(queues) > 0 && !slices.ContainsFunc(queues, func(queue string) bool { return slices.Contains(node.Queues, queue) }) {
			continue
		}
		if !r.suits(node, role) {
			g.Excluded = append(g.Excluded, node.Name)
			continue
		}
		g.Candidates = append(g.Candidates, node)
		for _, gpu := range node.GPUs {
			if len(role.GPUTypes) > 0 && hasType(gpu, role) && !slices.Contains(types, gpu.Type) {
				types = append(types, gpu.Type)
			}
		}
	}
	if len(types) == 1 && PlainName(types[0]) {
		g.GPUType = types[0]
	}
	return g
}

func hasType(gpu engine.GPU, role jobspec.Role) bool {
	return slices.ContainsFunc(role.GPUTypes, func(wanted string) bool { return jobspec.HasGPUType(gpu.Type, wanted) })
}

func (r Request) suits(node Node, role jobspec.Role) bool {
	for label, value := range r.Spec.NodeLabels {
		if node.Labels[label] != value {
			return false
		}
	}
	if role.GPUs > 0 && len(role.GPUTypes) > 0 && !slices.ContainsFunc(node.GPUs, func(gpu engine.GPU) bool { return hasType(gpu, role) }) {
		return false
	}
	return !slices.Contains(r.Spec.ExcludeNodes, node.Name)
}
