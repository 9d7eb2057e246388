package kubernetes

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine/container"
)

// maxPrefixLength leaves half of a namespace's name to the workspace.
const maxPrefixLength = 30

// Settings are a Kubernetes pool's.
type Settings struct {
	Kubeconfig string `json:"kubeconfig,omitempty" secret:"true" lines:"true" help:"A kubeconfig that holds its certificates and token itself. It may not name files or run commands."`
	InCluster  bool   `json:"in_cluster,omitempty" help:"Use the service account of the server's own pod, in place of a kubeconfig."`

	NamespacePrefix string   `json:"namespace_prefix,omitempty" help:"A workspace's jobs run in the namespace PREFIX-WORKSPACE."`
	NodeSelector    string   `json:"node_selector,omitempty" help:"A label selector for the pool's nodes, such as team=ml,zone in (a,b). By default, all nodes."`
	Tolerations     []string `json:"tolerations,omitempty" help:"Taints that jobs tolerate, each as KEY, KEY=VALUE or KEY=VALUE:EFFECT. One named like the GPU resource always is."`
	GPUResource     string   `json:"gpu_resource,omitempty" help:"The extended resource that counts a node's GPUs."`
	GPUTypeLabel    string   `json:"gpu_type_label,omitempty" help:"The node label that names the type of its GPUs."`

	container.Settings
	OutputNFSServer string `json:"output_nfs_server,omitempty" help:"Mount output_path from this NFS server, not from the nodes."`
	OutputClaim     string `json:"output_claim,omitempty" help:"In place of output_path: a ReadWriteMany claim that each workspace's namespace has under this name."`

	InitImage       string           `json:"init_image,omitempty" help:"The image that brings the runner into each pod. It needs sh, sha256sum, and curl or wget."`
	RegistryLogins  string           `json:"registry_logins,omitempty" secret:"true" lines:"true" help:"One line for each private registry: HOST USER PASSWORD."`
	PullSecrets     []string         `json:"pull_secrets,omitempty" help:"Names of pull secrets that each workspace's namespace already has."`
	PlainRegistries []string         `json:"plain_registries,omitempty" help:"Registries, as HOST:PORT, that the server asks for an image's entry point without TLS."`
	GiveUpAfter     jobspec.Duration `json:"give_up_after,omitempty" help:"How long a pull or a container's creation may keep failing before the job does. A slow pull does not count."`
	PodOverlay      string           `json:"pod_overlay,omitempty" lines:"true" help:"A part of a Pod in YAML, merged into every job's pods. The job's container is named job."`
}

func defaultSettings() *Settings {
	return &Settings{
		NamespacePrefix: "trainyard", GPUResource: "nvidia.com/gpu", GPUTypeLabel: "nvidia.com/gpu.product",
		InitImage: "busybox:1.37", GiveUpAfter: jobspec.Duration(2 * time.Minute),
	}
}

// Check implements engine.Settings.
func (s *Settings) Check() map[string]string {
	wrong := s.Settings.Check()
	refuse := func(field string, err error) {
		if err != nil {
			wrong[field] = err.Error()
		}
	}
	require := func(field string, ok bool, message string) {
		if !ok {
			wrong[field] = message
		}
	}
	require("kubeconfig", s.InCluster || s.Kubeconfig != "", "is required, unless the server runs in the cluster and in_cluster is set")
	require("in_cluster", !s.InCluster || s.Kubeconfig == "", "cannot be combined with a kubeconfig")
	if s.Kubeconfig != "" {
		refuse("kubeconfig", errorOf(parseKubeconfig(s.Kubeconfig)))
	}
	require("namespace_prefix", isLabel(s.NamespacePrefix) && len(s.NamespacePrefix) <= maxPrefixLength && !strings.HasPrefix(s.NamespacePrefix+"-", "kube-"),
		fmt.Sprintf("must be up to %d lower-case letters, digits and inner hyphens, and not start with the word kube", maxPrefixLength))
	if _, err := labels.Parse(s.NodeSelector); err != nil {
		wrong["node_selector"] = "must be a label selector such as team=ml,zone in (a,b): " + err.Error()
	}
	refuse("tolerations", errorOf(s.tolerations()))
	require("gpu_resource", isExtendedResource(s.GPUResource), "must be an extended resource, such as nvidia.com/gpu or amd.com/gpu")
	require("gpu_type_label", s.GPUTypeLabel == "" || isKey(s.GPUTypeLabel), "must be a label's key, such as nvidia.com/gpu.product")
	refuse("rdma_devices", errorOf(s.rdmaResources()))

	require("output_claim", s.OutputClaim == "" || isName(s.OutputClaim), "must be the name of a PersistentVolumeClaim")
	require("output_claim", s.OutputClaim == "" || s.OutputPath == "", "cannot be combined with output_path")
	require("output_nfs_server", s.OutputNFSServer == "" || s.OutputPath != "", "needs output_path, as the export's path")
	require("output_nfs_server", !strings.ContainsAny(s.OutputNFSServer, "/ \t\n"), "must be a host name or an address")

	var problems jobspec.Problems
	problems.CheckImage("init_image", s.InitImage)
	require("init_image", s.InitImage != "" && len(problems) == 0, "must be an image, such as busybox:1.37")
	refuse("registry_logins", errorOf(container.ParseLogins(s.RegistryLogins)))
	for _, name := range s.PullSecrets {
		require("pull_secrets", isName(name), fmt.Sprintf("has %q, which is not the name of a Secret", name))
	}
	for _, host := range s.PlainRegistries {
		require("plain_registries", host != "" && !strings.ContainsAny(host, "/ "), fmt.Sprintf("has %q, which is not HOST or HOST:PORT", host))
	}
	require("give_up_after", s.GiveUpAfter > 0, "must be a duration such as 2m")
	refuse("pod_overlay", errorOf(parseOverlay(s.PodOverlay)))
	return wrong
}

func errorOf[T any](_ T, err error) error { return err }

func isLabel(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }
func isName(text string) bool  { return len(validation.IsDNS1123Subdomain(text)) == 0 }
func isKey(text string) bool   { return len(validation.IsQualifiedName(text)) == 0 }

func isExtendedResource(name string) bool { return isKey(name) && strings.Contains(name, "/") }

// tolerations reads taints as kubectl writes them.
func (s *Settings) tolerations() ([]core.Toleration, error) {
	list := []core.Toleration{{Key: s.GPUResource, Operator: core.TolerationOpExists}}
	for _, text := range s.Tolerations {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, hasValue := strings.Cut(pair, "=")
		toleration := core.Toleration{Key: key, Operator: core.TolerationOpExists, Effect: core.TaintEffect(effect)}
		if hasValue {
			toleration.Operator, toleration.Value = core.TolerationOpEqual, value
		}
		switch toleration.Effect {
		case "", core.TaintEffectNoSchedule, core.TaintEffectPreferNoSchedule, core.TaintEffectNoExecute:
		default:
			return nil, fmt.Errorf("has %q, whose effect is not NoSchedule, PreferNoSchedule or NoExecute", text)
		}
		if !isKey(key) || len(validation.IsValidLabelValue(value)) > 0 {
			return nil, fmt.Errorf("has %q, which is not KEY, KEY=VALUE or KEY=VALUE:EFFECT", text)
		}
		list = append(list, toleration)
	}
	return list, nil
}

func (s *Settings) rdmaResources() (core.ResourceList, error) {
	list := core.ResourceList{}
	for _, text := range s.RDMADevices {
		name, amount, hasAmount := strings.Cut(text, "=")
		count, err := strconv.ParseInt(amount, 10, 32)
		if !hasAmount {
			count, err = 1, nil
		}
		if !isExtendedResource(name) || err != nil || count < 1 {
			return nil, fmt.Errorf("has %q, which is not a device plug-in's resource and a count, such as rdma/hca=1", text)
		}
		list[core.ResourceName(name)] = *resource.NewQuantity(count, resource.DecimalSI)
	}
	return list, nil
}

// outputVolume returns nil if the pool keeps no outputs.
func (s *Settings) outputVolume() *core.VolumeSource {
	switch {
	case s.OutputClaim != "":
		return claimVolume(s.OutputClaim)
	case s.OutputNFSServer != "":
		return nfsVolume(s.OutputNFSServer, path.Clean(s.OutputPath))
	case s.OutputPath != "":
		return hostVolume(path.Clean(s.OutputPath))
	}
	return nil
}
