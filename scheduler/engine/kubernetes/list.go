package kubernetes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// parts are what the mirrors have of one attempt.
type parts struct {
	service *core.Service
	// pods is by instance.
	pods map[string]*core.Pod
}

func (p *pool) partsByAttempt() map[int64]*parts {
	found := map[int64]*parts{}
	of := func(id int64) *parts {
		if found[id] == nil {
			found[id] = &parts{pods: map[string]*core.Pod{}}
		}
		return found[id]
	}
	for _, service := range p.services.all() {
		if id, ok := attemptOf(service); ok {
			of(id).service = service
		}
	}
	for _, pod := range p.pods.all() {
		if id, ok := attemptOf(pod); ok {
			of(id).pods[pod.Labels[instanceLabel]] = pod
		}
	}
	return found
}

// List implements engine.Engine.
func (p *pool) List(ctx context.Context) ([]engine.Held, error) {
	if err := p.inTouch(ctx); err != nil {
		return nil, err
	}
	found := p.partsByAttempt()
	for id, attempt := range found {
		if err := p.confirmMissing(ctx, id, attempt); err != nil {
			return nil, err
		}
	}
	j := p.newJudge()
	p.memory.Lock()
	defer p.memory.Unlock()
	for id, r := range p.memory.attempts {
		switch stopped := !r.stoppedAt.IsZero(); {
		case stopped && time.Since(r.stoppedAt) < stoppedFor:
			delete(found, id)
		case stopped, found[id] == nil && !r.started && !r.stopping && len(r.failingSince) == 0:
			delete(p.memory.attempts, id)
		case found[id] == nil && r.started:
			found[id] = &parts{}
		}
	}
	var list []engine.Held
	for _, id := range slices.Sorted(maps.Keys(found)) {
		list = append(list, j.attempt(id, found[id], p.memory.record(id)))
	}
	return list, nil
}

// Examine implements engine.Examiner. A pod is marked before its runner gets a
// signal, so the API server already knows whatever has ended the attempt.
func (p *pool) Examine(ctx context.Context, attemptID int64) (*engine.Fault, error) {
	if err := p.inTouch(ctx); err != nil {
		return nil, err
	}
	attempt := cmp.Or(p.partsByAttempt()[attemptID], &parts{})
	attempt.pods = map[string]*core.Pod{}
	if err := p.confirmMissing(ctx, attemptID, attempt); err != nil {
		return nil, err
	}
	p.memory.Lock()
	defer p.memory.Unlock()
	return p.newJudge().attempt(attemptID, attempt, p.memory.record(attemptID)).Fault, nil
}

// confirmMissing asks the API server about pods that the mirror lacks, since
// it may only be behind the mirror of Services.
func (p *pool) confirmMissing(ctx context.Context, id int64, attempt *parts) error {
	if attempt.service == nil {
		return nil
	}
	missing := parseGang(attempt.service.Annotations[gangNote])
	p.memory.update(id, func(r *record) {
		missing = slices.DeleteFunc(missing, func(name string) bool { return r.stopping || attempt.pods[name] != nil || r.gone[name] })
	})
	if len(missing) == 0 {
		return nil
	}
	var pods core.PodList
	if err := p.api.list(ctx, "pods", attempt.service.Namespace, p.attemptSelector(id), &pods); err != nil {
		return err
	}
	for i, pod := range pods.Items {
		attempt.pods[pod.Labels[instanceLabel]] = &pods.Items[i]
	}
	p.memory.update(id, func(r *record) {
		for _, name := range missing {
			r.gone[name] = attempt.pods[name] == nil
		}
	})
	return nil
}

// lastEvents returns the newest event of each pod, by the pod's key.
func (p *pool) lastEvents() map[string]*core.Event {
	// Times count whole seconds, within which only the order of writing tells.
	order := func(event *core.Event) uint64 {
		version, _ := strconv.ParseUint(event.ResourceVersion, 10, 64)
		return version
	}
	last := map[string]*core.Event{}
	for _, event := range p.events.all() {
		key := event.InvolvedObject.Namespace + "/" + event.InvolvedObject.Name
		if old := last[key]; old == nil || cmp.Or(event.LastTimestamp.Compare(old.LastTimestamp.Time), cmp.Compare(order(event), order(old))) > 0 {
			last[key] = event
		}
	}
	return last
}

// tellsOfAStart leaves out warnings that hold nothing up, and would hide a pull.
func tellsOfAStart(event *core.Event) bool {
	return slices.Contains([]string{
		"Pulling", "Pulled", "Created", "Started", "Failed", "BackOff",
		"FailedMount", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady",
	}, event.Reason)
}
