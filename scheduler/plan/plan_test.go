package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

const one = jobspec.One

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// world plays a pool through many passes, building each snapshot anew as the scheduler does.
type world struct {
	Snapshot
	last Plan
	ids  int64
}

func newWorld(nodes int) *world {
	w := &world{Snapshot: Snapshot{Now: noon, Setup: Setup{Quotas: map[int64]Quota{}}, PastUse: map[int64]Usage{}}}
	for i := range nodes {
		w.Nodes = append(w.Nodes, Node{Name: fmt.Sprintf("n%d", i+1), CPUs: 128 * one, Memory: jobspec.TiB, GPUs: 8, GPUType: "NVIDIA A100-SXM4-80GB"})
	}
	return w
}

func gang(count int, gpus jobspec.Decimal) *Demand {
	return NewDemand([]Group{{Shape{Resources: Resources{GPUs: gpus}}, count}}, nil, nil)
}

type option func(*Job)

func in(workspace int64) option     { return func(j *Job) { j.Workspace = workspace } }
func by(user int64) option          { return func(j *Job) { j.User = user } }
func priority(level int) option     { return func(j *Job) { j.Priority = level } }
func limit(d time.Duration) option  { return func(j *Job) { j.Limit = d } }
func waited(d time.Duration) option { return func(j *Job) { j.Submitted = j.Submitted.Add(-d) } }
func preemptible(j *Job)            { j.Preemptible = true }

func (w *world) submit(demand *Demand, options ...option) int64 {
	w.ids++
	job := Job{ID: w.ids, Workspace: 1, Priority: 1, Submitted: w.Now, Demand: demand}
	for _, apply := range options {
		apply(&job)
	}
	w.Waiting = append(w.Waiting, job)
	return job.ID
}

// runOn puts a job of one instance on chosen devices.
func (w *world) runOn(node string, devices []int, options ...option) int64 {
	gpus := jobspec.Decimal(len(devices)) * one
	id := w.submit(gang(1, gpus), options...)
	w.begin(Start{id, []Placement{{node, devices, Resources{GPUs: gpus}}}})
	return id
}

func (w *world) begin(start Start) {
	at := slices.IndexFunc(w.Waiting, func(j Job) bool { return j.ID == start.JobID })
	w.Running = append(w.Running, Running{Job: w.Waiting[at], Started: w.Now, Placements: start.Placements})
	w.Waiting = slices.Delete(w.Waiting, at, at+1)
}

func (w *world) running(id int64) *Running {
	if at := slices.IndexFunc(w.Running, func(r Running) bool { return r.ID == id }); at >= 0 {
		return &w.Running[at]
	}
	return nil
}

func (w *world) pass() Plan {
	w.last = Make(w.Snapshot)
	w.Carry = w.last.Carry
	for _, start := range w.last.Starts {
		w.begin(start)
	}
	for _, preemption := range w.last.Preemptions {
		w.running(preemption.JobID).Ending = true
	}
	return w.last
}

// end takes a job off the pool. One that was preempted goes back into the queue.
func (w *world) end(id int64) {
	r := *w.running(id)
	if r.Ending {
		w.Waiting = append(w.Waiting, r.Job)
	}
	w.PastUse[r.Workspace] = w.PastUse[r.Workspace].With(r.Demand.GPUs(), r.Started, w.Now)
	w.Running = slices.DeleteFunc(w.Running, func(r Running) bool { return r.ID == id })
}

func (w *world) after(d time.Duration) *world {
	w.Now = w.Now.Add(d)
	return w
}

func (w *world) expect(t *testing.T, starts []int64, victims ...int64) {
	t.Helper()
	var started, preempted []int64
	for _, start := range w.pass().Starts {
		started = append(started, start.JobID)
	}
	for _, preemption := range w.last.Preemptions {
		preempted = append(preempted, preemption.JobID)
	}
	if slices.Sort(preempted); !slices.Equal(started, starts) || !slices.Equal(preempted, victims) {
		t.Fatalf("started %v and preempted %v, want %v and %v\n%+v", started, preempted, starts, victims, w.last.Waits)
	}
}

func (w *world) expectWait(t *testing.T, id int64, reason, message string) Wait {
	t.Helper()
	at := slices.IndexFunc(w.last.Waits, func(wait Wait) bool { return wait.JobID == id })
	if at < 0 || w.last.Waits[at].Reason != reason || !strings.Contains(w.last.Waits[at].Message, message) {
		t.Fatalf("want job %d to wait for %s with %q, got %+v", id, reason, message, w.last.Waits)
	}
	return w.last.Waits[at]
}

func ids(list ...int64) []int64 { return list }

func upTo(n int) (devices []int) {
	for device := range n {
		devices = append(devices, device)
	}
	return devices
}

func TestABigJobIsNotStarvedByAStreamOfSmallOnes(t *testing.T) {
	w := newWorld(1)
	first, second := w.runOn("n1", []int{0}, limit(time.Hour)), w.runOn("n1", []int{1}, limit(2*time.Hour))
	big := w.submit(gang(1, 8*one), limit(time.Hour))
	endless, long, brief := w.submit(gang(1, one)), w.submit(gang(1, one), limit(3*time.Hour)), w.submit(gang(1, one), limit(2*time.Hour))
	cpuOnly := w.submit(gang(1, 0))
	w.expect(t, ids(brief, cpuOnly))
	if wait := w.expectWait(t, big, ReasonCapacity, "needs 8 GPUs on one node; 6 are free"); !wait.EstimatedStart.Equal(noon.Add(2 * time.Hour)) {
		t.Errorf("the big job is due at %v", wait.EstimatedStart)
	}
	wait := w.expectWait(t, endless, ReasonPriority, "it would start now with preemptible: true, or with a max_duration of up to 2h")
	if !wait.EstimatedStart.Equal(noon.Add(3 * time.Hour)) {
		t.Errorf("the job behind it is due at %v", wait.EstimatedStart)
	}

	w.after(time.Hour).end(first)
	w.expect(t, nil)
	w.after(time.Hour).end(second)
	w.end(brief)
	w.expect(t, ids(big))
	w.after(time.Hour).end(big)
	w.expect(t, ids(endless, long))
}

func TestABigJobIsNotStarvedOfItsQuota(t *testing.T) {
	w := newWorld(4)
	w.Quotas[1] = Quota{MaxGPUs: new(8 * one)}
	holder := w.runOn("n1", []int{0}, limit(time.Hour))
	big, endless, brief := w.submit(gang(1, 8*one)), w.submit(gang(1, one)), w.submit(gang(1, one), limit(time.Hour))
	other := w.submit(gang(1, one), in(2))
	w.expect(t, ids(other, brief))
	if wait := w.expectWait(t, big, ReasonQuota, "needs 8 GPUs; the workspace holds 1 GPU and may hold 8 GPUs"); !wait.EstimatedStart.Equal(noon.Add(time.Hour)) {
		t.Errorf("due at %v", wait.EstimatedStart)
	}
	w.expectWait(t, endless, ReasonQuota, "kept for a job ahead of this one; it would start now with a max_duration of up to 1h")
	w.after(time.Hour).end(holder)
	w.end(brief)
	w.expect(t, ids(big))
}

func TestOneUsersCapHoldsUpNobodyElse(t *testing.T) {
	w := newWorld(1)
	w.Quotas[1] = Quota{MaxUserGPUs: new(4 * one), MaxGPUs: new(8 * one)}
	first, second, colleague := w.submit(gang(1, 4*one)), w.submit(gang(1, 4*one)), w.submit(gang(1, 4*one), by(2))
	w.expect(t, ids(first, colleague))
	w.expectWait(t, second, ReasonQuota, "its owner holds 4 GPUs and may hold 4 GPUs")
}

func TestAReservationKeepsItsNodesAndLeavesTheRest(t *testing.T) {
	w := newWorld(2)
	w.runOn("n1", upTo(6))
	last := w.runOn("n2", upTo(5))
	big, small := w.submit(gang(1, 8*one)), w.submit(gang(1, 2*one))
	w.expect(t, ids(small))
	if node := w.running(small).Placements[0].Node; node != "n1" || !slices.Equal(w.Carry.Reservation.Nodes, []string{"n2"}) {
		t.Fatalf("the small job is on %s, and the reservation is %+v", node, w.Carry.Reservation)
	}
	guest := w.submit(gang(1, 3*one), preemptible)
	w.Policy.MinRunTime = time.Hour
	w.expect(t, ids(guest))
	w.expect(t, nil)
	w.end(last)
	w.expect(t, nil, guest) // at once: a guest never delays the reservation
	w.end(guest)
	w.expect(t, ids(big))
}

func TestReasons(t *testing.T) {
	w := newWorld(2)
	w.runOn("n1", upTo(6))
	w.runOn("n2", upTo(6))
	for _, c := range []struct {
		demand          *Demand
		reason, message string
	}{
		{gang(1, 4*one), ReasonFragmentation, "needs 4 GPUs on one node; 4 are free, but spread out: the most on one node is 2"},
		{gang(2, 8*one), ReasonCapacity, "needs 2 instances with 8 GPUs each, 16 in all; 4 are free"},
		{gang(1, 9*one), ReasonImpossible, "needs 9 GPUs for one instance, and the largest node has 8 GPUs"},
		{gang(3, 8*one), ReasonImpossible, "needs 3 instances with 8 GPUs each, and the pool holds at most 2 of them"},
		{NewDemand([]Group{{Shape{Resources: Resources{GPUs: one}, GPUTypes: "A10"}, 1}}, nil, nil), ReasonImpossible, "needs 1 A10 GPU for one instance, and the pool has only NVIDIA A100"},
		{NewDemand([]Group{{Shape{Resources: Resources{Memory: 2 * jobspec.TiB}}, 1}}, nil, nil), ReasonImpossible, "the largest node has 1 TiB of memory"},
		{NewDemand(gang(1, one).groups, map[string]string{"disk": "ssd"}, nil), ReasonImpossible, "needs labels that no node of the pool has"},
	} {
		w.Waiting = nil
		id := w.submit(c.demand)
		w.expect(t, nil)
		w.expectWait(t, id, c.reason, c.message)
	}
}

func TestAGangStartsWholeOrHoldsNothing(t *testing.T) {
	w := newWorld(3)
	first, second := w.submit(gang(2, 8*one)), w.submit(gang(2, 8*one))
	w.expect(t, ids(first))
	w.expectWait(t, second, ReasonCapacity, "8 are free")
}

func TestJobsThatCannotStartBlockNobody(t *testing.T) {
	for _, fifo := range []bool{false, true} {
		w := newWorld(2)
		w.Policy.FIFO, w.Nodes[1].Unavailable, w.Nodes[0].Foreign = fifo, true, []int{0}
		w.submit(gang(3, 8*one))
		later, small := w.submit(gang(1, 8*one)), w.submit(gang(1, 7*one))
		w.expect(t, ids(small))
		w.expectWait(t, later, ReasonCapacity, "1 of the pool's 2 nodes cannot take work and processes outside Trainyard use 1 GPU")
		if devices := w.running(small).Placements[0].Devices; slices.Contains(devices, 0) {
			t.Fatalf("got the devices %v", devices)
		}
	}
}

func TestOrder(t *testing.T) {
	w := newWorld(1)
	w.runOn("n1", upTo(8), in(3))
	w.PastUse[2] = Usage{GPUs: 5, At: noon.Add(-time.Hour)}
	w.Quotas[4], w.PastUse[4] = Quota{Guaranteed: Resources{GPUs: one}}, Usage{GPUs: 50, At: noon}
	heavy := w.submit(gang(1, one), in(2), priority(9))
	fresh, urgent, aged := w.submit(gang(1, one)), w.submit(gang(1, one), priority(3)), w.submit(gang(1, one), waited(3*time.Hour))
	owed := w.submit(gang(1, one), in(4))
	order := func() (queue []int64) {
		for _, wait := range w.pass().Waits {
			queue = append(queue, wait.JobID)
		}
		return queue
	}
	if got, want := order(), ids(owed, aged, urgent, fresh, heavy); !slices.Equal(got, want) {
		t.Errorf("fair share gave %v, want %v", got, want)
	}
	w.Policy.FIFO = true
	if got, want := order(), ids(aged, heavy, fresh, urgent, owed); !slices.Equal(got, want) {
		t.Errorf("FIFO gave %v, want %v", got, want)
	}
}

func TestStrictFIFODoesNotBackfill(t *testing.T) {
	w := newWorld(1)
	w.Policy.FIFO = true
	w.runOn("n1", upTo(1), limit(time.Hour))
	w.submit(gang(1, 8*one))
	small := w.submit(gang(1, one), limit(time.Minute), preemptible)
	w.expect(t, nil)
	w.expectWait(t, small, ReasonPriority, "first in, first out")
}

func TestAGuaranteeIsLentAndTakenBack(t *testing.T) {
	w := newWorld(2)
	w.Policy.MinRunTime = time.Minute
	w.Quotas[2] = Quota{Guaranteed: Resources{GPUs: 8 * one}}
	own, firm := w.submit(gang(1, 8*one)), w.submit(gang(1, 8*one))
	w.expect(t, ids(own))
	w.expectWait(t, firm, ReasonQuota, "the pool has 0 GPUs that nobody holds or is guaranteed; it would start now with preemptible: true")

	borrower := w.submit(gang(1, 8*one), preemptible, priority(9))
	w.expect(t, ids(borrower))
	owner := w.submit(gang(1, 4*one), in(2))
	w.expect(t, nil)
	if wait := w.expectWait(t, owner, ReasonCapacity, "make way for it once they have run for 1m"); !wait.EstimatedStart.Equal(noon.Add(time.Minute)) {
		t.Errorf("the owner is due at %v", wait.EstimatedStart)
	}
	w.after(time.Minute).expect(t, nil, borrower)
	w.expect(t, nil) // the victim is still stopping, and nobody else has to
	w.expectWait(t, owner, ReasonPreemption, "preempted")
	w.end(borrower)
	w.expect(t, ids(owner))
}

func TestPreemptionLosesTheLeastWork(t *testing.T) {
	w := newWorld(2)
	for device := range 8 {
		w.runOn("n1", []int{device}, preemptible)
	}
	w.after(10 * time.Minute)
	// Each of the eight has lost less than this one, and together they have lost more.
	young := w.runOn("n2", upTo(8), preemptible)
	w.after(10 * time.Minute)
	w.submit(gang(1, 8*one), priority(5))
	w.expect(t, nil, young)
}

func TestNeedlessVictimsAreSpared(t *testing.T) {
	w := newWorld(1)
	large := w.runOn("n1", upTo(6), preemptible)
	w.after(time.Hour).runOn("n1", []int{6, 7}, preemptible)
	w.submit(gang(1, 4*one), priority(2))
	w.expect(t, nil, large)
}

func TestNobodyIsPreemptedInVain(t *testing.T) {
	w := newWorld(1)
	w.runOn("n1", upTo(4), preemptible)
	w.runOn("n1", []int{4})
	w.submit(gang(1, 8*one), priority(9))
	w.expect(t, nil)

	w = newWorld(1)
	w.Quotas[1] = Quota{Guaranteed: Resources{GPUs: 8 * one}}
	w.runOn("n1", upTo(8), preemptible)
	w.submit(gang(1, one))
	w.submit(gang(1, one), in(2), priority(9), preemptible)
	w.expect(t, nil) // neither an equal priority nor an outsider takes a guaranteed GPU
}

func TestAVictimDoesNotTakeBackWhatItGaveUp(t *testing.T) {
	w := newWorld(1)
	victim := w.runOn("n1", upTo(8), preemptible, waited(10*time.Hour))
	urgent := w.submit(gang(1, 8*one), priority(2))
	w.expect(t, nil, victim)
	w.end(victim)
	w.expect(t, ids(urgent))
}

func TestPlacement(t *testing.T) {
	w := newWorld(5)
	w.Policy.DomainLabel = "rack"
	for i, rack := range []string{"a", "a", "a", "b", "b"} {
		w.Nodes[i].Labels = map[string]string{"rack": rack}
	}
	w.Nodes[2].GPUType = "Tesla T4"
	for _, c := range []struct {
		demand *Demand
		want   string
	}{
		{gang(2, 8*one), "n4 n5"},
		{NewDemand([]Group{{Shape{Resources: Resources{GPUs: one}, GPUTypes: "v100|t4"}, 1}}, nil, nil), "n3"},
		{NewDemand(gang(1, one).groups, map[string]string{"rack": "b"}, []string{"n4"}), "n5"},
		{gang(4, 8*one), "n1 n2 n3 n4"},
	} {
		w.Running = nil
		id := w.submit(c.demand)
		w.expect(t, ids(id))
		var nodes []string
		for _, placed := range w.running(id).Placements {
			nodes = append(nodes, placed.Node)
		}
		if got := strings.Join(nodes, " "); got != c.want {
			t.Errorf("%s went to %s, want %s", c.demand.key, got, c.want)
		}
	}
}

func TestFractionsShareADevice(t *testing.T) {
	w := newWorld(1)
	halves, whole := w.submit(gang(2, one/2)), w.submit(gang(1, 7*one))
	w.expect(t, ids(halves, whole))
}

func TestDefaultAmounts(t *testing.T) {
	w := newWorld(1)
	half, small := w.submit(gang(1, 4*one)), w.submit(gang(8, 0))
	w.expect(t, ids(half, small))
	if got := w.running(half).Placements[0]; got.CPUs != 63600 || got.Memory.Rounded() != "511 GiB" {
		t.Errorf("half of the GPUs came with %+v", got)
	}
	busy, rest := w.submit(NewDemand([]Group{{Shape{Resources: Resources{CPUs: 16 * one}}, 1}}, nil, nil)), w.submit(gang(1, 4*one))
	w.expect(t, ids(busy, rest)) // some CPU work leaves no GPU idle
}

func TestAnArrayRunsSoManyAtOnce(t *testing.T) {
	w := newWorld(1)
	element := func(j *Job) { j.Array, j.ArrayCap = 1, 2 }
	first, second, third := w.submit(gang(1, one), element), w.submit(gang(1, one), element), w.submit(gang(1, one), element)
	other := w.submit(gang(1, one))
	w.expect(t, ids(first, second, other))
	w.expectWait(t, third, ReasonArray, "at most 2 jobs at once")
	w.end(first)
	w.expect(t, ids(third))
}
