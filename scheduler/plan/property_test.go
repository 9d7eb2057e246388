package plan

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// chaos is a world of random nodes, quotas and jobs, from a seed.
type chaos struct {
	*world
	*rand.Rand
	t *testing.T
	// lasts is how long each job really runs.
	lasts map[int64]time.Duration
	// level keeps every job in one workspace at one priority, with a limit, so that
	// nothing but backfill could pass the head. Victims then stop at once.
	level bool
	// newcomers gives each job the top priority and a workspace that has used
	// nothing, so that neither fair share nor ageing lets an older job pass it.
	newcomers bool
}

func eachSeed(t *testing.T, seeds uint64, test func(c *chaos)) {
	t.Parallel()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &chaos{Rand: rand.New(rand.NewPCG(seed, 1)), t: t, lasts: map[int64]time.Duration{}}
			c.world = newWorld(1 + c.IntN(6))
			c.Policy = Policy{FIFO: c.IntN(8) == 0, MinRunTime: time.Duration(c.IntN(20)) * time.Minute, DomainLabel: "rack"}
			var capacity jobspec.Decimal
			for i := range c.Nodes {
				node := &c.Nodes[i]
				node.GPUs, node.GPUType, node.CPUs = pick(c, 0, 2, 4, 8, 8), pick(c, "A100", "T4"), pick(c, 16*one, 64*one)
				node.Labels, node.Unavailable = map[string]string{"rack": pick(c, "a", "b")}, c.IntN(12) == 0
				if node.GPUs > 0 && c.IntN(10) == 0 {
					node.Foreign = []int{1}
				}
				capacity += jobspec.Decimal(node.GPUs) * one
			}
			for workspace := range int64(3) {
				quota := Quota{Guaranteed: Resources{GPUs: pick(c, 0, capacity/4/one*one)}}
				quota.MaxGPUs, quota.MaxUserGPUs = pick(c, nil, new(quota.Guaranteed.GPUs+8*one)), pick(c, nil, nil, new(8*one))
				quota.MaxCPUs = pick(c, nil, nil, new(80*one))
				c.Quotas[workspace+1] = quota
			}
			test(c)
		})
	}
}

func pick[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *chaos) submitRandom() int64 {
	groups := []Group{{Shape{Resources: Resources{GPUs: pick(c, 0, one/4, one/2, one, one, 2*one, 4*one, 8*one), CPUs: pick(c, 0, 0, one, 12*one)},
		GPUTypes: pick(c, "", "", "", "A100")}, pick(c, 1, 1, 1, 2, 3)}}
	if !c.level && c.IntN(6) == 0 {
		groups = append(groups, Group{Shape{Resources: Resources{GPUs: pick(c, 0, 0, one/2, 2*one), CPUs: pick(c, 0, 8*one)}}, 2})
	}
	lasts := time.Duration(1+c.IntN(120)) * time.Minute
	id := c.submit(NewDemand(groups, nil, pick(c, nil, nil, nil, []string{"n1"})), func(j *Job) {
		j.User, j.Preemptible, j.Limit = pick[int64](c, 1, 2), c.IntN(3) == 0, pick(c, lasts, 2*lasts)
		if !c.level {
			j.Workspace, j.Priority, j.Limit = pick[int64](c, 1, 2, 3), pick(c, 1, 1, 5, 9), pick(c, 0, j.Limit)
			j.Array, j.ArrayCap = 1, pick(c, 0, 0, 0, 2)
		}
		if c.newcomers {
			j.Workspace, j.Priority = 100+j.ID, jobspec.MaxPriority
		}
	})
	c.lasts[id] = lasts
	return id
}

// advance lets five minutes go by, in which jobs end and arrive.
func (c *chaos) advance(arrivals int) {
	c.after(5 * time.Minute)
	for _, r := range slices.Clone(c.Running) {
		if r.Ending && c.IntN(2) == 0 || !c.Now.Before(r.Started.Add(c.lasts[r.ID])) {
			c.end(r.ID)
		}
	}
	for range arrivals {
		c.submitRandom()
	}
	tally := Tally{}
	for _, job := range c.Waiting {
		tally.Add(job.Demand)
	}
	c.Mix = tally.Mix()
}

// step advances, and makes a pass that it checks.
func (c *chaos) step(arrivals int) {
	c.advance(arrivals)
	waiting := len(c.Waiting)
	if decided := c.pass(); len(decided.Starts)+len(decided.Waits) != waiting {
		c.t.Fatalf("%d jobs waited, and the plan speaks of %d", waiting, len(decided.Starts)+len(decided.Waits))
	}
	c.checkLimits()
	for c.level && len(c.last.Preemptions) > 0 {
		for _, preemption := range c.last.Preemptions {
			c.end(preemption.JobID)
		}
		c.pass()
	}
}

// checkLimits sums the placements anew, without the planner's own books.
func (c *chaos) checkLimits() {
	type device struct {
		node  string
		index int
	}
	onNode, onDevice := map[string]Resources{}, map[device]jobspec.Decimal{}
	inWorkspace, firm, ofUser, inArray := map[int64]Resources{}, map[int64]jobspec.Decimal{}, map[member]jobspec.Decimal{}, 0
	for _, r := range c.Running {
		placements := r.Placements
		for _, group := range r.Demand.groups {
			if len(placements) < group.Count {
				c.t.Fatalf("job %d was split: %+v", r.ID, r.Placements)
			}
			for _, p := range placements[:group.Count] {
				node := c.Nodes[slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == p.Node })]
				if p.GPUs != group.GPUs || len(p.Devices) != p.GPUs.Ceil() || p.CPUs < group.CPUs || node.Unavailable ||
					slices.Contains(r.Demand.excluded, p.Node) || p.GPUs > 0 && cmp.Or(group.GPUTypes, node.GPUType) != node.GPUType {
					c.t.Fatalf("job %d asked for %+v and got %+v", r.ID, group, p)
				}
				onNode[p.Node], inWorkspace[r.Workspace] = onNode[p.Node].Plus(p.Resources), inWorkspace[r.Workspace].Plus(p.Resources)
				ofUser[member{r.Workspace, r.User}] += p.GPUs
				if !r.Preemptible {
					firm[r.Workspace] += p.GPUs
				}
				for _, index := range p.Devices {
					onDevice[device{p.Node, index}] += min(p.GPUs, one)
					if onDevice[device{p.Node, index}] > one || index >= node.GPUs || slices.Contains(node.Foreign, index) {
						c.t.Fatalf("device %d of %s is overcommitted", index, p.Node)
					}
				}
			}
			placements = placements[group.Count:]
		}
		if inArray += min(r.ArrayCap, 1); inArray > 2 || r.Ending && !r.Preemptible {
			c.t.Fatalf("job %d passes its array's cap, or was preempted without consent", r.ID)
		}
	}
	var unpledged jobspec.Decimal
	for _, node := range c.Nodes {
		unpledged += jobspec.Decimal(node.GPUs) * one
		if held := onNode[node.Name]; held.CPUs > node.CPUs || held.Memory > node.Memory {
			c.t.Fatalf("%s is overcommitted: %+v", node.Name, held)
		}
	}
	over := func(held jobspec.Decimal, limit *jobspec.Decimal) bool { return limit != nil && held > *limit }
	for workspace, quota := range c.Quotas {
		held := inWorkspace[workspace]
		unpledged -= max(firm[workspace], quota.Guaranteed.GPUs)
		if over(held.GPUs, quota.MaxGPUs) || over(held.CPUs, quota.MaxCPUs) || over(max(ofUser[member{workspace, 1}], ofUser[member{workspace, 2}]), quota.MaxUserGPUs) {
			c.t.Fatalf("workspace %d is over its quota with %+v", workspace, held)
		}
	}
	if unpledged < 0 {
		c.t.Fatalf("jobs that cannot be preempted hold %s guaranteed GPUs", -unpledged)
	}
}

// mayStart lists the waiting jobs that the pool could hold.
func (c *chaos) mayStart() (ids []int64) {
	pool := NewPool(c.Setup)
	for _, job := range c.Waiting {
		if _, hopeless := pool.hopeless(&job, pool.factsOf(job.Demand)); !hopeless {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

func TestNothingIsOvercommittedAndTheQueueEmpties(t *testing.T) {
	eachSeed(t, 80, func(c *chaos) {
		for range 40 {
			c.step(c.IntN(3))
		}
		for steps := 0; len(c.Running) > 0 || len(c.mayStart()) > 0; steps++ {
			if c.step(0); steps > 5000 || len(c.Running) == 0 && len(c.mayStart()) > 0 {
				c.t.Fatalf("after %d steps %d jobs run, and these wait: %+v", steps, len(c.Running), c.last.Waits)
			}
		}
	})
}

func TestNoJobStarvesUnderAnEndlessStream(t *testing.T) {
	eachSeed(t, 25, func(c *chaos) {
		c.step(12)
		early := c.mayStart()
		c.newcomers = c.IntN(2) == 0
		// One is rescued an hour after the last, and each may wait for several jobs of two hours.
		deadline := c.Now.Add(Patience + 12*8*time.Hour)
		for len(early) > 0 {
			c.step(max(0, min(2, 25-len(c.mayStart()))))
			early = slices.DeleteFunc(early, func(id int64) bool { return c.running(id) != nil })
			if c.Now.After(deadline) {
				c.t.Fatalf("the jobs %v starve: %+v", early, c.last.Waits)
			}
		}
	})
}

func TestBackfillNeverDelaysAReservation(t *testing.T) {
	backfilled := 0
	eachSeed(t, 80, func(c *chaos) {
		c.level, c.Policy.FIFO = true, false
		c.Quotas = map[int64]Quota{}
		due := map[int64]time.Time{}
		for range 80 {
			c.step(c.IntN(3))
			reservation := c.Carry.Reservation
			if reservation != nil {
				backfilled += len(slices.DeleteFunc(slices.Clone(c.last.Starts), func(s Start) bool { return s.JobID < reservation.JobID }))
			}
			// The job is on time once it runs, or its guests have been told to go.
			for id, at := range due {
				leads := reservation != nil && reservation.JobID == id
				switch {
				case !leads:
					delete(due, id)
				case !c.Now.Before(at) || reservation.Start.After(at):
					c.t.Fatalf("job %d was due at %v; at %v it has %+v", id, at, c.Now, reservation)
				}
			}
			if reservation != nil && !reservation.Start.IsZero() {
				due[reservation.JobID] = reservation.Start
			}
		}
	})
	if backfilled < 300 {
		t.Errorf("only %d jobs were backfilled, too few to show anything", backfilled)
	}
}

func TestTheSameInputGivesTheSamePlan(t *testing.T) {
	eachSeed(t, 30, func(c *chaos) {
		for range 40 {
			c.step(c.IntN(4))
			c.submitRandom()
			want := Make(c.Snapshot)

			shuffled := c.Snapshot
			shuffled.Waiting, shuffled.Running = slices.Clone(c.Waiting), slices.Clone(c.Running)
			c.Shuffle(len(c.Waiting), reflect.Swapper(shuffled.Waiting))
			c.Shuffle(len(c.Running), reflect.Swapper(shuffled.Running))
			if got := Make(shuffled); !reflect.DeepEqual(got, want) {
				c.t.Fatalf("in another order:\n%+v\nwant\n%+v", got, want)
			}

			// A pool that is kept between passes, as the simulator's is, must agree.
			kept := NewPool(c.Setup)
			kept.SetMix(c.Mix)
			for _, start := range kept.Plan(c.Now, c.Waiting, nil, Carry{}).Starts {
				kept.Remove(start.JobID)
			}
			for _, r := range c.Running {
				kept.Add(r)
			}
			if got := kept.Plan(c.Now, c.Waiting, c.PastUse, c.Carry); !reflect.DeepEqual(got, want) {
				c.t.Fatalf("on a kept pool:\n%+v\nwant\n%+v", got, want)
			}
		}
	})
}
