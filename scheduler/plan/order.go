package plan

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

const (
	// AgeingStep of waiting is worth one level of priority.
	AgeingStep = time.Hour
	// Patience is how long a job waits before it may go ahead of everything.
	Patience = 24 * time.Hour
	// rescueGap keeps a day-old backlog from turning fair share into FIFO.
	rescueGap = time.Hour
)

// entry is a waiting job in a pass.
type entry struct {
	*Job
	facts *facts
	// rank is the submission's time, moved back by the priority.
	rank int64
	// owed says that the job is within its workspace's guarantee.
	owed bool
}

// line is one workspace's waiting jobs, in their order.
type line struct {
	entries []*entry
	quota   Quota
	recent  float64
	// holding counts the jobs that are already in the queue as running.
	holding Resources
	// excess is the use beyond the guarantee: the mean of the recent and the present.
	excess float64
}

func (l *line) weigh() {
	gpus := func(d jobspec.Decimal) float64 { return float64(d) / float64(jobspec.One) }
	l.excess = (l.recent+gpus(l.holding.GPUs))/2 - gpus(l.quota.Guaranteed.GPUs)
	l.entries[0].owed = l.quota.owed(l.holding.Plus(l.entries[0].facts.most))
}

func rankOf(job *Job) int64 {
	return job.Submitted.Add(-time.Duration(job.Priority) * AgeingStep).UnixMicro()
}

func byRank(a, b *entry) int {
	if a.rank != b.rank {
		return cmp.Compare(a.rank, b.rank)
	}
	return cmp.Compare(a.ID, b.ID)
}

func byAge(a, b *entry) int { return cmp.Or(a.Submitted.Compare(b.Submitted), cmp.Compare(a.ID, b.ID)) }

type lines []*line

func (h lines) Len() int      { return len(h) }
func (h lines) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *lines) Push(any)     {} // the heap only shrinks
func (h *lines) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (h lines) Less(i, j int) bool {
	a, b := h[i], h[j]
	switch {
	case a.entries[0].owed != b.entries[0].owed:
		return a.entries[0].owed
	case a.excess != b.excess:
		return a.excess < b.excess
	default:
		return byRank(a.entries[0], b.entries[0]) < 0
	}
}

// order returns the queue. Workspaces that are owed their guarantee go first,
// then those that have used least; inside one, priority and age decide.
func (p *pass) order(entries []*entry, pastUse map[int64]Usage) []*entry {
	queue := p.fairOrder(entries, pastUse)
	if p.Policy.FIFO {
		slices.SortFunc(queue, byAge)
	} else {
		p.keepFirmReservation(queue)
		moveToFront(queue, p.rescue(queue))
	}
	// A victim returns to its old place, and must not take back what it gave up.
	for _, id := range slices.Backward(p.before.Preempting) {
		moveToFront(queue, id)
	}
	return queue
}

func (p *pass) fairOrder(entries []*entry, pastUse map[int64]Usage) []*entry {
	var all lines
	byWorkspace := map[int64]*line{}
	for _, e := range entries {
		e.rank = rankOf(e.Job)
		l := byWorkspace[e.Workspace]
		if l == nil {
			l = &line{quota: p.Quotas[e.Workspace], holding: p.now.ledger.workspaces[e.Workspace]}
			byWorkspace[e.Workspace], all = l, append(all, l)
		}
		l.entries = append(l.entries, e)
	}
	var recent map[int64]float64
	if len(all) > 1 {
		recent = p.recentUse(pastUse)
	}
	for workspace, l := range byWorkspace {
		l.recent = recent[workspace]
		slices.SortFunc(l.entries, byRank)
		l.weigh()
	}
	heap.Init(&all)
	queue := make([]*entry, 0, len(entries))
	queuedOf := map[int64]int{}
	for len(all) > 0 {
		l := all[0]
		next := l.entries[0]
		queue, l.entries = append(queue, next), l.entries[1:]
		if len(l.entries) == 0 {
			heap.Pop(&all)
			continue
		}
		capped := false
		if next.ArrayCap > 0 {
			queuedOf[next.Array]++
			capped = p.now.ledger.arrays[next.Array]+queuedOf[next.Array] > next.ArrayCap
		}
		// A job beyond its array's cap, or too large for the guarantee, does not use
		// that up for those behind it.
		if !capped && (next.owed || !l.quota.owed(l.holding.Plus(l.entries[0].facts.most))) {
			l.holding = l.holding.Plus(next.facts.most)
		}
		l.weigh()
		heap.Fix(&all, 0)
	}
	return queue
}

// keepFirmReservation lets only a higher priority or a guarantee go ahead of a
// job for which GPUs have already stood idle.
func (p *pass) keepFirmReservation(queue []*entry) {
	reservation := p.before.Reservation
	if reservation == nil || !reservation.Firm {
		return
	}
	at := indexOfJob(queue, reservation.JobID)
	if at < 0 {
		return
	}
	held := queue[at]
	var ahead, behind []*entry
	for _, e := range queue[:at] {
		if e.Priority > held.Priority || e.owed && !held.owed {
			ahead = append(ahead, e)
		} else {
			behind = append(behind, e)
		}
	}
	copy(queue, slices.Concat(ahead, []*entry{held}, behind))
}

// rescue returns the job, if any, that has waited so long that it goes first
// until it starts. It is what makes sure that no job starves.
func (p *pass) rescue(queue []*entry) int64 {
	carry := &p.plan.Carry
	carry.RescueEnded = p.before.RescueEnded
	switch {
	case p.before.Rescued != 0 && indexOfJob(queue, p.before.Rescued) >= 0:
		carry.Rescued = p.before.Rescued
	case p.before.Rescued != 0:
		carry.RescueEnded = p.at
	case len(queue) > 0 && !p.at.Before(carry.RescueEnded.Add(rescueGap)):
		if oldest := slices.MinFunc(queue, byAge); p.at.Sub(oldest.Submitted) >= Patience {
			carry.Rescued = oldest.ID
		}
	}
	return carry.Rescued
}

func indexOfJob(queue []*entry, id int64) int {
	return slices.IndexFunc(queue, func(e *entry) bool { return e.ID == id })
}

func moveToFront(queue []*entry, id int64) {
	if at := indexOfJob(queue, id); at > 0 {
		moved := queue[at]
		copy(queue[1:], queue[:at])
		queue[0] = moved
	}
}
