package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// Impossible names the limit that keeps a job from starting even on the empty
// pool, in words that follow "the job". It returns "" if there is none.
func (p *Pool) Impossible(job Job) string { return p.impossible(&job, p.factsOf(job.Demand)) }

func (p *Pool) impossible(job *Job, f *facts) string {
	if f.tooBig != "" {
		return f.tooBig
	}
	if limit := p.Quotas[job.Workspace].MaxJobGPUs; limit != nil && f.gpus > *limit {
		return fmt.Sprintf("needs %s, and the workspace's quota allows one job %s", counted(f.gpus, "GPU"), *limit)
	}
	short := p.shortage(&p.unused, job, f.most, nil)
	if short == nil {
		return ""
	}
	words := dimensions[short.dimension].words
	switch short.scope {
	case userScope:
		return fmt.Sprintf("needs %s, and the workspace's quota allows one user %s", words(short.needed), words(short.limit))
	case workspaceScope:
		return fmt.Sprintf("needs %s, and the workspace's quota allows at most %s", words(short.needed), words(short.limit))
	default:
		return fmt.Sprintf("needs %s beyond the workspace's guarantee, and all but %s are guaranteed to others; with preemptible: true it may borrow them",
			words(short.needed), words(max(short.limit-short.used, 0)))
	}
}

func (p *Pool) whyTooBig(f *facts) string {
	nodes := p.everyNode
	if f.picky() {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return !f.allows(&p.Nodes[node]) })
	}
	switch {
	case len(p.Nodes) == 0:
		return "needs a node, and the pool has none"
	case len(nodes) == 0:
		return fmt.Sprintf("rules out all %s of the pool by node_labels and exclude_nodes", countedWhole(len(p.Nodes), "node"))
	case p.wouldFit(p.empty, f, nodes):
		return ""
	}
	for _, index := range f.largestFirst {
		slots := 0
		for _, node := range nodes {
			slots += p.empty[node].slots(&f.needs[index][p.kindOf[node]])
		}
		if group := f.groups[index]; slots == 0 {
			return p.whyNoNodeHolds(group.Shape, nodes)
		} else if slots < group.Count {
			return fmt.Sprintf("needs %s, and the pool holds at most %d of them", wordsForGroup(group), slots)
		}
	}
	return fmt.Sprintf("needs more than the pool's %s hold, with all its roles together", countedWhole(len(nodes), "node"))
}

func (p *Pool) whyNoNodeHolds(shape Shape, nodes []int) string {
	var largest Resources
	var types []string
	suitable := false
	for _, node := range nodes {
		h := p.hardware[p.kindOf[node]]
		if h.gpus > 0 && !slices.Contains(types, h.gpuType) {
			types = append(types, h.gpuType)
		}
		if shape.GPUs == 0 || h.gpus > 0 && hasType(h.gpuType, shape.GPUTypes) {
			suitable, largest = true, largest.atLeast(Resources{jobspec.Decimal(h.gpus) * jobspec.One, h.cpus, h.memory})
		}
	}
	needs := "needs " + wordsFor(shape) + " for one instance"
	switch {
	case !suitable && len(types) == 0:
		return needs + ", and the pool has no GPUs"
	case !suitable:
		slices.Sort(types)
		return fmt.Sprintf("%s, and the pool's GPUs are %s", needs, strings.Join(types, ", "))
	}
	for _, d := range dimensions {
		if d.of(shape.Resources) > d.of(largest) {
			return fmt.Sprintf("%s, and the largest node has %s", needs, d.words(d.of(largest)))
		}
	}
	return needs + ", and no one node has all of that"
}

func (p *Pool) whyOutOfReach(f *facts) string {
	unavailable := len(p.Nodes) - len(p.available)
	if unavailable+p.foreign == 0 || p.wouldFit(p.idle, f, p.usableNodes(f)) {
		return ""
	}
	var causes []string
	if unavailable > 0 {
		causes = append(causes, fmt.Sprintf("%d of the pool's %s cannot take work", unavailable, countedWhole(len(p.Nodes), "node")))
	}
	if p.foreign > 0 {
		causes = append(causes, fmt.Sprintf("processes outside Trainyard use %s", countedWhole(p.foreign, "GPU")))
	}
	return fmt.Sprintf("needs %s, which cannot be had while %s", wordsForGroup(f.groups[f.largestFirst[0]]), strings.Join(causes, " and "))
}
