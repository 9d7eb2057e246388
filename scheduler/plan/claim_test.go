package plan

import (
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// The borrower's cheapest jobs are spread over both nodes, and taking those would
// bring it down to its guarantee without clearing either.
func TestAGuaranteeIsTakenBackFromManySmallJobs(t *testing.T) {
	w := newWorld(2)
	w.Quotas = map[int64]Quota{1: {Guaranteed: Resources{GPUs: 8 * one}}, 2: {Guaranteed: Resources{GPUs: 8 * one}}}
	var onSecond []int64
	for device := range 8 {
		w.after(time.Minute).runOn("n1", []int{device}, in(2), preemptible)
		onSecond = append(onSecond, w.after(time.Minute).runOn("n2", []int{device}, in(2), preemptible))
	}
	w.submit(gang(1, 8*one))
	w.after(time.Minute).expect(t, nil, onSecond...)
}

// The cheaper node would take more than the workspace has borrowed.
func TestAGuaranteeIsTakenBackOnTheDearerNodeIfNeedBe(t *testing.T) {
	w := newWorld(2)
	w.Quotas = map[int64]Quota{1: {Guaranteed: Resources{GPUs: 8 * one}}, 2: {Guaranteed: Resources{GPUs: 8 * one}}}
	old := w.runOn("n2", []int{0}, in(2), preemptible)
	w.after(time.Hour)
	for device := range 8 {
		w.runOn("n1", []int{device}, in(2), preemptible)
	}
	w.submit(gang(1, 8*one))
	w.after(time.Minute).expect(t, nil, old)
}

func TestACappedArrayDoesNotKeepItsOwnerFromPreempting(t *testing.T) {
	w := newWorld(1)
	element := func(j *Job) { j.Array, j.ArrayCap = 1, 1 }
	w.runOn("n1", upTo(4), element, priority(5))
	victim := w.runOn("n1", []int{4, 5, 6, 7}, preemptible)
	w.submit(gang(1, 4*one), element, priority(5))
	w.submit(gang(1, 4*one), priority(5))
	w.expect(t, nil, victim)
}

func TestRoomThatIsAboutToBeFreeIsClaimedOnce(t *testing.T) {
	w := newWorld(1)
	w.running(w.runOn("n1", []int{4, 5, 6, 7})).Ending = true
	onlyGPUs := func(gpus jobspec.Decimal) int64 {
		return w.submit(NewDemand([]Group{{Shape{Resources: Resources{GPUs: gpus}, Exact: true}, 1}}, nil, nil))
	}
	first, beside, third := onlyGPUs(6*one), onlyGPUs(2*one), onlyGPUs(2*one)
	w.expect(t, ids(beside))
	w.expectWait(t, first, ReasonCapacity, "starts as soon as")
	w.expectWait(t, third, ReasonCapacity, "needs 2 GPUs on one node; none is free")
}

func TestStrictFIFOWaitsForAClaim(t *testing.T) {
	w := newWorld(1)
	w.Policy.FIFO = true
	w.running(w.runOn("n1", upTo(4))).Ending = true
	w.submit(gang(1, 6*one))
	w.submit(gang(1, one))
	w.expect(t, nil)
}
