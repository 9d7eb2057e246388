package batch

import (
	"slices"

	"github.com/trainyard/trainyard/jobspec"
)

// leastMemory is for an instance that names no amount. Clusters enforce what
// is asked for, and the little that such an instance is counted as would not start PyTorch.
const leastMemory = 2 * jobspec.GiB

// seat gives each instance a node of its own. If the cluster has too few, and
// the job is no script that counts on them, instances share nodes in equal numbers.
func (r Request) seat(g *Group, members []Member) error {
	for _, demand := range []struct{ available, even bool }{{true, true}, {false, true}, {false, false}} {
		for each := 1; each <= len(members) && (each == 1 || r.Script == nil); each++ {
			if demand.even && len(members)%each != 0 {
				continue
			}
			g.Nodes = slices.Collect(slices.Chunk(members, each))
			size, room := g.PerNode(), 0
			for _, node := range g.Candidates {
				// Whether one instance fits is for the cluster to say, in its own words.
				fits := size.Fits(node) || len(members) == 1
				if fits && (node.Unavailable == "" || !demand.available) {
					room++
				}
			}
			if room >= len(g.Nodes) {
				return nil
			}
		}
	}
	// A cluster would take such a job, and keep it waiting for ever.
	size := sizeOf(members[:1])
	return Refuse("%d instances of %d GPUs, %d CPUs and %s each do not fit the %d nodes that the job may use",
		len(members), size.GPUs, size.CPUs, size.Memory, len(g.Candidates))
}

// foldInGPULess puts instances without GPUs beside others, where they fit. That
// spares most jobs a second group, which LSF does not have and Slurm is slow to start.
func (r *Request) foldInGPULess() {
	without := slices.IndexFunc(r.Groups, func(g Group) bool { return g.PerNode().GPUs == 0 })
	with := slices.IndexFunc(r.Groups, func(g Group) bool { return g.PerNode().GPUs > 0 })
	if without < 0 || with < 0 {
		return
	}
	host := r.Groups[with]
	host.Nodes = slices.Clone(host.Nodes)
	for i, member := range slices.Concat(r.Groups[without].Nodes...) {
		at := i % len(host.Nodes)
		host.Nodes[at] = append(slices.Clone(host.Nodes[at]), member)
	}
	if host.hasRoom() {
		r.Groups[with] = host
		r.Groups = slices.Delete(r.Groups, without, without+1)
	}
}

func (g Group) hasRoom() bool {
	size := g.PerNode()
	return len(slices.DeleteFunc(slices.Clone(g.Candidates), func(node Node) bool { return !size.Fits(node) })) >= len(g.Nodes)
}

// raiseDefaultMemory gives leastMemory to those that name no amount, unless the group would then not fit.
func (r *Request) raiseDefaultMemory() {
	for i, raised := range r.Groups {
		raised.Nodes = nil
		for _, members := range r.Groups[i].Nodes {
			members = slices.Clone(members)
			for j := range members {
				if members[j].role.Memory == 0 {
					members[j].Memory = max(members[j].Memory, leastMemory)
				}
			}
			raised.Nodes = append(raised.Nodes, members)
		}
		if raised.hasRoom() {
			r.Groups[i] = raised
		}
	}
}

// checkRoom counts the nodes of several groups, since Slurm gives no two of them the same one.
func (r *Request) checkRoom() error {
	needed, usable := 0, map[string]bool{}
	for _, group := range r.Groups {
		needed += len(group.Nodes)
		for _, node := range group.Candidates {
			usable[node.Name] = true
		}
	}
	if needed > len(usable) {
		return Refuse("roles with different GPUs cannot share a node, so the job needs %d nodes, and may use only %d", needed, len(usable))
	}
	return nil
}
