package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/examples"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

// variables runs env on the roles, and returns what each instance saw.
func variables(u *user, framework jobspec.Framework, roles ...jobspec.Role) map[string]map[string]string {
	u.t.Helper()
	gate := newGate(u.t)
	spec := jobspec.Spec{Name: "env", Command: "env; " + gate.wait, Framework: framework, Roles: roles}
	job := u.submit(spec)
	// Without the gate, ps could be ended before it has printed.
	gate.awaitArrivals(int64(len(spec.WithDefaults().Instances())))
	gate.open()
	job.awaitState(client.Succeeded)
	seen := map[string]map[string]string{}
	for _, line := range job.lines() {
		if seen[line.Instance] == nil {
			seen[line.Instance] = map[string]string{}
		}
		name, value, _ := strings.Cut(line.Text, "=")
		seen[line.Instance][name] = value
	}
	return seen
}

func expectVariables(t *testing.T, seen map[string]string, want ...string) {
	t.Helper()
	for _, variable := range want {
		if name, value, _ := strings.Cut(variable, "="); seen[name] != value {
			t.Errorf("want %s, got %q", variable, seen[name])
		}
	}
}

func TestPyTorchVariables(t *testing.T) {
	t.Parallel()
	seen := variables(startServer(t, withFlags("--simulate", "2x8")).admin, jobspec.PyTorch,
		jobspec.Role{Name: "worker", Replicas: 2, GPUs: 4 * jobspec.One}, jobspec.Role{Name: "master", GPUs: 4 * jobspec.One})
	host, port := seen["master-0"]["MASTER_ADDR"], seen["master-0"]["MASTER_PORT"]
	if host == "" || port == "" {
		t.Fatalf("master-0 saw %v", seen["master-0"])
	}
	for rank, name := range []string{"master-0", "worker-0", "worker-1"} {
		expectVariables(t, seen[name], fmt.Sprint("RANK=", rank), "WORLD_SIZE=3", "NPROC_PER_NODE=4", "TRAINYARD_ATTEMPT=1",
			"MASTER_ADDR="+host, "MASTER_PORT="+port, "PET_MASTER_ADDR="+host, "PET_MASTER_PORT="+port,
			fmt.Sprint("PET_NODE_RANK=", rank), "PET_NNODES=3", "PET_NPROC_PER_NODE=4")
	}
}

func TestTensorFlowVariables(t *testing.T) {
	t.Parallel()
	seen := variables(startServer(t).admin, jobspec.TensorFlow,
		jobspec.Role{Name: "ps"}, jobspec.Role{Name: "worker", Replicas: 2}, jobspec.Role{Name: "chief"})
	type config struct {
		Cluster map[string][]string
		Task    struct {
			Type  string
			Index int
		}
	}
	cluster := decodeJSON[config](t, seen["chief-0"]["TF_CONFIG"]).Cluster
	ports := map[string]bool{}
	for _, name := range []string{"chief-0", "worker-0", "worker-1", "ps-0"} {
		own := decodeJSON[config](t, seen[name]["TF_CONFIG"])
		if fmt.Sprint(own.Task.Type, "-", own.Task.Index) != name || fmt.Sprint(own.Cluster) != fmt.Sprint(cluster) {
			t.Fatalf("%s has %+v", name, own)
		}
		_, port, err := net.SplitHostPort(cluster[own.Task.Type][own.Task.Index])
		check(t, err)
		ports[port] = true
	}
	if len(ports) != 4 || len(cluster) != 3 {
		t.Errorf("tasks on one host need a port each: %v", cluster)
	}
	expectVariables(t, seen["worker-1"], "RANK=2", "WORLD_SIZE=3")
	expectVariables(t, seen["ps-0"], "RANK=")
}

func TestXGBoostAndJAXVariables(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	xgboost := variables(admin, jobspec.XGBoost, jobspec.Role{Replicas: 2})
	jax := variables(admin, jobspec.JAX, jobspec.Role{Replicas: 2})
	for rank, name := range []string{"worker-0", "worker-1"} {
		master := xgboost["worker-0"]
		expectVariables(t, xgboost[name], "DMLC_TRACKER_URI="+master["MASTER_ADDR"], "DMLC_TRACKER_PORT="+master["MASTER_PORT"],
			"DMLC_NUM_WORKER=2", fmt.Sprint("DMLC_TASK_ID=", rank))
		master = jax["worker-0"]
		expectVariables(t, jax[name], "JAX_COORDINATOR_ADDRESS="+master["MASTER_ADDR"]+":"+master["MASTER_PORT"],
			"JAX_NUM_PROCESSES=2", fmt.Sprint("JAX_PROCESS_ID=", rank))
	}
}

func TestTheFirstJobTrains(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	spec, files := examples.FirstJob()
	spec.Env["PAUSE"] = "0"
	expectTraining(t, startServer(t).admin, spec, files, "model.json")
}

func TestPyTorchDDPTrains(t *testing.T) {
	t.Parallel()
	environment := os.Getenv("TRAINYARD_TEST_PYTORCH")
	testenv.Need(t, environment != "", "set TRAINYARD_TEST_PYTORCH to the folder of a conda environment with PyTorch")
	admin, files := startServer(t).admin, os.DirFS("../examples/pytorch-ddp")
	for _, name := range []string{"env.yaml", "torchrun.yaml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, err := fs.ReadFile(files, name)
			check(t, err)
			spec, err := jobspec.Parse(text)
			check(t, err)
			spec.PythonEnv = environment
			expectTraining(t, admin.during(t), spec, files, "model.pt")
		})
	}
}

var (
	printedLoss    = regexp.MustCompile(`loss (\d+\.\d+)`)
	printedWeights = regexp.MustCompile(`weights ([0-9a-f]{8,})`)
)

// expectTraining runs an example, whose two ranks must learn from different
// data, end with the same weights, and save a model.
func expectTraining(t *testing.T, u *user, spec jobspec.Spec, code fs.FS, model string) {
	names, err := fs.Glob(code, "*.py")
	check(t, err)
	var files []client.UploadFile
	for _, name := range names {
		files = append(files, client.UploadFile{Path: name, Kind: client.KindFile})
	}
	upload, err := u.UploadFiles(t.Context(), u.workspace, code, files, nil)
	check(t, err)
	spec.Code = upload.ID
	job := u.submit(spec)
	job.awaitLine("rank ") // on a busy machine, the imports take much of one wait
	job.awaitState(client.Succeeded)
	expectLearned(t, job, model)
}

func lossesIn(t *testing.T, log string) (losses []float64) {
	for _, match := range printedLoss.FindAllStringSubmatch(log, -1) {
		loss, err := strconv.ParseFloat(match[1], 64)
		check(t, err)
		losses = append(losses, loss)
	}
	return losses
}

func expectLearned(t *testing.T, job job, model string) {
	u := job.user
	var losses [2][]float64
	var weights [2]string
	for rank := range 2 {
		log := strings.Join(job.texts(fmt.Sprint("worker-", rank)), "\n")
		losses[rank] = lossesIn(t, log)
		own := losses[rank]
		weights[rank] = printedWeights.FindString(log)
		if !strings.Contains(log, fmt.Sprintf("rank %d of 2", rank)) || len(own) == 0 || own[len(own)-1] > own[0]/2 || weights[rank] == "" {
			t.Fatalf("rank %d did not learn:\n%s", rank, log)
		}
	}
	if weights[0] != weights[1] || slices.Equal(losses[0], losses[1]) {
		t.Errorf("the ranks ended with %q after the losses %v", weights, losses)
	}
	saved, _, err := u.OpenOutput(t.Context(), u.workspace, job.id, model)
	check(t, err)
	defer func() { _ = saved.Close() }()
	if data, err := io.ReadAll(saved); err != nil || len(data) < 100 {
		t.Errorf("%s has %d bytes: %v", model, len(data), err)
	}
}
