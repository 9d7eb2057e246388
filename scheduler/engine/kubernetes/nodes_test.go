package kubernetes

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// declareNode makes a Node without a kubelet. Pods are bound to it, and neither start nor finish terminating.
func (r *rig) declareNode(name string, change func(*core.Node)) string {
	has := core.ResourceList{
		"cpu": resource.MustParse("64"), "memory": resource.MustParse("512Gi"), "pods": resource.MustParse("110"),
		core.ResourceName(r.cluster.GPUResource): resource.MustParse("4"), "example.com/hca": resource.MustParse("2"),
	}
	node := &core.Node{
		ObjectMeta: meta.ObjectMeta{Name: r.cluster.Name + "-" + name, Labels: map[string]string{
			r.cluster.Name: "declared", "nvidia.com/gpu.product": "NVIDIA-H100", r.cluster.GPUResource + ".memory": "81920",
		}},
		Spec: core.NodeSpec{Taints: []core.Taint{{Key: "dedicated", Value: "ml", Effect: core.TaintEffectNoSchedule}}},
		Status: core.NodeStatus{
			Capacity: has, Allocatable: has, NodeInfo: core.NodeSystemInfo{OperatingSystem: "linux", Architecture: runtime.GOARCH},
			Conditions: []core.NodeCondition{{Type: core.NodeReady, Status: core.ConditionTrue, LastHeartbeatTime: meta.Now()}},
		},
	}
	change(node)
	check(r.t, r.api.create(r.t.Context(), "nodes", "", node))
	return node.Name
}

func (r *rig) awaitNode(name, what string, done func(engine.Node) bool) (node engine.Node) {
	r.t.Helper()
	wiretest.Eventually(r.t, name+" "+what, func() bool {
		nodes, err := r.Nodes(r.t.Context())
		check(r.t, err)
		return slices.ContainsFunc(nodes, func(n engine.Node) bool { node = n; return n.Name == name && done(n) })
	})
	return node
}

func foreignGPUs(want ...int) func(engine.Node) bool {
	return func(node engine.Node) bool {
		var got []int
		for i, gpu := range node.GPUs {
			if gpu.Foreign {
				got = append(got, i)
			}
		}
		return slices.Equal(got, want)
	}
}

func nodesAndRaces(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, func(s *Settings) {
		s.NodeSelector, s.Tolerations, s.RDMADevices = cluster.Name+"=declared", []string{"dedicated=ml:NoSchedule"}, []string{"example.com/hca"}
	})
	for why, change := range map[string]func(*core.Node){
		"cordoned":            func(n *core.Node) { n.Spec.Unschedulable = true },
		"taint dedicated=web": func(n *core.Node) { n.Spec.Taints[0].Value = "web" },
		"ready: disk is gone": func(n *core.Node) {
			n.Status.Conditions[0].Status, n.Status.Conditions[0].Message = "False", "disk is gone"
		},
		"runner for s390x":           func(n *core.Node) { n.Status.NodeInfo.Architecture = "s390x" },
		"few of example.com/hca, wh": func(n *core.Node) { delete(n.Status.Allocatable, "example.com/hca") },
	} {
		r.awaitNode(r.declareNode(digest(why, 6), change), "to be "+why, func(n engine.Node) bool { return strings.Contains(n.Unavailable, why) })
	}
	name := r.declareNode("good", func(*core.Node) {})
	node := r.awaitNode(name, "to take work", func(n engine.Node) bool { return n.Unavailable == "" })
	if node.CPUs != 64*jobspec.One || node.Memory != 512*jobspec.GiB || len(node.GPUs) != 4 || node.GPUs[0] != (engine.GPU{Type: "NVIDIA-H100", Memory: 80 * jobspec.GiB}) {
		t.Errorf("got %+v", node)
	}
	cluster.Apply(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: %s}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {nodeName: %s, tolerations: [{operator: Exists}], containers: [{name: c, image: none, resources: {requests: {cpu: 2}}}]}}}}`,
		cluster.Name, name))
	r.awaitNode(name, "to be smaller by its daemon", func(n engine.Node) bool { return n.CPUs == 62*jobspec.One && n.ForeignCPUs == 0 })
	on := func(devices ...int) engine.Attempt {
		attempt, _ := r.plan(1, "true")
		attempt.Instances[0].Node, attempt.Instances[0].Devices = name, devices
		r.begin(attempt)
		return attempt
	}
	first := on(3)
	r.awaitPending(first, "starting on "+name)

	cluster.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: other, namespace: %s}, spec: {nodeName: %s, containers: [
		{name: c, image: none, resources: {limits: {cpu: 3, memory: 1Gi, %s: 2}}}]}}`, cluster.Name, name, cluster.GPUResource))
	cluster.Kubectl(t, "delete", "--wait=false", "-n", cluster.Name, "pod/other")
	node = r.awaitNode(name, "to count a terminating pod, beside ours", foreignGPUs(1, 2))
	if node.ForeignCPUs != 3*jobspec.One || node.ForeignMemory != jobspec.GiB {
		t.Errorf("others use %s CPUs and %s", node.ForeignCPUs, node.ForeignMemory)
	}
	late := on(0, 1)
	r.awaitFault(late, engine.LostRace, "other pods took the room")
	r.end(late)
	cluster.Kubectl(t, "delete", "--force", "-n", cluster.Name, "pod/other")
	r.awaitNode(name, "to be free of others", foreignGPUs())

	// The planner does not count RDMA devices, so to requeue would be to loop.
	r.awaitPending(on(0), "starting on "+name)
	if held := r.awaitPending(on(1), "Insufficient example.com/hca"); held.Fault != nil || held.Pending.Busy {
		t.Errorf("got %+v and %+v", held.Fault, held.Pending)
	}

	cluster.Kubectl(t, "patch", "node", name, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
	ctx, cancel := context.WithTimeout(t.Context(), wiretest.Patience)
	defer cancel()
	expectWords(t, fmt.Sprint(r.Stop(ctx, first.ID)), "may still run on "+name, "out-of-service")
	if held := r.await(first, "the attempt to stay held", func(engine.Held) bool { return true }); held.Fault != nil {
		t.Errorf("the engine blames the cluster for its own deletion: %+v", held.Fault)
	}
	cluster.Kubectl(t, "delete", "--force", "-n", r.namespace(), "pods", "--all")
	r.end(first)
}
