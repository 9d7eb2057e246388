package plan

import (
	"slices"
	"testing"
	"time"
)

func expectDue(t *testing.T, wait Wait, after time.Duration) {
	t.Helper()
	if want := noon.Add(after); !wait.EstimatedStart.Equal(want) {
		t.Errorf("job %d is due at %v, want %v", wait.JobID, wait.EstimatedStart, want)
	}
}

func TestJobsThatWouldRunIntoAWindowWaitForItsEnd(t *testing.T) {
	w := newWorld(1)
	w.Windows = []Window{{Start: noon.Add(2 * time.Hour), End: noon.Add(5 * time.Hour), Reason: "new drivers"}}
	long, endless := w.submit(gang(1, 8*one), limit(3*time.Hour)), w.submit(gang(1, one))
	exact := w.submit(gang(1, one), limit(2*time.Hour))
	w.expect(t, ids(exact))
	expectDue(t, w.expectWait(t, long, ReasonMaintenance, "would run into the maintenance of the pool (new drivers), which begins in 2h"), 5*time.Hour)
	expectDue(t, w.expectWait(t, endless, ReasonMaintenance, "since it has no max_duration; it would start now with a max_duration of up to 2h"), 8*time.Hour)

	w.after(2 * time.Hour).end(exact)
	w.Windows[0].Start = time.Time{}
	w.expect(t, nil)
	expectDue(t, w.expectWait(t, long, ReasonMaintenance, "waits for the maintenance of the pool (new drivers) to end"), 5*time.Hour)
	if obstacle := NewPool(w.Setup).Impossible(w.Waiting[0]); obstacle != nil {
		t.Errorf("maintenance makes a job impossible: %+v", obstacle)
	}
	w.Windows = nil
	w.expect(t, ids(long))
}

func TestADistantWindowDoesNotHoldJobsWithoutALimit(t *testing.T) {
	w := newWorld(1)
	w.Windows = []Window{{Start: noon.Add(25 * time.Hour), Deadline: noon.Add(25 * time.Hour), End: noon.Add(26 * time.Hour)}}
	first, second := w.submit(gang(1, 8*one)), w.submit(gang(1, 8*one), limit(time.Hour))
	w.expect(t, ids(first))
	w.expect(t, nil)
	// The deadline says when the first job ends, which is too late for the second.
	expectDue(t, w.expectWait(t, second, ReasonMaintenance, "free too late for it to end before the maintenance of the pool"), 26*time.Hour)
	if w.Carry.Reservation != nil {
		t.Errorf("room is kept for a job that cannot use it: %+v", w.Carry.Reservation)
	}
}

func TestJobsGoAroundNodesInMaintenance(t *testing.T) {
	w := newWorld(3)
	w.Windows = []Window{{Nodes: []string{"n1"}, Reason: "bad fan"}, {Nodes: []string{"n2"}, Start: noon.Add(time.Hour)}}
	long, brief := w.submit(gang(1, 8*one), limit(4*time.Hour)), w.submit(gang(1, 8*one), limit(time.Hour))
	next, whole := w.submit(gang(1, 8*one), limit(4*time.Hour)), w.submit(gang(3, 8*one))
	w.expect(t, ids(long, brief))
	if got := w.running(long).Placements[0].Node + w.running(brief).Placements[0].Node; got != "n3n2" {
		t.Errorf("the jobs run on %s", got)
	}
	expectDue(t, w.expectWait(t, next, ReasonMaintenance, "waits for the maintenance of n1 (bad fan) to end"), 4*time.Hour)
	if wait := w.expectWait(t, whole, ReasonMaintenance, "n1 (bad fan)"); !wait.EstimatedStart.IsZero() {
		t.Errorf("maintenance without an end gives the estimate %v", wait.EstimatedStart)
	}
	check := w.submit(gang(1, 8*one), func(j *Job) { j.Inspects = true })
	w.expect(t, ids(check))
}

func TestNoStartOrEstimateRunsIntoAWindow(t *testing.T) {
	held := 0
	eachSeed(t, 80, func(c *chaos) {
		for range 60 {
			c.advance(c.IntN(3))
			if c.IntN(8) == 0 {
				start := c.Now.Add(time.Duration(c.IntN(180)) * time.Minute)
				c.Windows = append(c.Windows, Window{Nodes: pick(c, nil, []string{"n1"}, []string{"n2", "n3"}), Start: start, End: start.Add(time.Hour)})
			}
			c.Windows = slices.DeleteFunc(c.Windows, func(w Window) bool { return !c.Now.Before(w.End) })
			for i := range c.Windows {
				if !c.Windows[i].Start.After(c.Now) {
					c.Windows[i].Start = time.Time{}
				}
			}
			waiting := len(c.Waiting)
			if decided := c.pass(); len(decided.Starts)+len(decided.Waits) != waiting {
				c.t.Fatalf("%d jobs waited, and the plan speaks of %d", waiting, len(decided.Starts)+len(decided.Waits))
			}
			c.checkLimits()
			held += c.checkWindows()
		}
	})
	if held < 1000 {
		t.Errorf("jobs waited for maintenance only %d times, too few to show anything", held)
	}
}

// checkWindows returns how many jobs wait for maintenance.
func (c *chaos) checkWindows() (held int) {
	overlaps := func(w Window, job Job, start time.Time) bool {
		if job.Limit == 0 {
			job.Limit = 24 * time.Hour
		}
		return start.Before(w.End) && start.Add(job.Limit).After(w.Start)
	}
	for _, w := range c.Windows {
		for _, start := range c.last.Starts {
			covered := func(p Placement) bool { return w.Nodes == nil || slices.Contains(w.Nodes, p.Node) }
			if slices.ContainsFunc(start.Placements, covered) && overlaps(w, c.running(start.JobID).Job, c.Now) {
				c.t.Fatalf("at %v, %+v runs into %+v", c.Now, start, w)
			}
		}
		for _, wait := range c.last.Waits {
			job := c.Waiting[slices.IndexFunc(c.Waiting, func(j Job) bool { return j.ID == wait.JobID })]
			if w.Nodes == nil && !wait.EstimatedStart.IsZero() && overlaps(w, job, wait.EstimatedStart) {
				c.t.Fatalf("at %v, %+v with the limit %s is estimated into %+v", c.Now, wait, job.Limit, w)
			}
			if wait.Reason == ReasonMaintenance {
				held++
			}
		}
	}
	return held
}
