package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
)

func srunTorchrun(t *testing.T, u, _ *user) {
	environment := os.Getenv("TRAINYARD_TEST_PYTORCH")
	testenv.Need(t, environment != "", "set TRAINYARD_TEST_PYTORCH to the folder of a conda environment with PyTorch")
	s := u.follow(u.example("pytorch-ddp"), "train.sbatch", "--python-env", environment).succeeds()
	expectLearned(t, s.job, "model.pt")
	s.expectFileLikeLog("logs/ddp-" + s.arg() + ".out")

	bare := u.followSlurm("-N 2", `srun sh -c 'echo $PET_NODE_RANK $PET_NNODES $PET_MASTER_ADDR ${RANK-none}'`).succeeds()
	bare.expectTexts("worker-1", "1 2 worker-0 none")
}

func needOpenMPI(t *testing.T) {
	testenv.Program(t, "ompi_info")
	testenv.Need(t, exec.Command("/usr/bin/python3", "-c", "import mpi4py").Run() == nil, "Debian's python3-mpi4py is not installed")
}

func expectAllReduce(j job) {
	j.user.t.Helper()
	for instance := range 2 {
		name := fmt.Sprint("worker-", instance)
		line := func(rank int) string { return fmt.Sprintf("rank %d of 4 on %s has the sum 10", rank, name) }
		j.expectSorted(name, line(2*instance), line(2*instance+1))
	}
}

// openMPI runs as the tests' user, who in CI is root.
func openMPI(t *testing.T, admin, member *user) {
	needOpenMPI(t)
	expectAllReduce(member.follow(member.example("mpi-allreduce"), "job.yaml", "--code", ".").succeeds().job)

	// Slurm's variables must not send mpirun to the real srun.
	dir := admin.example("mpi-allreduce")
	check(t, os.WriteFile(dir+"/job.sh", []byte(`#!/bin/bash
#SBATCH -N 2 --ntasks-per-node=2
srun --mpi=pmix /usr/bin/python3 allreduce.py
[ "$(mpirun hostname | sort | xargs)" = "worker-0 worker-0 worker-1 worker-1" ] || exit
mpirun sh -c '[ $OMPI_COMM_WORLD_RANK != 3 ] || exit 7' 2>/dev/null
[ $? = 7 ]
`), 0o644))
	expectAllReduce(admin.follow(dir, "job.sh").succeeds().job)
}

func TestOpenMPIUnderAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	needOpenMPI(t)
	server := startServer(t, withUID(54321))
	needNamespaces(t, server)
	expectAllReduce(server.admin.follow(server.admin.example("mpi-allreduce"), "job.yaml", "--code", ".").succeeds().job)
}

func vertexVariables(t *testing.T, _, u *user) {
	gate := newGate(t)
	pool := func(replicas int, then string) string {
		return fmt.Sprintf(`{machineSpec: {machineType: n1-standard-4}, replicaCount: %d, containerSpec: {imageUri: trainer, command: [bash, -c, %q],
  env: [{name: Z, value: z}, {name: A, value: "$(Z) $$(Z) $(NONE) $Z"}]}}`, replicas, `echo "$CLUSTER_SPEC"; echo "$TF_CONFIG"; echo "$A $AIP_MODEL_DIR"; `+gate.wait+then)
	}
	const lingers = "; sleep 600"
	s := u.follow(u.folderWith("config.yaml", "workerPoolSpecs: ["+pool(1, "")+", "+pool(2, lingers)+", {}, "+pool(1, lingers)+"]"), "config.yaml", "--ignore-image")
	gate.awaitArrivals(4)
	gate.open()
	s.succeeds()
	type config struct {
		Cluster     map[string][]string
		Environment string
		Task        struct {
			Type  string
			Index int
		}
		Job map[string]any
	}
	for instance, want := range map[string]string{"chief-0": "workerpool0 0 chief 0", "worker-1": "workerpool1 1 worker 1", "evaluator-0": "workerpool3 0 evaluator 0"} {
		lines := s.texts(instance)
		spec, tf := decodeJSON[config](t, lines[0]), decodeJSON[config](t, lines[1])
		if fmt.Sprint(spec.Task.Type, " ", spec.Task.Index, " ", tf.Task.Type, " ", tf.Task.Index) != want || len(spec.Cluster) != 3 || len(tf.Cluster) != 2 ||
			!slices.Equal(spec.Cluster["workerpool1"], tf.Cluster["worker"]) || spec.Environment != "cloud" || spec.Job == nil ||
			lines[2] != "z $(Z) $(NONE) $Z /trainyard/output/model/" {
			t.Errorf("%s saw %q", instance, lines)
		}
	}
}

// vertexTensorFlow is no part of CI, for TensorFlow's size.
func vertexTensorFlow(t *testing.T, u, _ *user) {
	environment := os.Getenv("TRAINYARD_TEST_TENSORFLOW")
	if environment == "" {
		t.Skip("set TRAINYARD_TEST_TENSORFLOW to the folder of a conda environment with tensorflow-cpu")
	}
	s := u.follow(u.example("vertex-tensorflow"), "config.yaml", "--ignore-image", "--code", ".", "--python-env", environment)
	s.awaitState(client.Succeeded)
	weights := map[string]bool{}
	for _, instance := range []string{"chief-0", "worker-0", "worker-1"} {
		log := strings.Join(s.texts(instance), "\n")
		losses := lossesIn(t, log)
		if weights[printedWeights.FindString(log)] = true; !strings.Contains(log, "one of 3 replicas") || len(losses) == 0 || losses[len(losses)-1] > losses[0]/100 {
			t.Errorf("%s did not learn:\n%s", instance, log)
		}
		t.Log(instance, losses, printedWeights.FindString(log))
	}
	if len(weights) != 1 || weights[""] {
		t.Errorf("the replicas ended with %v", weights)
	}
	u.call("GET", s.path()+"/outputs/file?path=model/weights.pb", "").expect(200)
}
