package kubernetes

import (
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trainyard/trainyard/scheduler/engine"
)

func podWith(t *testing.T, text string) *core.Pod {
	pod := &core.Pod{}
	check(t, yaml.UnmarshalStrict([]byte("spec: {nodeName: n1, containers: [{name: job, resources: {limits: {memory: 1Gi}}}]}\n"+text), pod))
	return pod
}

func judged(pod *core.Pod, r *record) engine.Held {
	j := &judge{pool: &pool{settings: defaultSettings()}}
	return j.attempt(1, &parts{service: &core.Service{}, pods: map[string]*core.Pod{"worker-0": pod}}, r)
}

// These are states that a bed of one shared node cannot be brought into.
func TestWhatANodeDoesToAPod(t *testing.T) {
	ended := func(state string) string {
		return "containerStatuses: [{name: job, state: {terminated: {" + state + "}}}]"
	}
	for _, c := range []struct {
		status string
		kind   engine.FaultKind
		words  string
	}{
		{ended("exitCode: 137, reason: OOMKilled"), engine.OutOfMemory, "limit of 1Gi"},
		{ended("exitCode: 0, reason: OOMKilled"), "", ""},
		{ended("exitCode: 1, reason: Error, message: no route"), "", "exited with 1: no route"},
		{ended("exitCode: 128, reason: StartError, message: no user ada"), engine.ImageFailed, "no user ada"},
		{ended("exitCode: 255, reason: Unknown"), engine.NodeFailed, "reboot"},
		{`reason: Evicted, message: "The node was low on resource: memory. "`, engine.Preempted, "low on resource"},
		{`reason: Evicted, message: "The node was low on resource: memory. Container job was using 9Gi, request is 256Mi"`, engine.OutOfMemory, "9Gi"},
		{`reason: Evicted, message: "The node was low on resource: ephemeral-storage. Container job was using 9Gi"`, engine.NodeFailed, "9Gi"},
		{`reason: Evicted, message: "Usage of EmptyDir volume exceeds the limit"`, engine.Refused, "EmptyDir"},
		{`reason: OutOfnvidia.com/gpu, message: none left`, engine.LostRace, "none left"},
		{`reason: UnexpectedAdmissionError, message: unhealthy`, engine.NodeFailed, "unhealthy"},
		{`conditions: [{type: DisruptionTarget, status: "True", reason: TerminationByKubelet, message: shutdown}]`, engine.Preempted, "shutdown"},
		{`conditions: [{type: DisruptionTarget, status: "True", reason: DeletionByPodGC}]`, engine.NodeFailed, "n1 was lost"},
	} {
		held := judged(podWith(t, "status: {phase: Failed, "+c.status+"}"), new(memory).record(1))
		var kind engine.FaultKind
		if held.Fault != nil {
			kind = held.Fault.Kind
		}
		if why, isOver := held.Ended["worker-0"]; !isOver || kind != c.kind || !strings.Contains(why, c.words) {
			t.Errorf("%s: got %v and %+v", c.status, held.Ended, held.Fault)
		}
	}
}

func TestAFinishedPodMayBeClearedAway(t *testing.T) {
	const finished = "status: {phase: Succeeded, containerStatuses: [{name: job, state: {terminated: {exitCode: 0}}}]}\n"
	r := new(memory).record(1)
	for _, text := range []string{finished, finished + `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`} {
		if held := judged(podWith(t, text), r); held.Fault != nil || len(held.Ended) != 1 {
			t.Errorf("got %v and %+v", held.Ended, held.Fault)
		}
	}
}
