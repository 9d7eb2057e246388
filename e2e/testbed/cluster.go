package testbed

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/internal/testenv"
)

// GPUs is how many GPUs a cluster's node declares. They are only counted.
const GPUs = 32

// Cluster is a Kubernetes with one node set up for tests.
type Cluster struct {
	// Bed is nil for a cluster that TRAINYARD_TEST_KUBECONFIG names.
	Bed *Bed
	// Kubeconfig is the text of an admin's, which names no file.
	Kubeconfig string
	// Address is where pods reach the test, and Image is BusyBox.
	Address, Image string
	Node           string
	// Name is new for each run. It is a namespace, and should begin the name of every other.
	Name string
	// GPUResource is a made-up one, so that no real GPU is taken. Dir is a folder on the node.
	GPUResource, Dir string

	path, tools string
}

// Kubernetes returns the cluster that TRAINYARD_TEST_KUBECONFIG names, or else
// the bed's. Like Enter, it returns nil once the test has run inside the bed.
func Kubernetes(t *testing.T) *Cluster {
	t.Helper()
	name := "test" + strings.ToLower(rand.Text()[:6])
	c := &Cluster{
		path: os.Getenv("TRAINYARD_TEST_KUBECONFIG"), Address: os.Getenv("TRAINYARD_TEST_KUBE_ADDRESS"), Image: os.Getenv("TRAINYARD_TEST_KUBE_IMAGE"),
		Name: name, GPUResource: "example.com/gpu-" + name, Dir: "/tmp/trainyard-" + name,
	}
	if c.path != "" {
		testenv.Need(t, c.Address != "" && c.Image != "", "with TRAINYARD_TEST_KUBECONFIG, set TRAINYARD_TEST_KUBE_ADDRESS and TRAINYARD_TEST_KUBE_IMAGE too")
		testenv.Program(t, "kubectl")
	} else {
		if c.Bed = Enter(t, "kubernetes"); c.Bed == nil {
			return nil
		}
		c.path, c.Address, c.Image = filepath.Join(c.Bed.Dir, "cluster-state", "kubeconfig"), "10.244.0.1", "localhost/busybox:dev"
		c.tools = filepath.Dir(c.Bed.Run(t, "exec", "which", "kubectl"))
	}
	c.Kubeconfig = c.Kubectl(t, "config", "view", "--minify", "--flatten")
	c.Apply(t, fmt.Sprintf(observer, c.Name, c.Image, c.Dir))
	t.Cleanup(func() { c.cleanUp(t) })
	c.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=3m", "-n", c.Name, "pod/observer")
	c.Node = c.Kubectl(t, "get", "-n", c.Name, "pod/observer", "-o", "jsonpath={.spec.nodeName}")
	c.Kubectl(t, "label", "node", c.Node, c.Name+"=real")
	c.declareGPUs(t, fmt.Sprintf(`"%d"`, GPUs))
	return c
}

// observer sees the node's processes and Dir, on any cluster.
const observer = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: observer, namespace: %[1]s}}
---
apiVersion: v1
kind: Pod
metadata: {name: observer, namespace: %[1]s}
spec:
  serviceAccountName: observer
  hostPID: true
  terminationGracePeriodSeconds: 1
  containers: [{name: observer, image: %[2]q, command: [sleep, "86400"], volumeMounts: [{name: dir, mountPath: %[3]s}]}]
  volumes: [{name: dir, hostPath: {path: %[3]s, type: DirectoryOrCreate}}]
`

func (c *Cluster) declareGPUs(t testing.TB, count string) {
	t.Helper()
	c.Kubectl(t, "patch", "node", c.Node, "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status": {"capacity": {%[1]q: %[2]s}, "allocatable": {%[1]q: %[2]s}}}`, c.GPUResource, count))
}

func (c *Cluster) cleanUp(t testing.TB) {
	if c.Node != "" {
		c.OnNode(t, "rm -rf ./*")
		c.declareGPUs(t, "null")
		c.Kubectl(t, "label", "node", c.Node, c.Name+"-")
	}
	doomed := []string{"delete", "--wait=false"}
	for name := range strings.FieldsSeq(c.Kubectl(t, "get", "namespaces,nodes,persistentvolumes", "-o", "name")) {
		if strings.Contains(name, "/"+c.Name) {
			doomed = append(doomed, name)
		}
	}
	c.Kubectl(t, doomed...)
	if c.Bed != nil {
		_ = os.Remove(c.Dir) // it is in the temporary folder either way
	}
}

// NeedBed skips a test that loads images, or has the node pull from loopback.
func (c *Cluster) NeedBed(t testing.TB) {
	t.Helper()
	if c.Bed == nil {
		t.Skip("only the test bed's node can be given images")
	}
}

// Command returns kubectl or helm, which know of this cluster and of no other.
func (c *Cluster) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.tools, program), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(cmp.Or(os.Getenv(insideVariable), t.TempDir()), "home"), "KUBECONFIG=" + c.path}
	return cmd
}

// Kubectl runs kubectl, which must succeed.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, c.Command(t, "kubectl", args...))
}

// Apply creates objects that are given in YAML.
func (c *Cluster) Apply(t testing.TB, objects string) {
	t.Helper()
	cmd := c.Command(t, "kubectl", "create", "--validate=false", "-f", "-")
	cmd.Stdin = strings.NewReader(objects)
	Output(t, cmd)
}

// OnNode runs shell text in Dir, with the node's processes in view.
func (c *Cluster) OnNode(t testing.TB, script string) string {
	t.Helper()
	return c.Kubectl(t, "exec", "-n", c.Name, "observer", "--", "sh", "-ec", "cd "+c.Dir+"; "+script)
}
