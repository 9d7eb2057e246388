package plan

import (
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

func TestCappedArrayLeavesTheGuaranteeToJobsBehindIt(t *testing.T) {
	now := time.Unix(1e9, 0)
	jobOf := func(id, workspace int64, gpus jobspec.Decimal) Job {
		shape := Shape{Resources: Resources{GPUs: gpus * jobspec.One}}
		return Job{ID: id, Workspace: workspace, Priority: 1, Submitted: now, Demand: NewDemand([]Group{{Count: 1, Shape: shape}}, nil, nil)}
	}
	borrower := jobOf(30, 2, 7)
	borrower.Preemptible = true
	waiting := []Job{borrower, jobOf(21, 1, 7)}
	for id := range int64(20) {
		element := jobOf(id+1, 1, 1)
		element.Array, element.ArrayCap = 1, 1
		waiting = append(waiting, element)
	}
	starts := Make(Snapshot{Now: now, Waiting: waiting, Setup: Setup{
		Nodes:  []Node{{Name: "n1", CPUs: 64 * jobspec.One, Memory: jobspec.TiB, GPUs: 8}},
		Quotas: map[int64]Quota{1: {Guaranteed: Resources{GPUs: 8 * jobspec.One}}},
	}}).Starts
	if len(starts) != 2 || starts[0].JobID != 1 || starts[1].JobID != 21 {
		t.Errorf("got %+v, want one of the array and the workspace's other job", starts)
	}
}
