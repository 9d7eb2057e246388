package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/internal/prose"
)

// Obstacle is a limit that keeps a job from starting even on the empty pool.
type Obstacle struct {
	// Message continues a sentence that starts with the job.
	Message string
	// Key is the key of a spec that is at fault.
	Key string
	// Group is the index of the group that has the key, or WholeJob.
	Group int
}

// WholeJob is the Group of an obstacle that belongs to no one group.
const WholeJob = -1

func obstacle(group int, key, format string, args ...any) *Obstacle {
	return &Obstacle{Message: fmt.Sprintf(format, args...), Key: key, Group: group}
}

// Impossible returns what keeps a job from ever starting, or nil.
func (p *Pool) Impossible(job Job) *Obstacle { return p.impossible(&job, p.factsOf(job.Demand)) }

func (p *Pool) impossible(job *Job, f *facts) *Obstacle {
	if f.tooBig != nil {
		return f.tooBig
	}
	if limit := p.Quotas[job.Workspace].MaxJobGPUs; limit != nil && f.most.GPUs > *limit {
		return obstacle(f.heaviest(dimensions[0]), "gpus", "needs %s, and the workspace's quota allows one job %s", prose.Count(f.most.GPUs, "GPU"), *limit)
	}
	short := p.shortage(&p.unused, job, f.most, nil)
	if short == nil {
		return nil
	}
	d := dimensions[short.dimension]
	group, needed := f.heaviest(d), d.words(short.needed)
	switch short.scope {
	case userScope:
		return obstacle(group, d.key, "needs %s, and the workspace's quota allows one user %s", needed, d.words(short.limit))
	case workspaceScope:
		return obstacle(group, d.key, "needs %s, and the workspace's quota allows at most %s", needed, d.words(short.limit))
	default:
		return obstacle(group, d.key, "needs %s beyond the workspace's guarantee, and the pool has %s that nobody is guaranteed; "+
			"with preemptible: true it may borrow more", needed, d.words(max(short.limit-short.used, 0)))
	}
}

// heaviest returns the group that asks for the most of a resource, or else the largest.
func (d *Demand) heaviest(of dimension) int {
	amount := func(group int) int64 { return of.of(d.groups[group].times(d.groups[group].Count)) }
	return slices.MaxFunc(d.hardestFirst, func(a, b int) int { return cmp.Compare(amount(a), amount(b)) })
}

func (p *Pool) whyTooBig(f *facts) *Obstacle {
	nodes, where := p.everyNode, "the pool"
	if f.picky() {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return !f.allows(&p.Nodes[node]) })
		where = "the part of the pool that it allows"
	}
	switch {
	case len(p.Nodes) == 0:
		return obstacle(WholeJob, "pool", "needs a node, and the pool has none")
	case len(nodes) == 0 && slices.ContainsFunc(p.Nodes, func(node Node) bool { return f.labelsMatch(&node) }):
		return obstacle(WholeJob, "exclude_nodes", "excludes every node that it could use")
	case len(nodes) == 0:
		return obstacle(WholeJob, "node_labels", "needs labels that no node of the pool has")
	case p.wouldFit(p.empty, f, nodes):
		return nil
	}
	for _, index := range f.hardestFirst {
		slots := 0
		for _, node := range nodes {
			slots += p.empty[node].slots(&f.needs[index][p.kindOf[node]])
		}
		if group := f.groups[index]; slots == 0 {
			return p.whyNoNodeHolds(index, group.Shape, nodes, where)
		} else if slots < group.Count {
			return obstacle(index, "replicas", "needs %s, and %s holds at most %d of them", wordsForGroup(group), where, slots)
		}
	}
	return obstacle(WholeJob, "roles", "needs more, with all its roles together, than %s holds on its %s", where, prose.Count(len(nodes), "node"))
}

func (p *Pool) whyNoNodeHolds(group int, shape Shape, nodes []int, where string) *Obstacle {
	var suitable []Resources
	var types []string
	for _, node := range nodes {
		h := p.hardware[p.kindOf[node]]
		if name := cmp.Or(h.gpuType, "no named type"); h.gpus > 0 && !slices.Contains(types, name) {
			types = append(types, name)
		}
		if shape.GPUs == 0 || h.gpus > 0 && hasType(h.gpuType, shape.GPUTypes) {
			suitable = append(suitable, wholeOf(&p.empty[node]))
		}
	}
	needs := "needs " + wordsFor(shape) + " for one instance"
	switch {
	case len(suitable) == 0 && len(types) == 0:
		return obstacle(group, "gpus", "%s, and %s has no GPUs", needs, where)
	case len(suitable) == 0:
		slices.Sort(types)
		return obstacle(group, "gpu_types", "%s, and %s has only %s", needs, where, strings.Join(types, ", "))
	}
	// Each resource in turn rules nodes out, and the one that leaves none is at fault.
	for _, d := range dimensions {
		largest := "the largest node"
		if len(suitable) < len(p.Nodes) {
			largest += " that would otherwise do"
		}
		most := d.of(slices.MaxFunc(suitable, func(a, b Resources) int { return cmp.Compare(d.of(a), d.of(b)) }))
		if d.of(shape.Resources) > most {
			return obstacle(group, d.key, "%s, and %s has %s", needs, largest, d.words(most))
		}
		suitable = slices.DeleteFunc(suitable, func(has Resources) bool { return d.of(has) < d.of(shape.Resources) })
	}
	return obstacle(WholeJob, "roles", "%s, and no node has the least that an instance takes", needs)
}

// hopeless says why a job would not start today even if every job ended, if it would not.
func (p *Pool) hopeless(job *Job, f *facts) (Wait, bool) {
	wait := Wait{JobID: job.ID}
	if why := p.impossible(job, f); why != nil {
		wait.Reason, wait.Message = ReasonImpossible, "cannot start as the pool is now: it "+why.Message
	} else if f.outOfReach != "" {
		wait.Reason, wait.Message = ReasonCapacity, f.outOfReach
	} else if short := p.shortageWhenIdle(job, f); short != nil {
		words := dimensions[short.dimension].words
		wait.Reason, wait.Message = ReasonQuota, fmt.Sprintf("needs %s beyond the workspace's guarantee, and the pool has %s that nobody is guaranteed while %s; "+
			"with preemptible: true it may borrow more", words(short.needed), words(max(short.limit-short.used, 0)), p.losses())
	}
	return wait, wait.Reason != ""
}

// shortageWhenIdle returns the limit that stops a possible job for what the pool has lost.
func (p *Pool) shortageWhenIdle(job *Job, f *facts) *shortage {
	if p.now.ledger.capacity == p.unused.capacity {
		return nil
	}
	idle := p.unused
	idle.capacity = p.now.ledger.capacity
	return p.shortage(&idle, job, f.most, nil)
}

func (p *Pool) whyOutOfReach(f *facts) string {
	if len(p.available) == len(p.Nodes) && p.foreign == 0 && !p.crowded || p.wouldFit(p.idle, f, p.usableNodes(f)) {
		return ""
	}
	return fmt.Sprintf("needs %s, which cannot be had while %s", wordsForGroup(f.groups[f.heaviest(dimensions[0])]), p.losses())
}

// losses says what the pool has and cannot give out today.
func (p *Pool) losses() string {
	var causes []string
	if unavailable := len(p.Nodes) - len(p.available); unavailable > 0 {
		causes = append(causes, fmt.Sprintf("%d of the pool's %s cannot take work", unavailable, prose.Count(len(p.Nodes), "node")))
	}
	if p.foreign > 0 {
		causes = append(causes, fmt.Sprintf("processes outside Trainyard use %s", prose.Count(p.foreign, "GPU")))
	} else if p.crowded {
		causes = append(causes, "processes outside Trainyard use CPUs and memory of its nodes")
	}
	return strings.Join(causes, " and ")
}
