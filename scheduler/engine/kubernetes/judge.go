package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// judge turns the state of pods into reasons and faults. Its caller holds the memory's mutex.
type judge struct {
	*pool
	occupancies func() map[string]occupancy
	lastEvents  func() map[string]*core.Event
}

func (p *pool) newJudge() *judge {
	return &judge{pool: p, occupancies: sync.OnceValue(p.occupancies), lastEvents: sync.OnceValue(p.lastEvents)}
}

// finding is what one pod's state means. For a pod that runs, it is empty.
type finding struct {
	ended   bool
	fault   engine.FaultKind
	message string
	busy    bool
}

func faulty(kind engine.FaultKind, format string, args ...any) finding {
	return finding{fault: kind, message: fmt.Sprintf(format, args...)}
}

func (j *judge) attempt(id int64, attempt *parts, r *record) engine.Held {
	held := engine.Held{AttemptID: id, Ended: map[string]string{}}
	findings := map[string]finding{}
	for name, gone := range r.gone {
		if gone {
			findings[name] = finding{ended: true, fault: engine.Preempted, message: "its pod was deleted from outside Trainyard"}
		}
	}
	for name, pod := range attempt.pods {
		r.namespace = pod.Namespace
		findings[name] = j.pod(pod, r)
	}
	blameless := r.stopping || attempt.service != nil && attempt.service.Annotations[stoppingNote] != ""
	for _, name := range slices.Sorted(maps.Keys(findings)) {
		f := findings[name]
		if message, ended := r.ended[name]; ended {
			f = finding{ended: true, message: message} // it may since have been cleared away with its node
		}
		if f.ended {
			held.Ended[name] = f.message
		}
		switch {
		case f.fault != "":
			if !blameless {
				r.fault = cmp.Or(r.fault, &engine.Fault{Kind: f.fault, Instance: name, Message: f.message})
			}
		case f.ended:
			r.ended[name] = f.message
		case f.message != "" && (held.Pending == nil || held.Pending.Busy && !f.busy):
			// A pod that is stuck matters more than one that is slow, and lets the deadline run.
			held.Pending = &engine.Pending{Message: name + ": " + f.message, Busy: f.busy}
		}
	}
	held.Fault = r.fault
	return held
}

func (j *judge) pod(pod *core.Pod, r *record) finding {
	over := pod.Status.Phase == core.PodSucceeded || pod.Status.Phase == core.PodFailed
	exit := statusOf(pod, jobContainer).State.Terminated
	f := j.disruption(pod)
	switch {
	case f.fault != "":
	case exit != nil:
		f = exited(pod, exit)
	case over:
		f = j.failedInit(pod)
	case pod.Spec.NodeName == "":
		f = j.unscheduled(pod)
	case statusOf(pod, jobContainer).State.Running == nil:
		f = j.starting(pod, r)
	}
	// A sidecar may keep the pod running after the job's container.
	f.ended = over || exit != nil
	return f
}

func statusOf(pod *core.Pod, container string) core.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return core.ContainerStatus{}
}

func conditionOf(pod *core.Pod, kind core.PodConditionType) core.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return core.PodCondition{}
}

// disruption finds what the cluster, or someone with access to it, has done to a pod.
func (j *judge) disruption(pod *core.Pod) finding {
	reason, message := pod.Status.Reason, strings.TrimSpace(pod.Status.Message)
	target := conditionOf(pod, core.DisruptionTarget)
	switch {
	case reason == "Evicted":
		return faulty(evictionKind(message), "its node evicted the pod: %s", message)
	case strings.HasPrefix(reason, "OutOf"), reason == "NodeAffinity":
		return faulty(engine.LostRace, "its node turned the pod away: %s", message)
	case reason == "UnexpectedAdmissionError", reason == "TopologyAffinityError":
		return faulty(engine.NodeFailed, "its node could not give the pod its devices: %s", message)
	case reason == "DeadlineExceeded":
		return faulty(engine.TimedOut, "%s", message)
	case target.Status != core.ConditionTrue:
	case target.Reason == "DeletionByPodGC", target.Reason == "DeletionByTaintManager" && j.isDown(pod.Spec.NodeName):
		return faulty(engine.NodeFailed, "the node %s was lost: %s", pod.Spec.NodeName, target.Message)
	case target.Reason == core.PodReasonTerminationByKubelet:
		return faulty(evictionKind(target.Message), "its node evicted the pod: %s", target.Message)
	case pod.DeletionTimestamp != nil: // until then, a disruption may still be called off
		return faulty(engine.Preempted, "Kubernetes evicted its pod: %s", target.Message)
	}
	if pod.DeletionTimestamp != nil {
		return faulty(engine.Preempted, "its pod was deleted from outside Trainyard")
	}
	return finding{}
}

// evictionKind tells a job that has caused its own eviction, and would do so at
// each free restart, from one that was merely in the way.
func evictionKind(message string) engine.FaultKind {
	blamed := strings.Contains(message, "Container "+jobContainer+" was using")
	switch {
	case blamed && strings.Contains(message, "low on resource: memory"):
		return engine.OutOfMemory
	case strings.Contains(message, "exceed"):
		return engine.Refused
	case blamed:
		return engine.NodeFailed
	}
	return engine.Preempted
}

func (j *judge) isDown(name string) bool {
	node, found := j.nodes.find("", name)
	return !found || whyDown(node) != ""
}

func exited(pod *core.Pod, exit *core.ContainerStateTerminated) finding {
	words := strings.TrimSpace(exit.Message)
	switch {
	case exit.ExitCode == 0:
		// The runner has reported the command's end, also if that was a kill for memory.
		return finding{}
	case exit.Reason == "OOMKilled":
		for _, c := range pod.Spec.Containers {
			if limit := c.Resources.Limits.Memory(); c.Name == jobContainer && !limit.IsZero() {
				return faulty(engine.OutOfMemory, "its container was killed at its memory limit of %s", limit)
			}
		}
		return faulty(engine.OutOfMemory, "its container was killed when its node ran out of memory")
	case exit.Reason == "StartError", exit.Reason == "ContainerCannotRun":
		return faulty(engine.ImageFailed, "its container cannot start: %s", words)
	case exit.Reason == "ContainerStatusUnknown", exit.Reason == "Unknown":
		return faulty(engine.NodeFailed, "its node lost the container, as at a reboot")
	}
	return finding{message: strings.TrimSuffix(fmt.Sprintf("its runner exited with %d: %s", exit.ExitCode, words), ": ")}
}

// failedInit explains a pod that has ended before the job's container began.
func (j *judge) failedInit(pod *core.Pod) finding {
	for _, status := range pod.Status.InitContainerStatuses {
		exit := status.State.Terminated
		if exit == nil || exit.ExitCode == 0 {
			continue
		}
		words := cmp.Or(strings.TrimSpace(exit.Message), exit.Reason)
		for label := range optionalMounts(pod) {
			if why, found := strings.CutPrefix(words, label+" cannot be mounted: "); found {
				return j.doWithout(pod, why, label)
			}
		}
		if strings.Contains(words, " cannot be mounted: ") {
			return faulty(engine.Refused, "%s", words)
		}
		return faulty(engine.NodeFailed, "its pod's init container %s exited with %d: %s", status.Name, exit.ExitCode, words)
	}
	return faulty(engine.NodeFailed, "its pod ended before the job began: %s %s", pod.Status.Reason, pod.Status.Message)
}

func optionalMounts(pod *core.Pod) (volumes map[string]string) {
	_ = json.Unmarshal([]byte(pod.Annotations[optionalNote]), &volumes) // else there are none
	return volumes
}

// doWithout has the job start again, at no cost, in pods that leave optional mounts out. A pod's mounts cannot be changed.
func (j *judge) doWithout(pod *core.Pod, why string, labels ...string) finding {
	for _, label := range labels {
		j.memory.noteLack(optionalMount{pod.Spec.NodeName, pod.Namespace, label}, why)
	}
	return faulty(engine.LostRace, "%s cannot provide %s, so the job starts again without: %s", pod.Spec.NodeName, strings.Join(labels, " or "), why)
}

// unscheduled calls it a lost race only if the planner will see the cause too.
// Otherwise it would choose the same node again at once, for ever.
func (j *judge) unscheduled(pod *core.Pod) finding {
	scheduled := conditionOf(pod, core.PodScheduled)
	if scheduled.Status != core.ConditionFalse {
		return finding{message: "Kubernetes has not scheduled its pod yet"}
	}
	name := pod.Annotations[nodeNote]
	node, found := j.nodes.find("", name)
	if !found {
		return faulty(engine.LostRace, "the node %s has left the pool", name)
	}
	if why := j.whyUnavailable(node); why != "" {
		return faulty(engine.LostRace, "the node %s no longer takes work: %s", name, why)
	}
	used := j.occupancies()[name]
	left := j.amountsIn(node.Status.Allocatable).minus(used.foreign).minus(used.staying)
	own, _ := j.tenantOf(pod)
	short := left.cpus < 0 && own.planned.cpus > 0 || left.memory < 0 && own.planned.memory > 0 || left.gpus < 0 && own.planned.gpus > 0
	if short && pod.Status.NominatedNodeName == "" {
		return faulty(engine.LostRace, "other pods took the room on %s first", name)
	}
	return finding{message: "Kubernetes cannot schedule its pod: " + scheduled.Message}
}

// starting explains a pod that is on its node, and whose job's container does not run yet.
func (j *judge) starting(pod *core.Pod, r *record) finding {
	instance, last := pod.Labels[instanceLabel], j.lastEvents()[keyOf(pod)]
	if last != nil && last.Reason == "Pulling" {
		// While a pull is retried, the container's state still tells of the failure before it.
		return finding{message: last.Message, busy: true}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := cmp.Or(status.State.Waiting, &core.ContainerStateWaiting{})
		f, final := finding{}, false
		switch waiting.Reason {
		case "InvalidImageName", "ErrImageNeverPull":
			final = true
			fallthrough
		case "ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
			f = faulty(engine.ImageFailed, "the image %s cannot be pulled: %s", status.Image, waiting.Message)
			if status.Name == initContainer {
				f.message = "the pool's init_image is at fault: " + f.message
			}
		case "CreateContainerConfigError":
			f = faulty(engine.Refused, "its container cannot be set up: %s", waiting.Message)
		case "CreateContainerError", "RunContainerError":
			f = faulty(engine.ImageFailed, "its container cannot be created: %s", waiting.Message)
		default:
			continue
		}
		if !final && r.failingFor(instance) < time.Duration(j.settings.GiveUpAfter) {
			f.fault = ""
		}
		return f
	}
	switch {
	case statusOf(pod, initContainer).State.Running != nil:
		if j.isOutdated(pod) {
			return faulty(engine.LostRace, "the server was upgraded before its pod had fetched the runner")
		}
		return finding{message: "its pod is fetching the runner from " + j.site.RunnerURL}
	case last != nil && last.Type == core.EventTypeWarning:
		var labels []string
		for label, volume := range optionalMounts(pod) {
			if last.Reason == "FailedMount" && strings.Contains(last.Message, `volume "`+volume+`"`) {
				labels = append(labels, label)
			}
		}
		if slices.Sort(labels); len(labels) > 0 {
			return j.doWithout(pod, last.Message, labels...)
		}
		return finding{message: last.Message}
	}
	return finding{message: "its pod is starting on " + pod.Spec.NodeName}
}

// isOutdated says that the pod asks for a runner that the server no longer has.
func (j *judge) isOutdated(pod *core.Pod) bool {
	node, found := j.nodes.find("", pod.Spec.NodeName)
	if !found {
		return false
	}
	program, err := j.site.Runner(node.Status.NodeInfo.Architecture)
	return err == nil && !slices.ContainsFunc(pod.Spec.InitContainers, func(c core.Container) bool { return slices.Contains(c.Command, program.SHA256) })
}
