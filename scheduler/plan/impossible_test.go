package plan

import (
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
)

func TestAnObstacleNamesTheKeyAtFault(t *testing.T) {
	group := func(count int, amount Resources, types string) Group {
		return Group{Shape{Resources: amount, GPUTypes: types}, count}
	}
	after := func(second Group) *Demand {
		return NewDemand([]Group{group(1, Resources{CPUs: one}, ""), second}, nil, nil)
	}
	eight := group(1, Resources{GPUs: 8 * one}, "")
	w := newWorld(2)
	w.Quotas[2], w.Quotas[3] = Quota{MaxGPUs: new(4 * one)}, Quota{MaxCPUs: new(4 * one)}
	for _, c := range []struct {
		demand    *Demand
		workspace int64
		want      Obstacle
	}{
		{after(group(1, Resources{GPUs: 9 * one}, "")), 1, Obstacle{"the largest node has 8 GPUs", "gpus", 1}},
		{after(group(1, Resources{CPUs: 200 * one}, "")), 1, Obstacle{"the largest node has 128 CPUs", "cpus", 1}},
		{after(group(1, Resources{Memory: 2 * jobspec.TiB}, "")), 1, Obstacle{"the largest node has 1 TiB", "memory", 1}},
		{after(group(1, Resources{GPUs: one}, "H100")), 1, Obstacle{"the pool has only NVIDIA A100", "gpu_types", 1}},
		{after(group(3, eight.Resources, "")), 1, Obstacle{"the pool holds at most 2", "replicas", 1}},
		{after(eight), 2, Obstacle{"allows at most 4 GPUs", "gpus", 1}},
		{after(group(2, Resources{CPUs: 2 * one}, "")), 3, Obstacle{"needs 5 CPUs", "cpus", 1}},
		{NewDemand([]Group{eight, eight, eight}, nil, nil), 1, Obstacle{"all its roles together", "roles", WholeJob}},
		{NewDemand([]Group{eight}, map[string]string{"disk": "ssd"}, nil), 1, Obstacle{"no node of the pool has", "node_labels", WholeJob}},
		{NewDemand([]Group{eight}, nil, []string{"n1", "n2"}), 1, Obstacle{"excludes every node", "exclude_nodes", WholeJob}},
	} {
		got := NewPool(w.Setup).Impossible(Job{Workspace: c.workspace, Demand: c.demand})
		if got == nil || got.Key != c.want.Key || got.Group != c.want.Group || !strings.Contains(got.Message, c.want.Message) {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}

func TestARoleThatTakesAnyGPULeavesTheNamedTypeToAnother(t *testing.T) {
	w := newWorld(2)
	w.Nodes[1].GPUType = "T4"
	job := w.submit(NewDemand([]Group{{Shape{Resources: Resources{GPUs: 8 * one}}, 1}, {Shape{Resources: Resources{GPUs: one}, GPUTypes: "A100"}, 1}}, nil, nil))
	w.expect(t, ids(job))
}

func TestALostNodeDoesNotComeOutOfAGuarantee(t *testing.T) {
	w := newWorld(3)
	w.Quotas[2], w.Nodes[2].Unavailable = Quota{Guaranteed: Resources{GPUs: 8 * one}}, true
	big, small, another := w.submit(gang(2, 8*one)), w.submit(gang(1, 8*one)), w.submit(gang(1, 8*one))
	w.expect(t, ids(small))
	w.expectWait(t, big, ReasonQuota, "the pool has 8 GPUs that nobody is guaranteed while 1 of the pool's 3 nodes cannot take work")
	w.expectWait(t, another, ReasonQuota, "it would start now with preemptible: true")
	w.expect(t, ids(w.submit(gang(1, 8*one), in(2))))
}

func TestAnObstacleCountsOnlyNodesThatWouldOtherwiseDo(t *testing.T) {
	w := newWorld(2)
	w.Nodes[1].GPUs, w.Nodes[1].CPUs = 4, 256*one
	got := NewPool(w.Setup).Impossible(Job{Demand: NewDemand([]Group{{Shape{Resources: Resources{GPUs: 8 * one, CPUs: 200 * one}}, 1}}, nil, nil)})
	if got == nil || got.Key != "cpus" || !strings.HasSuffix(got.Message, "the largest node that would otherwise do has 128 CPUs") {
		t.Errorf("got %+v", got)
	}
}
