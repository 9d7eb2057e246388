package plan

import (
	"fmt"
	"time"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

// explainer remembers what a pass has worked out for one job, for others like it.
type explainer struct {
	fitsIn    map[placing]bool
	noRooms   map[*facts]Wait
	shortages map[shortage]Wait
}

// remembered returns the value under a key, and works it out the first time.
func remembered[K comparable, V any](memory *map[K]V, key K, work func() V) V {
	value, known := (*memory)[key]
	if !known {
		if *memory == nil {
			*memory = map[K]V{}
		}
		value = work()
		(*memory)[key] = value
	}
	return value
}

func (p *pass) wouldFitNow(try placing) bool {
	return !p.noRoom[try] && remembered(&p.fitsIn, try, func() bool {
		p.view(try.fenced)
		return p.packer.fits(try.facts)
	})
}

// explainNoRoom says why a job that is within its quota does not fit.
func (p *pass) explainNoRoom(e *entry) Wait {
	if p.closedOut(e) {
		return p.explainWindow(e)
	}
	if p.fenced(e) && p.wouldFitNow(placing{e.facts, false}) {
		reservation := p.plan.Carry.Reservation
		return Wait{Reason: ReasonPriority, Message: fmt.Sprintf("needs %s; there is room, but it is reserved on %s for a job ahead of this one%s",
			amountOf(e.facts.most), prose.Count(len(reservation.Nodes), "node"), p.hint(e, reservation.Start))}
	}
	return remembered(&p.noRooms, e.facts, func() Wait {
		p.view(false)
		return p.describeLack(e.facts)
	})
}

func (p *pass) describeLack(f *facts) Wait {
	index := p.packer.shortGroup(f)
	if index < 0 {
		return Wait{Reason: ReasonCapacity, Message: fmt.Sprintf(
			"needs %s for %s; each role would fit now, but not all of them together", amountOf(f.most), prose.Count(f.instances, "instance"))}
	}
	group := f.groups[index]
	var slots, gpuSlots int
	var free, mostOnOne Resources
	p.packer.survey(f, index, func(c *class, n *need, nodes int) {
		slots += nodes * c.slots(n)
		usable := Resources{c.gpus, c.cpus, c.memory}.atLeast(Resources{})
		if group.GPUs >= jobspec.One {
			usable.GPUs = jobspec.Decimal(c.whole) * jobspec.One
		}
		free, mostOnOne = free.Plus(usable.times(nodes)), mostOnOne.atLeast(usable)
		if group.GPUs > 0 {
			gpuSlots += nodes * c.slots(&need{least: Resources{GPUs: group.GPUs}, suits: true})
		}
	})

	needs, wanted := "needs "+wordsForGroup(group), group.times(group.Count)
	room := fmt.Sprintf("the most on one node is %s", mostOnOne.GPUs)
	if group.Count > 1 {
		room = fmt.Sprintf("that is room for %d of the %d", slots, group.Count)
	} else if group.GPUs < jobspec.One {
		room = "no one GPU has that much"
	}
	switch {
	case group.GPUs == 0:
		return Wait{Reason: ReasonCapacity, Message: fmt.Sprintf("%s; there is room for %d, and the most free on one node is %s and %s",
			needs, slots, prose.Count(mostOnOne.CPUs, "CPU"), dimensions[2].words(int64(mostOnOne.Memory)))}
	case gpuSlots >= group.Count:
		return Wait{Reason: ReasonCapacity, Message: fmt.Sprintf("%s; %s free, but their nodes have at most %s and %s left",
			needs, isOrAre(free.GPUs), prose.Count(mostOnOne.CPUs, "CPU"), dimensions[2].words(int64(mostOnOne.Memory)))}
	case free.GPUs >= wanted.GPUs:
		return Wait{Reason: ReasonFragmentation, Message: fmt.Sprintf("%s; %s free, but spread out: %s", needs, isOrAre(free.GPUs), room)}
	case group.Count > 1:
		return Wait{Reason: ReasonCapacity, Message: fmt.Sprintf("%s, %s in all; %s free", needs, wanted.GPUs, isOrAre(free.GPUs))}
	default:
		return Wait{Reason: ReasonCapacity, Message: fmt.Sprintf("%s; %s free", needs, isOrAre(free.GPUs))}
	}
}

// explainShortage says which limit stops a job.
func (p *pass) explainShortage(e *entry, short *shortage) Wait {
	wait := remembered(&p.shortages, *short, short.describe)
	if short.promise != nil {
		wait.Message += p.hint(e, short.promise.start)
	} else if short.scope == lendingScope {
		wait.Message += p.hint(e, time.Time{})
	}
	return wait
}

func (s *shortage) describe() Wait {
	words := dimensions[s.dimension].words
	wait := Wait{Reason: ReasonQuota}
	switch s.scope {
	case arrayScope:
		return Wait{Reason: ReasonArray, Message: fmt.Sprintf("needs another job of its array to end, since the array runs at most %s at once", prose.Count(int(s.limit), "job"))}
	case userScope:
		wait.Message = fmt.Sprintf("needs %s; its owner holds %s and may hold %s", words(s.needed), words(s.used), words(s.limit))
	case workspaceScope:
		wait.Message = fmt.Sprintf("needs %s; the workspace holds %s and may hold %s", words(s.needed), words(s.used), words(s.limit))
	default:
		wait.Message = fmt.Sprintf("needs %s beyond the workspace's guarantee; the pool has %s that nobody holds or is guaranteed",
			words(s.needed), words(max(s.limit-s.used, 0)))
	}
	if s.promise != nil {
		wait.Message += ", and what is left is kept for a job ahead of this one"
	}
	return wait
}

// hint says whether accepting preemption, or a run limit that ends by gap,
// would start a job now.
func (p *pass) hint(e *entry, gap time.Time) string {
	if p.Policy.FIFO {
		return ""
	}
	startsAs := func(job Job) bool {
		changed := &entry{Job: &job, facts: e.facts}
		made := p.promises
		made.until = p.endOf(changed)
		return p.shortage(&p.now.ledger, &job, e.facts.most, &made) == nil && p.wouldFitNow(placing{e.facts, p.fenced(changed)})
	}
	lenient, brief := *e.Job, *e.Job
	lenient.Preemptible = true
	limit := roundedDown(gap.Sub(p.at) - e.Grace)
	brief.Limit = time.Duration(limit) + e.Grace

	switch byPreemption, byLimit := startsAs(lenient), !gap.IsZero() && limit > 0 && startsAs(brief); {
	case byPreemption && byLimit:
		return fmt.Sprintf("; it would start now with preemptible: true, or with a max_duration of up to %s", limit)
	case byPreemption:
		return "; it would start now with preemptible: true"
	case byLimit:
		return fmt.Sprintf("; it would start now with a max_duration of up to %s", limit)
	default:
		return ""
	}
}
