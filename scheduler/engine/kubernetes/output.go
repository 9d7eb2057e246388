package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// chorePause is between looks at a pod that deletes an output folder.
	chorePause = 500 * time.Millisecond
	// choreLimit ends such a pod if the server never comes back for it.
	choreLimit = time.Hour
)

// OutputDir implements engine.OutputKeeper.
func (p *pool) OutputDir(job engine.Job) string { return p.settings.ServerOutputDir(p.site, job) }

// OutputRoot implements engine.OutputStore.
func (p *pool) OutputRoot() string {
	switch s := p.settings; {
	case s.OutputClaim != "":
		return "claim " + s.OutputClaim + ":"
	case s.OutputNFSServer != "":
		return s.OutputNFSServer + ":" + s.OutputPath
	default:
		return s.OutputPath
	}
}

// RemoveOutput implements engine.OutputStore. A pod does the work, since the
// files belong to the images' users, and the server may not reach them at all.
// A call that runs out of time leaves the pod to the next call.
func (p *pool) RemoveOutput(ctx context.Context, job engine.Job) error {
	if p.settings.outputVolume() == nil {
		return nil
	}
	pod, err := p.startRemoval(ctx, job)
	if err != nil {
		return err
	}
	for pod.Status.Phase != core.PodSucceeded && pod.Status.Phase != core.PodFailed {
		select {
		case <-time.After(chorePause):
		case <-ctx.Done():
			return fmt.Errorf("the pod %s, which deletes the output folder, is still %s", keyOf(pod), pod.Status.Phase)
		}
		if err := p.api.get(ctx, "pods", pod.Namespace, pod.Name, pod); err != nil {
			return err
		}
	}
	if pod.Status.Phase == core.PodFailed {
		words := pod.Status.Message
		if exit := statusOf(pod, jobContainer).State.Terminated; exit != nil {
			words += exit.Message
		}
		err = fmt.Errorf("delete the output folder: %s", words)
	}
	return errors.Join(err, p.api.remove(ctx, "pods", pod.Namespace, pod.Name))
}

func (p *pool) startRemoval(ctx context.Context, job engine.Job) (*core.Pod, error) {
	var nodes core.NodeList
	if err := p.api.list(ctx, "nodes", "", p.settings.NodeSelector, &nodes); err != nil {
		return nil, err
	}
	var usable []string
	for i, node := range nodes.Items {
		if p.whyUnavailable(&nodes.Items[i]) == "" {
			usable = append(usable, node.Name)
		}
	}
	if len(usable) == 0 {
		return nil, errors.New("the pool has no node on which to delete the output folder")
	}
	folder := p.site.OutputPath(job)
	pod := &core.Pod{
		ObjectMeta: meta.ObjectMeta{Name: "remove-output-" + digest(folder, 16), Namespace: p.namespaceOf(job), Labels: p.poolLabels()},
		Spec:       p.barePod(),
	}
	little := core.ResourceList{core.ResourceCPU: resource.MustParse("10m"), core.ResourceMemory: resource.MustParse("32Mi")}
	pod.Spec.Affinity, pod.Spec.ActiveDeadlineSeconds = onNodes(usable...), new(int64(choreLimit.Seconds()))
	pod.Spec.Volumes = []core.Volume{{Name: "outputs", VolumeSource: *p.settings.outputVolume()}}
	pod.Spec.Containers = []core.Container{{
		Name: jobContainer, Image: p.settings.InitImage, Command: []string{"rm", "-rf", path.Join(storageRoot, path.Base(folder))},
		Resources: core.ResourceRequirements{Requests: little}, SecurityContext: unprivileged(),
		TerminationMessagePolicy: core.TerminationMessageFallbackToLogsOnError,
		VolumeMounts:             []core.VolumeMount{{Name: "outputs", MountPath: storageRoot, SubPath: path.Dir(folder)}},
	}}
	pod.Spec.ImagePullSecrets = p.pullSecrets(pod.Name)
	err := p.prepareNamespace(ctx, pod.Namespace)
	if err == nil {
		err = p.createPod(ctx, pod)
	}
	if err == nil {
		err = p.api.get(ctx, "pods", pod.Namespace, pod.Name, pod)
	}
	if err == nil {
		owners := []meta.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
		err = p.provideLogins(ctx, meta.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels, OwnerReferences: owners})
	}
	return pod, err
}
