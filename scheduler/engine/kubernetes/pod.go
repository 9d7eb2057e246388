package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/container"
)

const (
	instanceDir = "/trainyard"
	bootFile    = "boot.json"
	// evictionGrace is Kubernetes' default, and more than the runner needs after passing SIGTERM on.
	evictionGrace = 30 * time.Second
)

// bringRunner gets the runner's URL, its SHA-256, and then its command line.
// The hash is what vouches for the file, so the server's certificate need not be
// known to the image. It tries until the start's deadline: the server may be restarting.
// Kubernetes would expand a dollar sign before a parenthesis.
const bringRunner = `url=$1 sum=$2; shift 2
trap 'exit 143' TERM
for tool in sha256sum chmod sleep; do
  command -v $tool >/dev/null || { echo "the pool's init_image lacks $tool"; exit 1; }
done
if command -v curl >/dev/null; then
  fetch() { curl --fail --silent --show-error --insecure --speed-time 30 --output "$1" "$url"; }
elif command -v wget >/dev/null; then
  fetch() { wget -q --no-check-certificate -O "$1" "$url"; }
else
  echo "the pool's init_image has neither curl nor wget"; exit 1
fi
until fetch "$1" && echo "$sum  $1" | sha256sum -c >/dev/null; do sleep 1; done
chmod 755 "$1" && exec "$@"`

// objectsFor returns an instance's pod, and the Secret that holds its token.
func (p *pool) objectsFor(l launch) (*core.Secret, *core.Pod, error) {
	boot, err := json.Marshal(p.bootFor(l))
	if err != nil {
		return nil, nil, err
	}
	pod := p.podFor(l)
	secret := &core.Secret{
		ObjectMeta: meta.ObjectMeta{Name: pod.Name, Labels: pod.Labels}, Immutable: new(true), Data: map[string][]byte{bootFile: boot},
	}
	if optional := optionalVolumes(l.mounts); len(optional) > 0 {
		text, _ := json.Marshal(optional) // strings cannot fail
		pod.Annotations[optionalNote] = string(text)
	}
	if pod, err = p.overlay.apply(pod); err != nil {
		return nil, nil, fmt.Errorf("the pool's pod_overlay %w", err)
	}
	return secret, pod, nil
}

func (p *pool) bootFor(l launch) runner.Boot {
	boot := runner.Boot{
		URL: p.site.RunnerURL, CA: p.site.RunnerCA, Token: l.Token, Env: p.settings.Variables(), Notices: l.notices,
		Folders: runner.Folders{Dir: instanceDir}, ClusterGPUs: true, WriteHosts: true,
		Entrypoint: l.entrypoint, Cmd: l.cmd, WorkingDir: ".",
	}
	boot.Env["CUDA_VISIBLE_DEVICES"] = container.VisibleDevices(len(l.Devices))
	for _, m := range l.mounts {
		boot.Pins = append(boot.Pins, m.pin())
		switch m.Target {
		case container.OutputTarget:
			boot.Folders.Output = m.Target
		case engine.CacheTarget:
			boot.Folders.Cache = m.Target
		}
	}
	return boot
}

func (p *pool) podFor(l launch) *core.Pod {
	job, service := l.attempt.Job, p.serviceName(l.attempt)
	pod := &core.Pod{
		ObjectMeta: meta.ObjectMeta{
			Name: podName(service, l.Name), Namespace: p.namespaceOf(job), Labels: p.attemptLabels(l.attempt),
			Annotations: map[string]string{
				jobNameNote: job.Name, ownerNote: job.Owner, nodeNote: l.Node, devicesNote: strings.Trim(fmt.Sprint(l.Devices), "[]"),
				// Moving one pod to pack nodes would restart the whole gang.
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true",
			},
		},
		Spec: p.barePod(),
	}
	pod.Labels[instanceLabel] = l.Name
	spec := &pod.Spec
	spec.Hostname, spec.Subdomain = l.Name, service
	if p.settings.HostNetwork {
		spec.HostNetwork, spec.DNSPolicy = true, core.DNSClusterFirstWithHostNet
	}
	// Not nodeName, which would bypass the cluster's scheduler and its count of the node's room.
	spec.Affinity = onNodes(l.Node)
	spec.TerminationGracePeriodSeconds = new(int64(evictionGrace.Seconds()))
	p.addContainers(pod, l)
	addStorage(spec, l.mounts)
	return pod
}

// barePod has what all of the pool's pods share.
func (p *pool) barePod() core.PodSpec {
	return core.PodSpec{
		RestartPolicy: core.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		Tolerations:     p.tolerations,
		SecurityContext: &core.PodSecurityContext{SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault}},
	}
}

func onNodes(names ...string) *core.Affinity {
	var terms []core.NodeSelectorTerm
	for _, name := range names {
		terms = append(terms, core.NodeSelectorTerm{
			MatchFields: []core.NodeSelectorRequirement{{Key: meta.ObjectNameField, Operator: core.NodeSelectorOpIn, Values: []string{name}}},
		})
	}
	return &core.Affinity{NodeAffinity: &core.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &core.NodeSelector{NodeSelectorTerms: terms}}}
}

func unprivileged() *core.SecurityContext {
	return &core.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &core.Capabilities{Drop: []core.Capability{"NET_RAW"}}}
}

// addContainers gives the Secret to the init container alone. That hands the
// token on in a file, which the runner deletes before any command starts.
func (p *pool) addContainers(pod *core.Pod, l launch) {
	// No image can know this name, and so have a link of its own lay a mount over the runner.
	private := "/.trainyard-" + digest("folder "+l.Token, 16)
	program, boot := private+"/bin/trainyard", private+"/boot/"+bootFile
	inMemory := func(limit *resource.Quantity) core.VolumeSource {
		return core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{Medium: core.StorageMediumMemory, SizeLimit: limit}}
	}
	onDisk := core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}
	pod.Spec.Volumes = []core.Volume{
		{Name: "trainyard-secret", VolumeSource: core.VolumeSource{Secret: &core.SecretVolumeSource{SecretName: pod.Name}}},
		{Name: "trainyard-boot", VolumeSource: inMemory(nil)},
		{Name: "trainyard-runner", VolumeSource: onDisk},
		{Name: "trainyard-instance", VolumeSource: onDisk},
		{Name: "trainyard-shm", VolumeSource: inMemory(resource.NewQuantity(int64(p.settings.SharedMemoryFor(l.Instance)), resource.BinarySI))},
	}

	fetch := []string{"sh", "-c", bringRunner, initContainer, strings.TrimSuffix(p.site.RunnerURL, "/") + wire.ProgramPath + l.runner.SHA256, l.runner.SHA256, program}
	pod.Spec.InitContainers = []core.Container{{
		Name: initContainer, Image: p.settings.InitImage, Command: append(fetch, runner.StageArgs("/secret/"+bootFile, boot)...),
		// The same as the job's costs the node nothing more, and satisfies a namespace's quota.
		Resources: resourcesOf(l), SecurityContext: unprivileged(), TerminationMessagePolicy: core.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []core.VolumeMount{
			{Name: "trainyard-secret", MountPath: "/secret", ReadOnly: true},
			{Name: "trainyard-boot", MountPath: private + "/boot"},
			{Name: "trainyard-runner", MountPath: private + "/bin"},
		},
	}}

	job := core.Container{
		Name: jobContainer, Image: l.image, Command: append([]string{program}, runner.FileArgs(boot, l.Name)...),
		Resources: resourcesOf(l), SecurityContext: unprivileged(), TerminationMessagePolicy: core.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []core.VolumeMount{
			{Name: "trainyard-boot", MountPath: private + "/boot"},
			{Name: "trainyard-runner", MountPath: private + "/bin", ReadOnly: true},
			{Name: "trainyard-instance", MountPath: instanceDir},
			{Name: "trainyard-shm", MountPath: "/dev/shm"},
		},
	}
	maps.Copy(job.Resources.Limits, p.rdma)
	if len(l.Devices) > 0 {
		job.Resources.Limits[core.ResourceName(p.settings.GPUResource)] = *resource.NewQuantity(int64(len(l.Devices)), resource.DecimalSI)
	} else {
		// CUDA images ask for all GPUs by this variable, and NVIDIA's runtime obeys them.
		job.Env = []core.EnvVar{{Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"}}
	}
	if p.settings.LocksMemory() {
		job.SecurityContext.Capabilities.Add = []core.Capability{"IPC_LOCK"}
	}
	pod.Spec.Containers = []core.Container{job}
}

// resourcesOf has no CPU limit, whose throttling stalls a gang while its nodes idle.
func resourcesOf(l launch) core.ResourceRequirements {
	memory := *resource.NewQuantity(int64(l.Memory), resource.BinarySI)
	resources := core.ResourceRequirements{
		Requests: core.ResourceList{core.ResourceCPU: *resource.NewMilliQuantity(int64(l.CPUs), resource.DecimalSI), core.ResourceMemory: memory},
		Limits:   core.ResourceList{},
	}
	if l.limitsMemory && l.Memory > 0 {
		resources.Limits[core.ResourceMemory] = memory
	}
	return resources
}
