package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/trainyard/trainyard/scheduler/engine"
)

func kubeconfig(cluster, user string) string {
	return `{apiVersion: v1, kind: Config, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: "https://cluster.invalid", ` + cluster + `}}], users: [{name: u, user: {` + user + `}}]}`
}

func TestAKubeconfigMayNotRunCommandsOrNameFiles(t *testing.T) {
	check(t, errorOf(parseKubeconfig(kubeconfig("", "token: abc"))))
	for text, words := range map[string]string{
		kubeconfig("", "exec: {apiVersion: client.authentication.k8s.io/v1, command: none}"): "does not run",
		kubeconfig("", "auth-provider: {name: oidc}"):                                        "does not run",
		kubeconfig("", "tokenFile: none"):                                                    "names a file",
		kubeconfig("", "client-key: none"):                                                   "names a file",
		kubeconfig("", "client-certificate: none"):                                           "names a file",
		kubeconfig("certificate-authority: none", "token: abc"):                              "names a file",
		kubeconfig("certificate-authority-data: YWJj", "token: abc"):                         "unusable certificates",
		strings.Replace(kubeconfig("", "token: abc"), "https", "http", 1):                    "https://",
		"apiVersion: v1\nkind: Config":                                                       "current-context",
		"/home/ada/.kube/config":                                                             "not its path",
	} {
		if _, err := parseKubeconfig(text); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", text, err, words)
		}
	}
}

func TestCheckNamesTheWrongSetting(t *testing.T) {
	for _, c := range [][2]string{
		{"", `"tolerations": ["a", "a=b", "example.com/a:NoExecute"], "rdma_devices": ["rdma/hca=2"], "node_selector": "zone in (a,b)"`},
		{"kubeconfig", `"in_cluster": false`},
		{"namespace_prefix", `"namespace_prefix": "kube"`},
		{"namespace_prefix", `"namespace_prefix": "My_Jobs"`},
		{"node_selector", `"node_selector": "a in"`},
		{"tolerations", `"tolerations": ["a=b:Never"]`},
		{"tolerations", `"tolerations": [""]`},
		{"gpu_resource", `"gpu_resource": "cpu"`},
		{"rdma_devices", `"rdma_devices": ["/dev/infiniband"]`},
		{"rdma_devices", `"rdma_devices": ["rdma/hca=0"]`},
		{"output_claim", `"output_claim": "runs", "output_path": "/mnt"`},
		{"output_nfs_server", `"output_nfs_server": "files"`},
		{"init_image", `"init_image": ""`},
		{"registry_logins", `"registry_logins": "ada:secret"`},
		{"pull_secrets", `"pull_secrets": ["A B"]`},
		{"pod_overlay", `"pod_overlay": "containers: []"`},
		{"pod_overlay", `"pod_overlay": "spec: {nodeName: n1}"`},
		{"pod_overlay", `"pod_overlay": "spec: {automountServiceAccountToken: true}"`},
		{"pod_overlay", `"pod_overlay": "metadata: {labels: {trainyard/pool: x}}"`},
		{"pod_overlay", `"pod_overlay": "spec: {containers: [{name: main}]}"`},
		{"pod_overlay", `"pod_overlay": "spec: {containers: [{name: job, image: x}]}"`},
		{"pod_overlay", `"pod_overlay": "spec: {containers: [{name: job, env: [{name: A, value: 1}]}]}"`},
	} {
		s := defaultSettings()
		s.InCluster = true
		check(t, json.Unmarshal([]byte("{"+c[1]+"}"), s))
		if wrong := s.Check(); len(wrong) != min(1, len(c[0])) || c[0] != "" && wrong[c[0]] == "" {
			t.Errorf("%s: got %v", c[1], wrong)
		}
	}
}

func TestAnOverlayAddsToAPod(t *testing.T) {
	o, err := parseOverlay(`
spec:
  priorityClassName: training
  containers:
    - {name: exporter, image: exporter}
    - name: job
      securityContext: {capabilities: {add: [SYS_NICE]}}
      volumeMounts: [{name: data, mountPath: /again}]`)
	check(t, err)
	for range 2 {
		pod, err := o.apply(&core.Pod{Spec: core.PodSpec{Containers: []core.Container{{
			Name: jobContainer, Image: "ours", VolumeMounts: []core.VolumeMount{{Name: "data", MountPath: "/data"}},
			SecurityContext: &core.SecurityContext{Capabilities: &core.Capabilities{Add: []core.Capability{"IPC_LOCK"}}},
		}}}})
		check(t, err)
		job := pod.Spec.Containers[0]
		if pod.Spec.PriorityClassName != "training" || len(pod.Spec.Containers) != 2 || job.Image != "ours" ||
			len(job.VolumeMounts) != 2 || len(job.SecurityContext.Capabilities.Add) != 2 {
			t.Errorf("got %v", pod)
		}
	}
}

func TestEachWorkspaceHasANamespaceOfItsOwn(t *testing.T) {
	p, long := &pool{settings: defaultSettings()}, strings.Repeat("x", 62)
	seen := map[string]bool{}
	for _, workspace := range []string{"vision", "a-b", "a_b", "a-", "a_", "", long + "1", long + "2"} {
		name := p.namespaceOf(engine.Job{Workspace: workspace})
		if !isLabel(name) || seen[name] || !strings.HasPrefix(name, "trainyard-") {
			t.Errorf("%q gets %q", workspace, name)
		}
		seen[name] = true
	}
	if !seen["trainyard-vision"] {
		t.Errorf("a plain name is not kept: %v", seen)
	}
}
