package plan

import (
	"slices"

	"github.com/trainyard/trainyard/jobspec"
)

// A pool whose cluster has a queue of its own, and chooses the nodes.

// handOver admits a job that is within its quota, whatever is free.
func (p *pass) handOver(e *entry) {
	p.survey()
	p.promises.until = p.endOf(e)
	if short := p.shortage(&p.now.ledger, e.Job, e.facts.most, &p.promises); short != nil {
		wait := remembered(&p.shortages, *short, short.describe)
		p.wait(e, wait.due(p.firstOpening(e, p.promiseQuota(e, short))))
		return
	}
	h := &holder{Running: Running{Job: *e.Job, Started: p.at}, total: e.facts.most}
	for i, group := range e.facts.groups {
		h.Placements = append(h.Placements, slices.Repeat([]Placement{{Resources: p.mostOf(group, e.facts.needs[i])}}, group.Count)...)
	}
	p.running[h.ID], p.started[h.ID] = h, true
	p.now.ledger.adjust(h, -1)
	p.soon.ledger.adjust(h, -1)
	p.plan.Starts = append(p.plan.Starts, Start{JobID: e.ID, Placements: h.Placements})
}

// mostOf bounds what one instance of a group holds, wherever it is placed.
func (p *Pool) mostOf(group Group, needs []need) Resources {
	most := group.Resources
	for _, n := range needs {
		if n.suits {
			most = most.atLeast(n.full)
		}
	}
	if group.Exclusive && p.Policy.ExclusiveGetsGPUs {
		most.GPUs = max(most.GPUs, p.fewestGPUs(needs))
	}
	return most
}

// fewestGPUs is what any node has that holds an instance. The cluster chooses among them, and a
// job for its nodes without GPUs must not be charged for the others'.
func (p *Pool) fewestGPUs(needs []need) jobspec.Decimal {
	var counts []int
	for kind, n := range needs {
		if h := p.hardware[kind]; n.suits && h.cpus >= n.least.CPUs && h.memory >= n.least.Memory {
			counts = append(counts, h.gpus)
		}
	}
	if len(counts) == 0 {
		return 0
	}
	return jobspec.Decimal(slices.Min(counts)) * jobspec.One
}
