package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
)

const chartFolder = "../deploy/helm/trainyard"

func chartRunsAJob(t *testing.T, shared kubePool) {
	cluster := shared.Cluster
	cluster.NeedBed(t)
	image, namespace, prefix := "localhost/trainyard:"+cluster.Name, cluster.Name+"-server", cluster.Name+"-chart"
	files := t.TempDir()
	check(t, os.Chmod(files, 0o755))
	testbed.Output(t, exec.Command("install", "-D", binary(t), filepath.Join(files, "usr/local/bin/trainyard")))
	cluster.Bed.Run(t, "image", image, files)

	cluster.OnNode(t, "mkdir -m 777 chart-data")
	cluster.Apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, hostPath: {path: %[2]s/chart-data}}}`,
		namespace, cluster.Dir))
	helm := func(args ...string) *exec.Cmd {
		return cluster.Command(t, "helm", append(args, "trainyard", chartFolder, "--namespace", namespace,
			"--set", "image="+image, "--set", "jobs.namespacePrefix="+prefix, "--set", "jobs.hostPaths={"+cluster.Dir+"}")...)
	}
	testbed.Output(t, helm("install", "--wait"))
	t.Cleanup(func() {
		testbed.Output(t, cluster.Command(t, "helm", "uninstall", "trainyard", "--namespace", namespace))
	})

	read := func(object, path string) string {
		return cluster.Kubectl(t, "get", "-n", namespace, object, "-o", "jsonpath={"+path+"}")
	}
	generated, err := base64.StdEncoding.DecodeString(read("secret/trainyard", ".data.TRAINYARD_ADMIN_PASSWORD"))
	check(t, err)
	installed := &server{t: t, url: "http://" + read("service/trainyard", ".spec.clusterIP") + ":8080"}
	awaitService := func() {
		eventually(t, "the Service to answer", func() bool {
			return exec.Command("busybox", "timeout", "2", "busybox", "wget", "-qO-", installed.url+"/readyz").Run() == nil
		})
	}
	awaitService()
	api, err := client.New(installed.url, "")
	check(t, err)
	session, err := api.Login(t.Context(), client.Credentials{Username: "admin", Password: string(generated)})
	check(t, err)
	api, err = client.New(installed.url, session.Token)
	check(t, err)
	admin := &user{Client: api, t: t, server: installed, token: session.Token, workspace: "default"}

	pool := addKubePool(admin, cluster, "chart", map[string]any{"kubeconfig": "", "in_cluster": true})
	if tested := admin.call("POST", "/api/v1/pools/chart/test", "{}").expect(200).body; strings.Contains(tested, `"fail"`) {
		t.Errorf("the pool's test: %s", tested)
	}
	job := pool.submit(t, shell("echo before; "+hold+"echo after", 1))
	job.awaitLine("before")
	serverIsConfined(t, pool, namespace)

	// A new pod, which must have the old key: the session and the runner go on.
	testbed.Output(t, helm("upgrade", "--wait", "--set", "settings.log_format=json"))
	pool.release(t, job)
	awaitService()
	if now := job.awaitState(client.Succeeded); now.Attempt != 1 {
		t.Errorf("it took %d attempts", now.Attempt)
	}
	job.expectTexts("worker-0", "before", "after")

	if output, err := helm("template", "--set", "replicas=2").CombinedOutput(); err == nil || !strings.Contains(string(output), "need Postgres") {
		t.Errorf("two replicas on SQLite: %v\n%s", err, output)
	}
	// These forms are only validated by the API server.
	for _, values := range []string{"server=false", "replicas=2,database.existingSecret=db,ingress.host=a.example,ingress.tlsSecret=tls,settings.trusted_proxy={10.0.0.0/8,::1}"} {
		validate := cluster.Command(t, "kubectl", "create", "--dry-run=server", "-f", "-")
		validate.Stdin = strings.NewReader(testbed.Output(t, cluster.Command(t, "helm", "template", "other", chartFolder, "-n", namespace, "--set", "image=x,"+values)))
		testbed.Output(t, validate)
	}
}

// serverIsConfined asks the API server, in dry runs, what it would let the chart's service account do.
func serverIsConfined(t *testing.T, pool kubePool, namespace string) {
	pod := func(namespace, spec string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: %s}, spec: {containers: [{name: c, image: x%s}}", namespace, spec)
	}
	as := "--as=system:serviceaccount:" + namespace + ":trainyard"
	for object, refusal := range map[string]string{
		pod(pool.namespace(), "}]"): "",
		pod("default", "}]"):        "only to namespaces that start with",
		"{apiVersion: v1, kind: Namespace, metadata: {name: elsewhere}}":                        "only to namespaces that start with",
		pod(pool.namespace(), "}], hostNetwork: true"):                                          "jobs.hostNetwork",
		pod(pool.namespace(), "}], hostPID: true"):                                              "privileged",
		pod(pool.namespace(), "}], volumes: [{name: v, hostPath: {path: "+pool.Dir+"-other}}]"): "jobs.hostPaths",
	} {
		cmd := pool.Command(t, "kubectl", "create", as, "--dry-run=server", "--validate=false", "-f", "-")
		cmd.Stdin = strings.NewReader(object)
		if output, err := cmd.CombinedOutput(); (err == nil) != (refusal == "") || !strings.Contains(string(output), refusal) {
			t.Errorf("%s: %v\n%s", object, err, output)
		}
	}
	if answer, _ := pool.Command(t, "kubectl", "auth", "can-i", as, "get", "secrets", "-n", pool.namespace()).Output(); string(answer) != "no\n" {
		t.Errorf("may the server read Secrets? %s", answer)
	}
}
