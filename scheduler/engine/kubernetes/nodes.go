package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	requests "k8s.io/component-helpers/resource"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// maxGPUs bounds a node's list of devices. Some plug-ins count a GPU's memory in bytes.
const maxGPUs = 1024

// amounts are thousandths of a CPU, bytes, and whole GPUs.
type amounts struct{ cpus, memory, gpus int64 }

func (a amounts) plus(b amounts) amounts {
	return amounts{a.cpus + b.cpus, a.memory + b.memory, a.gpus + b.gpus}
}

func (a amounts) minus(b amounts) amounts { return a.plus(amounts{-b.cpus, -b.memory, -b.gpus}) }

func (p *pool) amountsIn(list core.ResourceList) amounts {
	gpus := list[core.ResourceName(p.settings.GPUResource)]
	return amounts{list.Cpu().MilliValue(), list.Memory().Value(), gpus.Value()}
}

// tenant is what one unfinished pod takes of a node, also while it terminates.
type tenant struct {
	node string
	// planned is what the planner has counted, and foreign the rest: all of
	// another's pod, and whatever an overlay or a webhook has added to ours.
	planned, foreign amounts
	devices          []int
	bound, leaving   bool
	// resident marks a daemon or a static pod, whose room no job can ever have.
	resident bool
}

func (p *pool) tenantOf(pod *core.Pod) (tenant, bool) {
	t := tenant{node: pod.Spec.NodeName, bound: pod.Spec.NodeName != "", leaving: pod.DeletionTimestamp != nil}
	if pod.Labels[poolLabel] == p.site.Mark && pod.Annotations[nodeNote] != "" {
		t.node = pod.Annotations[nodeNote]
		for _, c := range pod.Spec.Containers {
			if c.Name == jobContainer {
				t.planned = p.amountsIn(c.Resources.Requests)
			}
		}
		for text := range strings.FieldsSeq(pod.Annotations[devicesNote]) {
			if device, err := strconv.Atoi(text); err == nil {
				t.devices = append(t.devices, device)
			}
		}
	}
	t.resident = slices.ContainsFunc(pod.OwnerReferences, func(owner meta.OwnerReference) bool { return owner.Kind == "DaemonSet" || owner.Kind == "Node" })
	// A pod that has preempted others has their room already.
	t.node = cmp.Or(t.node, pod.Status.NominatedNodeName)
	t.foreign = p.amountsIn(requests.PodRequests(pod, requests.PodResourcesOptions{UseStatusResources: true})).minus(t.planned)
	return t, t.node != ""
}

// occupancy sums up a node's tenants.
type occupancy struct {
	// resident is a part of foreign.
	foreign, resident amounts
	// staying is what the planner has counted for pods that are not being deleted.
	staying amounts
	devices []int
}

func (p *pool) occupancies() map[string]occupancy {
	byNode := map[string]occupancy{}
	for _, t := range p.tenants.all() {
		o := byNode[t.node]
		if t.bound || t.planned == (amounts{}) {
			o.foreign = o.foreign.plus(t.foreign)
		}
		if t.resident {
			o.resident = o.resident.plus(t.foreign)
		}
		if !t.leaving {
			o.staying = o.staying.plus(t.planned)
		}
		o.devices = append(o.devices, t.devices...)
		byNode[t.node] = o
	}
	return byNode
}

// Nodes implements engine.Engine.
func (p *pool) Nodes(ctx context.Context) ([]engine.Node, error) {
	if err := p.inTouch(ctx); err != nil {
		return nil, err
	}
	var nodes []engine.Node
	occupancies := p.occupancies()
	for _, node := range p.nodes.all() {
		nodes = append(nodes, p.describe(node, occupancies[node.Name]))
	}
	slices.SortFunc(nodes, func(a, b engine.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, nil
}

func (p *pool) describe(node *core.Node, used occupancy) engine.Node {
	has := p.amountsIn(node.Status.Allocatable)
	room, others := has.minus(used.resident), used.foreign.minus(used.resident)
	described := engine.Node{
		Name: node.Name, Labels: maps.Clone(node.Labels), Unavailable: p.whyUnavailable(node),
		CPUs: jobspec.Decimal(max(0, room.cpus)), Memory: jobspec.Size(max(0, room.memory)),
		ForeignCPUs: jobspec.Decimal(others.cpus), ForeignMemory: jobspec.Size(others.memory),
		// The capacity includes devices that their plug-in calls unhealthy, which stay in the list as taken.
		GPUs: make([]engine.GPU, min(max(has.gpus, p.amountsIn(node.Status.Capacity).gpus), maxGPUs)),
	}
	mebibytes, _ := strconv.ParseInt(node.Labels[p.settings.GPUResource+".memory"], 10, 32) // else it is unknown
	// Kubernetes only counts GPUs, so others get the numbers that our pods were not planned on.
	taken := used.foreign.gpus + max(0, int64(len(described.GPUs))-has.gpus)
	for i := range slices.Backward(described.GPUs) {
		foreign := taken > 0 && !slices.Contains(used.devices, i)
		if foreign {
			taken--
		}
		described.GPUs[i] = engine.GPU{Type: node.Labels[p.settings.GPUTypeLabel], Memory: jobspec.Size(mebibytes) * jobspec.MiB, Foreign: foreign}
	}
	return described
}

// whyDown returns "" for a node whose kubelet is heard from and well.
func whyDown(node *core.Node) string {
	for _, condition := range node.Status.Conditions {
		if condition.Type == core.NodeReady {
			if condition.Status == core.ConditionTrue {
				return ""
			}
			return strings.TrimSuffix("not ready: "+condition.Message, ": ")
		}
	}
	return "not ready"
}

func (p *pool) whyUnavailable(node *core.Node) string {
	if why := whyDown(node); why != "" {
		return why
	}
	if node.Spec.Unschedulable {
		return "cordoned in Kubernetes"
	}
	for _, taint := range node.Spec.Taints {
		tolerates := func(t core.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) }
		if taint.Effect != core.TaintEffectPreferNoSchedule && !slices.ContainsFunc(p.tolerations, tolerates) {
			return fmt.Sprintf("has the taint %s, which is not among the pool's tolerations", taint.ToString())
		}
	}
	if system := node.Status.NodeInfo.OperatingSystem; system != "linux" {
		return fmt.Sprintf("runs %q, not Linux", system)
	}
	if _, err := p.site.Runner(node.Status.NodeInfo.Architecture); err != nil {
		return err.Error()
	}
	for _, name := range slices.Sorted(maps.Keys(p.rdma)) {
		if has := node.Status.Allocatable[name]; has.Cmp(p.rdma[name]) < 0 {
			return fmt.Sprintf("has too few of %s, which the pool gives to every instance", name)
		}
	}
	return ""
}
