// Package simulate runs the real planner over a trace of jobs, on a clock of its own.
package simulate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/trainyard/trainyard/scheduler/plan"
)

// Scenario is a pool and what is submitted to it.
type Scenario struct {
	Nodes []plan.Node
	Jobs  []Job
	// Quotas are by the name of a workspace.
	Quotas map[string]plan.Quota
	FIFO   bool
	// NoQueue drops a job that does not fit on arrival.
	NoQueue bool
}

// Start is a job's start. One that was preempted starts again, from its beginning.
type Start struct {
	Job        string
	At         time.Duration
	Placements []plan.Placement
}

// epoch is second 0. The planner takes the zero time for "unknown".
var epoch = time.Unix(0, 0).UTC()

// tracked is a job and what has become of it.
type tracked struct {
	*Job
	planned plan.Job
	// started and ends are those of the latest run.
	started, ends time.Duration
	running       bool
	runs          int
}

type simulation struct {
	Scenario
	pool *plan.Pool
	now  time.Duration
	// jobs are in the order of their arrival, and have their index plus 1 as id.
	jobs    []tracked
	arrived int
	waiting []plan.Job
	// running is in the order of the jobs' ends.
	running []*tracked
	// wakes are when a running job's protection from preemption ends.
	wakes []time.Duration

	carry   plan.Carry
	pastUse map[int64]plan.Usage
	tally   plan.Tally
	// learnedFrom is how many arrivals the pool's mix was learned from.
	learnedFrom int

	onStart func(Start) error
	meter   *meter
}

// Run plays a scenario to its end, and calls onStart for each start in order.
func Run(ctx context.Context, scenario Scenario, onStart func(Start) error) (Report, error) {
	s := newSimulation(scenario, onStart)
	for s.advance() {
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		for len(s.running) > 0 && s.running[0].ends <= s.now {
			s.end(s.running[0])
		}
		if err := s.admitArrivals(); err != nil {
			return Report{}, err
		}
		if err := s.schedule(); err != nil {
			return Report{}, err
		}
		s.meter.observe(s.now)
	}
	return s.meter.report(s.jobs), nil
}

func newSimulation(scenario Scenario, onStart func(Start) error) *simulation {
	s := &simulation{Scenario: scenario, onStart: onStart, pastUse: map[int64]plan.Usage{}, tally: plan.Tally{}, meter: newMeter(scenario.Nodes)}
	s.Jobs = slices.Clone(s.Jobs)
	slices.SortStableFunc(s.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })

	workspaces, quotas := map[string]int64{}, map[int64]plan.Quota{}
	idOf := func(name string) int64 {
		if workspaces[name] == 0 {
			workspaces[name] = int64(len(workspaces) + 1)
		}
		return workspaces[name]
	}
	for i := range s.Jobs {
		job := &s.Jobs[i]
		s.jobs = append(s.jobs, tracked{Job: job, planned: plan.Job{
			ID: int64(i + 1), Workspace: idOf(job.Workspace), Priority: job.Priority, Preemptible: job.Preemptible,
			Submitted: epoch.Add(job.Submit), Limit: job.MaxDuration, Demand: plan.NewDemand([]plan.Group{job.Group}, nil, nil),
		}})
	}
	for name, quota := range s.Quotas {
		quotas[idOf(name)] = quota
	}
	policy := plan.Policy{FIFO: s.FIFO, MinRunTime: plan.DefaultMinRunTime, DomainLabel: DomainLabel, SkipEstimates: true}
	s.pool = plan.NewPool(plan.Setup{Policy: policy, Nodes: s.Nodes, Quotas: quotas})
	return s
}

// advance moves the clock to the next thing that happens, if anything does.
func (s *simulation) advance() bool {
	var next []time.Duration
	if s.arrived < len(s.jobs) {
		next = append(next, s.jobs[s.arrived].Submit)
	}
	if len(s.running) > 0 {
		next = append(next, s.running[0].ends)
	}
	for len(s.wakes) > 0 && s.wakes[0] <= s.now {
		s.wakes = s.wakes[1:]
	}
	if len(s.wakes) > 0 && len(s.waiting) > 0 {
		next = append(next, s.wakes[0])
	}
	if len(next) > 0 {
		s.now = slices.Min(next)
	}
	return len(next) > 0
}

func (s *simulation) admitArrivals() error {
	for ; s.arrived < len(s.jobs) && s.jobs[s.arrived].Submit <= s.now; s.arrived++ {
		job := &s.jobs[s.arrived]
		s.learn(job)
		if why := s.pool.Impossible(job.planned); why != nil {
			s.meter.refuse(job.Name, why.Message)
		} else if !s.NoQueue {
			s.waiting = append(s.waiting, job.planned)
		} else if placements := s.pool.Offer(epoch.Add(s.now), job.planned); placements != nil {
			if err := s.start(job, placements); err != nil {
				return err
			}
		}
	}
	return nil
}

// learn gives the pool a new mix whenever the history has grown by a twentieth,
// since a new mix makes it judge every node again.
func (s *simulation) learn(job *tracked) {
	s.tally.Add(job.planned.Demand)
	if s.arrived >= s.learnedFrom+s.learnedFrom/20 {
		s.pool.SetMix(s.tally.Mix())
		s.learnedFrom = s.arrived
	}
}

// schedule plans until nobody more is preempted. Victims stop at once.
func (s *simulation) schedule() error {
	for again := true; again && len(s.waiting) > 0; {
		decided := s.pool.Plan(epoch.Add(s.now), s.waiting, s.pastUse, s.carry)
		s.carry, again = decided.Carry, len(decided.Preemptions) > 0
		for _, start := range decided.Starts {
			if err := s.start(&s.jobs[start.JobID-1], start.Placements); err != nil {
				return err
			}
		}
		s.waiting = slices.DeleteFunc(s.waiting, func(job plan.Job) bool { return s.jobs[job.ID-1].running })
		for _, preemption := range decided.Preemptions {
			victim := &s.jobs[preemption.JobID-1]
			s.end(victim)
			s.meter.preempted(victim, s.now)
			s.waiting = append(s.waiting, victim.planned)
		}
	}
	return nil
}

func (s *simulation) start(job *tracked, placements []plan.Placement) error {
	if job.runs == 0 {
		s.meter.waited(job, s.now)
	}
	job.runs++
	job.running, job.started, job.ends = true, s.now, s.now+min(job.Duration, cmp.Or(job.MaxDuration, job.Duration))
	at, _ := slices.BinarySearchFunc(s.running, job, byEnd)
	s.running = slices.Insert(s.running, at, job)
	if job.Preemptible {
		s.wakes = append(s.wakes, s.now+plan.DefaultMinRunTime)
	}
	s.meter.held += job.planned.Demand.GPUs()
	return s.onStart(Start{Job: job.Name, At: s.now, Placements: placements})
}

func (s *simulation) end(job *tracked) {
	if at, _ := slices.BinarySearchFunc(s.running, job, byEnd); at == 0 {
		s.running = s.running[1:]
	} else {
		s.running = slices.Delete(s.running, at, at+1)
	}
	job.running = false
	s.pool.Remove(job.planned.ID)
	workspace, gpus := job.planned.Workspace, job.planned.Demand.GPUs()
	s.pastUse[workspace] = s.pastUse[workspace].With(gpus, epoch.Add(job.started), epoch.Add(s.now))
	s.meter.ran(job, s.now)
}

func byEnd(a, b *tracked) int {
	return cmp.Or(cmp.Compare(a.ends, b.ends), cmp.Compare(a.planned.ID, b.planned.ID))
}
