package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// lookAgain is the pause between looks at the mirror, which cost no request.
const lookAgain = 50 * time.Millisecond

// Stop implements engine.Engine. It believes only the API server, since the
// mirrors may not have seen the attempt's pods at all yet.
func (p *pool) Stop(ctx context.Context, attemptID int64) error {
	if err := p.inTouch(ctx); err != nil {
		return err
	}
	var namespace string // all of them, for an attempt that this engine has never seen
	p.memory.update(attemptID, func(r *record) { r.stopping, namespace = true, r.namespace })
	selector := p.attemptSelector(attemptID)

	var services core.ServiceList
	if err := p.api.list(ctx, "services", namespace, selector, &services); err != nil {
		return err
	}
	for _, service := range services.Items {
		if err := p.api.annotate(ctx, &service, stoppingNote, "true"); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	for {
		var pods core.PodList
		if err := p.api.list(ctx, "pods", namespace, selector, &pods); err != nil {
			return err
		}
		if len(pods.Items) == 0 {
			break
		}
		if err := p.removePods(ctx, pods.Items); err != nil {
			return err
		}
	}
	// Last, or the cluster would delete the pods first, with their whole grace.
	for _, service := range services.Items {
		if err := p.api.remove(ctx, "services", service.Namespace, service.Name); err != nil {
			return err
		}
	}
	p.memory.update(attemptID, func(r *record) { r.stoppedAt = time.Now() })
	return nil
}

// removePods deletes pods, and waits until the mirror has none of them.
func (p *pool) removePods(ctx context.Context, pods []core.Pod) error {
	var requests errgroup.Group
	requests.SetLimit(parallelRequests)
	for _, pod := range pods {
		if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace > 1 {
			requests.Go(func() error { return p.api.remove(ctx, "pods", pod.Namespace, pod.Name) })
		}
	}
	if err := requests.Wait(); err != nil {
		return err
	}
	for len(pods) > 0 {
		select {
		case <-time.After(lookAgain):
		case <-ctx.Done():
			return fmt.Errorf("the pod %s is still terminating on %s", keyOf(&pods[0]), pods[0].Spec.NodeName)
		}
		if err := p.pods.check(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		pods = slices.DeleteFunc(pods, func(pod core.Pod) bool {
			_, there := p.pods.find(pod.Namespace, pod.Name)
			return !there
		})
		for _, pod := range pods {
			if node, found := p.nodes.find("", pod.Spec.NodeName); found && whyDown(node) != "" {
				return fmt.Errorf("the pod %s may still run on %s, which is %s. If the machine is off, delete its Node, or taint it %s:NoExecute",
					keyOf(&pod), node.Name, whyDown(node), core.TaintNodeOutOfService)
			}
		}
	}
	return nil
}
