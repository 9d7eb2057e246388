package kubernetes

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// parallelRequests is for the pods of one attempt.
	parallelRequests = 16
	// accountTries covers the moment that a new namespace lacks its default service account.
	accountTries = 50
	accountPause = 100 * time.Millisecond
)

// Start implements engine.Engine.
func (p *pool) Start(ctx context.Context, attempt engine.Attempt) error {
	if err := p.inTouch(ctx); err != nil {
		return err
	}
	err := p.start(ctx, attempt)
	if _, refused := errors.AsType[*engine.Refusal](err); refused {
		// A refusal promises that nothing runs, and a later pod may be the one refused.
		if err := p.Stop(ctx, attempt.ID); err != nil {
			return err
		}
	}
	return err
}

func (p *pool) start(ctx context.Context, attempt engine.Attempt) error {
	namespace, service := p.namespaceOf(attempt.Job), &core.Service{}
	p.memory.update(attempt.ID, func(r *record) { r.namespace, r.stopping, r.stoppedAt = namespace, false, time.Time{} })
	err := p.api.get(ctx, "services", namespace, p.serviceName(attempt), service)
	exists := err == nil
	if exists && service.Annotations[gangNote] != "" {
		return nil
	}
	if !exists && !apierrors.IsNotFound(err) {
		return err
	}
	if err := p.prepareNamespace(ctx, namespace); err != nil {
		return err
	}
	launches, err := p.planLaunches(ctx, attempt)
	if err != nil {
		return err
	}
	if !exists {
		service = p.serviceFor(attempt)
		if err := p.api.create(ctx, "services", namespace, service); err != nil {
			return judgeCreation("", err)
		}
	}
	p.memory.update(attempt.ID, func(r *record) { r.namespace, r.started = namespace, true })

	owners := []meta.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID, Controller: new(true)}}
	err = p.provideLogins(ctx, meta.ObjectMeta{Name: service.Name, Namespace: namespace, Labels: service.Labels, OwnerReferences: owners})
	if err != nil {
		return judgeCreation("", err)
	}
	// No shared context: a request that is cut short could still make its pod, after Stop has looked.
	var requests errgroup.Group
	requests.SetLimit(parallelRequests)
	for _, l := range launches {
		requests.Go(func() error {
			secret, pod, err := p.objectsFor(l)
			if err != nil {
				return engine.Refuse(engine.Refused, l.Name, "%v", err)
			}
			secret.OwnerReferences, pod.OwnerReferences = owners, owners
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, p.pullSecrets(service.Name)...)
			if err = p.api.createOnce(ctx, "secrets", namespace, secret); err == nil {
				err = p.createPod(ctx, pod)
			}
			return judgeCreation(l.Name, err)
		})
	}
	if err := requests.Wait(); err != nil {
		return err
	}
	// From here on a missing pod is a deleted one, and is never made again.
	return p.api.annotate(ctx, service, gangNote, formatGang(attempt.Instances))
}

func (p *pool) serviceFor(attempt engine.Attempt) *core.Service {
	labels := p.attemptLabels(attempt)
	return &core.Service{
		ObjectMeta: meta.ObjectMeta{Name: p.serviceName(attempt), Labels: labels},
		Spec:       core.ServiceSpec{ClusterIP: core.ClusterIPNone, Selector: labels, PublishNotReadyAddresses: true},
	}
}

func (p *pool) createPod(ctx context.Context, pod *core.Pod, dryRun ...string) error {
	for try := 1; ; try++ {
		err := p.api.createOnce(ctx, "pods", pod.Namespace, pod, dryRun...)
		if !lacksAccount(err) || try == accountTries {
			return err
		}
		time.Sleep(accountPause)
	}
}

func lacksAccount(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "error looking up service account")
}

// judgeCreation tells an object that the cluster will never take from trouble that
// may pass: a full quota, a namespace on its way out, or rights that an admin is changing.
func judgeCreation(instance string, err error) error {
	passing := lacksAccount(err) || apierrors.HasStatusCause(err, core.NamespaceTerminatingCause)
	for _, words := range []string{"exceeded quota", "status unknown for quota", "cannot create resource"} {
		passing = passing || err != nil && strings.Contains(err.Error(), words)
	}
	if !passing && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)) {
		return engine.Refuse(engine.Refused, instance, "Kubernetes refused it: %v", err)
	}
	return err
}
