package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/jobspec"
)

// kubePool is a server with a pool of the test cluster's node.
type kubePool struct {
	*testbed.Cluster
	admin *user
	name  string
}

func startServerForPods(t *testing.T, cluster *testbed.Cluster) *server {
	forRunners := testbed.NewRelay(t, cluster.Address)
	s := startServer(t, withFlags("--runner-url", "http://"+forRunners.Address))
	forRunners.LeadTo(strings.TrimPrefix(s.url, "http://"))
	return s
}

// addKubePool lays settings over those that every such pool needs.
func addKubePool(admin *user, cluster *testbed.Cluster, name string, settings map[string]any) kubePool {
	t := admin.t
	all := map[string]any{
		"kubeconfig": cluster.Kubeconfig, "namespace_prefix": cluster.Name + "-" + name, "node_selector": cluster.Name + "=real",
		"gpu_resource": cluster.GPUResource, "init_image": cluster.Image, "default_image": cluster.Image, "output_path": cluster.Dir, "give_up_after": "1s",
	}
	for key, value := range settings {
		all[key] = value
	}
	body, err := json.Marshal(map[string]any{"name": name, "engine": "kubernetes", "settings": all})
	check(t, err)
	if reply := admin.call("POST", "/api/v1/pools", string(body)).expect(201); strings.Contains(reply.body, "current-context") {
		t.Errorf("the kubeconfig came back: %s", reply.body)
	}
	admin.call("PUT", "/api/v1/workspaces/default/quotas/"+name, "{}").expect(200)
	return kubePool{cluster, admin, name}
}

func (p kubePool) submit(t *testing.T, spec jobspec.Spec) job {
	t.Helper()
	spec.Pool = p.name
	return p.admin.during(t).submit(spec)
}

func (p kubePool) namespace() string { return p.Name + "-" + p.name + "-default" }

// hold is shell text that returns once release has been called for the job.
const hold = `until [ -e $TRAINYARD_OUTPUT_DIR/go ]; do sleep .1; done; `

func (p kubePool) release(t *testing.T, j job) {
	p.Kubectl(t, "exec", "-n", p.namespace(), "-c", "job", p.pod(t, j, "worker-0"), "--", "touch", "/trainyard/output/go")
}

func (p kubePool) pod(t *testing.T, j job, instance string) string {
	return strings.TrimSpace(p.Kubectl(t, "get", "pods", "-n", p.namespace(), "-o", "name", "-l", "trainyard/job="+j.arg()+",trainyard/instance="+instance))
}

func TestKubernetes(t *testing.T) {
	t.Parallel()
	cluster := testbed.Kubernetes(t)
	if cluster == nil {
		return
	}
	server := startServerForPods(t, cluster)
	pool := addKubePool(server.admin, cluster, "k", nil)
	for name, test := range map[string]func(*testing.T, kubePool){
		"a gang talks":            podsTalk,
		"a deleted pod":           deletedPodRestartsTheGang,
		"an absent API server":    absentAPIServerFailsNoJob,
		"30 MB and shared memory": muchOutputArrivesWhole,
		"verdicts":                podsGetVerdicts,
		"readiness":               podsAreChecked,
		"the chart":               chartRunsAJob,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, pool)
		})
	}
}

func podsAreChecked(t *testing.T, shared kubePool) {
	pool := addKubePool(shared.admin.during(t), shared.Cluster, "ready", map[string]any{"gpu_resource": "example.com/none"})
	c := pool.admin.checkPool("pass warn", pool.name)
	node := pool.admin.server.nodesOf(pool.name)[0].Name
	c.expect("job", node, "pass", "reached the server")
	c.expect("gpus", node, "not_checked", "no GPUs")
	c.expect("metadata", "", "pass", "was read back")
}

func podsTalk(t *testing.T, pool kubePool) {
	pool.admin.during(t).createAsset(client.Secrets, client.AssetFields{Name: "TOKEN", Value: new("swordfish-0123")})
	spec := shell(`echo "$TOKEN"
		if [ $RANK = 0 ]; then nc -l -p $MASTER_PORT -e sh -c 'read -r line; echo "got $line"'; `+hold+`sleep 600; fi
		until echo "rank $RANK of $WORLD_SIZE" | nc $MASTER_ADDR $MASTER_PORT 2>/dev/null | grep got; do sleep .1; done; `+hold+`exit 7`, 2)
	spec.Name, spec.Secrets = "1_My.Job"+strings.Repeat("x", 80), []string{"TOKEN"}
	spec.Roles[0].GPUs, spec.Roles[0].CPUs, spec.Roles[0].Memory = jobspec.One, jobspec.One/10, 256*jobspec.MiB
	job := pool.submit(t, spec)
	job.awaitLine("got rank")
	objects := pool.Kubectl(t, "get", "pods", "-n", pool.namespace(), "-l", "trainyard/job="+job.arg(), "-o", "yaml")
	if strings.Contains(objects, "swordfish") || !strings.Contains(objects, pool.GPUResource+`: "1"`) {
		t.Errorf("the pods are:\n%s", objects)
	}
	pool.release(t, job)
	if verdict := job.awaitState(client.Failed).Verdict; verdict.Instance != "worker-1" || verdict.Cause != "user_error" || !strings.Contains(verdict.Message, "7") {
		t.Errorf("the verdict is %+v", verdict)
	}
	job.expectTexts("worker-1", "***", "got rank 1 of 2")
	if left := pool.pod(t, job, "worker-0"); left != "" {
		t.Errorf("%s outlives its job", left)
	}
}

func deletedPodRestartsTheGang(t *testing.T, pool kubePool) {
	job := pool.submit(t, shell(`cd $TRAINYARD_OUTPUT_DIR
		if [ $TRAINYARD_ATTEMPT = 1 ]; then echo "step 4$RANK" >checkpoint-$RANK; echo saved $RANK; sleep 600; fi
		echo "resumed at $(cat checkpoint-$RANK)"`, 2))
	job.awaitLine("saved 0")
	job.awaitLine("saved 1")
	pool.Kubectl(t, "delete", "--wait=false", "-n", pool.namespace(), pool.pod(t, job, "worker-1"))
	if now := job.awaitState(client.Succeeded); now.Attempt != 2 {
		t.Errorf("it took %d attempts", now.Attempt)
	}
	for rank := range 2 {
		if texts := job.texts(fmt.Sprint("worker-", rank)); !slices.Contains(texts, fmt.Sprint("resumed at step 4", rank)) {
			t.Errorf("rank %d printed %q", rank, texts)
		}
	}
	if events := job.user.call("GET", job.path()+"/events", "").body; !strings.Contains(events, "deleted from outside") {
		t.Errorf("the events do not say why: %s", events)
	}
}

func absentAPIServerFailsNoJob(t *testing.T, shared kubePool) {
	line := regexp.MustCompile(`server: (.*)`)
	apiServer, err := url.Parse(line.FindStringSubmatch(shared.Kubeconfig)[1])
	check(t, err)
	if apiServer.Port() == "" {
		apiServer.Host += ":443"
	}
	relay := testbed.NewRelay(t, "127.0.0.1")
	relay.LeadTo(apiServer.Host)
	pool := addKubePool(shared.admin.during(t), shared.Cluster, "away", map[string]any{
		"kubeconfig": line.ReplaceAllString(shared.Kubeconfig, "server: https://"+relay.Address+"\n    tls-server-name: "+apiServer.Hostname()),
	})
	running := pool.submit(t, shell("echo before; "+hold+"echo during", 1))
	running.awaitLine("before")

	relay.LeadTo("")
	eventually(t, "the pool to say that it is cut off", func() bool {
		return strings.Contains(pool.admin.call("GET", "/api/v1/pools/away", "").body, "watch the cluster's")
	})
	queued := pool.submit(t, shell("echo after", 1))
	pool.release(t, running)
	running.awaitLine("during")
	running.await("the pool's failure to confirm the end", func(client.Job) bool {
		return strings.Contains(running.user.call("GET", running.path()+"/events", "").body, "will be asked again")
	})
	relay.LeadTo(apiServer.Host)
	for _, j := range []job{running, queued} {
		if now := j.awaitState(client.Succeeded); now.Attempt != 1 {
			t.Errorf("job %d took %d attempts", j.id, now.Attempt)
		}
	}
}

func muchOutputArrivesWhole(t *testing.T, pool kubePool) {
	const lines = 30_000
	job := pool.submit(t, shell(fmt.Sprintf(`dd if=/dev/zero of=/dev/shm/batch bs=1M count=256 2>/dev/null && rm /dev/shm/batch &&
		awk 'BEGIN {for (i = 1; i <= %d; i++) printf "%%-999d\n", i}'`, lines), 1))
	job.awaitState(client.Succeeded)
	var want strings.Builder
	for i := range lines {
		fmt.Fprintf(&want, "%-999d\n", i+1)
	}
	if got := job.user.call("GET", job.path()+"/logs/download?instance=worker-0", "").expect(200).body; got != want.String() {
		t.Errorf("got %d bytes, want %d", len(got), want.Len())
	}
}

func podsGetVerdicts(t *testing.T, pool kubePool) {
	greedy := shell(`exec dd if=/dev/zero of=/dev/null bs=512M count=1`, 1)
	greedy.Roles[0].Memory = 128 * jobspec.MiB
	// Nothing listens there, on any node. The other instance must not stay either.
	missing := jobspec.Spec{Name: "missing", Command: "sleep 600", Roles: []jobspec.Role{{Name: "master"}, {Name: "worker", Image: "localhost:1/missing:1"}}}
	killed, unpulled := pool.submit(t, greedy), pool.submit(t, missing)
	if verdict := killed.awaitState(client.Failed).Verdict; verdict.Cause != "host_memory" {
		t.Errorf("the verdict is %+v", verdict)
	}
	if verdict := unpulled.awaitState(client.Failed).Verdict; verdict.Cause != "image" || verdict.Instance != "worker-0" || !strings.Contains(verdict.Message, "localhost:1/missing:1") {
		t.Errorf("the verdict is %+v", verdict)
	}
	if left := pool.pod(t, unpulled, "master-0"); left != "" {
		t.Errorf("%s outlives its job", left)
	}
}

// TestPyTorchInPods is left out of CI for the minute that its image takes to load.
func TestPyTorchInPods(t *testing.T) {
	environment := os.Getenv("TRAINYARD_TEST_PYTORCH")
	if os.Getenv("TRAINYARD_TEST_PYTORCH_IN_PODS") == "" || environment == "" {
		t.Skip("set TRAINYARD_TEST_PYTORCH_IN_PODS=1 and TRAINYARD_TEST_PYTORCH")
	}
	cluster := testbed.Kubernetes(t)
	if cluster == nil {
		return
	}
	cluster.NeedBed(t)
	cluster.Bed.Run(t, "conda-image", "localhost/pytorch:dev", environment)
	pool := addKubePool(startServerForPods(t, cluster).admin, cluster, "k", map[string]any{
		"server_output_path": cluster.Dir, "env": map[string]string{"OMP_NUM_THREADS": "1"}, // the pods share the node's few cores
	})
	files := os.DirFS("../examples/pytorch-ddp")
	for _, name := range []string{"env.yaml", "torchrun.yaml"} {
		text, err := fs.ReadFile(files, name)
		check(t, err)
		spec, err := jobspec.Parse(text)
		check(t, err)
		spec.Pool, spec.Image = pool.name, "localhost/pytorch:dev"
		expectTraining(t, pool.admin, spec, files, "model.pt")
	}
}
