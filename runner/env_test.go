package runner

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
)

func TestVariables(t *testing.T) {
	var gang []wire.Peer
	spec := jobspec.Spec{Roles: []jobspec.Role{{Name: "ps"}, {Name: "worker", GPUs: 4 * jobspec.One}, {Name: "evaluator"}, {Name: "master"}, {Name: "extra"}}}
	for i, member := range spec.WithDefaults().Instances() {
		gang = append(gang, wire.Peer{
			Name: member.Name, Role: member.Role.Name, Rank: member.Rank, GPUs: member.Role.GPUs,
			Endpoint: wire.Endpoint{Host: member.Name, Ports: []int{100 + i, 200 + i}},
		})
	}
	const cluster = `{"cluster":{"chief":["master-0:200"],"ps":["ps-0:203"],"worker":["worker-0:201","extra-0:202"]},"task":`
	for _, c := range []struct {
		framework jobspec.Framework
		instance  string
		own, want variables
	}{
		{jobspec.PyTorch, "worker-0", nil, variables{
			"RANK": "1", "WORLD_SIZE": "3", "LOCAL_RANK": "0", "MASTER_ADDR": "master-0", "MASTER_PORT": "100", "NPROC_PER_NODE": "4",
			"PET_NNODES": "3", "PET_NODE_RANK": "1", "PET_NPROC_PER_NODE": "4", "PET_MASTER_ADDR": "master-0", "PET_MASTER_PORT": "100",
			"PYTHONUNBUFFERED": "1", "TRAINYARD_HOSTS": "master-0,worker-0,extra-0", "TF_CONFIG": "",
		}},
		{jobspec.PyTorch, "master-0", variables{"MASTER_PORT": "9", "WORLD_SIZE": "12", "CUDA_VISIBLE_DEVICES": "7", "TRAINYARD_ATTEMPT": "9"}, variables{
			"PET_MASTER_PORT": "9", "WORLD_SIZE": "12", "PET_NNODES": "3", "NPROC_PER_NODE": "1", "CUDA_VISIBLE_DEVICES": "0,1", "TRAINYARD_ATTEMPT": "2",
		}},
		{jobspec.PyTorch, "ps-0", nil, variables{"RANK": "", "WORLD_SIZE": "3", "PET_NODE_RANK": ""}},
		{jobspec.TensorFlow, "extra-0", nil, variables{"TF_CONFIG": cluster + `{"index":1,"type":"worker"}}`}},
		{jobspec.TensorFlow, "evaluator-0", nil, variables{"TF_CONFIG": cluster + `{"index":0,"type":"evaluator"}}`}},
		{jobspec.JAX, "extra-0", nil, variables{"JAX_COORDINATOR_ADDRESS": "master-0:100", "JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": "2"}},
		{jobspec.XGBoost, "worker-0", nil, variables{"DMLC_TRACKER_URI": "master-0", "DMLC_TRACKER_PORT": "100", "DMLC_NUM_WORKER": "3", "DMLC_TASK_ID": "1"}},
	} {
		job := &wire.Assignment{Framework: c.framework, Instance: c.instance, Env: c.own, Attempt: 2}
		env, err := environment(Boot{VisibleDevices: "0,1"}, sandbox.Folders{}, job, gang)
		check(t, err)
		for name, want := range c.want {
			if env[name] != want {
				t.Errorf("%s, %s: %s=%s, want %s", c.framework, c.instance, name, env[name], want)
			}
		}
	}
}

// The values are written out, as in docs/limits.md.
func TestLimitOfTheListsOfAGang(t *testing.T) {
	largest := func(framework jobspec.Framework, nameLength int) (variables, error) {
		role, gang := strings.Repeat("x", nameLength), make([]wire.Peer, 4096)
		for i := range gang {
			name := fmt.Sprint(role, "-", i)
			gang[i] = wire.Peer{Name: name, Role: role, Index: i, Rank: i, Endpoint: wire.Endpoint{Host: name, Ports: []int{20000}}}
		}
		return environment(Boot{}, sandbox.Folders{}, &wire.Assignment{Framework: framework, Instance: gang[0].Name}, gang)
	}
	for _, c := range []struct {
		framework jobspec.Framework
		variable  string
		longest   int
	}{{jobspec.PyTorch, "TRAINYARD_HOSTS", 26}, {jobspec.TensorFlow, "TF_CONFIG", 18}} {
		env, err := largest(c.framework, c.longest)
		check(t, err)
		cmd := exec.Command("/bin/sh", "-c", `printf %s "$`+c.variable+`"`)
		cmd.Env = env.list()
		if seen, err := cmd.Output(); err != nil || string(seen) != env[c.variable] {
			t.Errorf("a command saw %d of the %d bytes of %s: %v", len(seen), len(env[c.variable]), c.variable, err)
		}
		_, err = largest(c.framework, c.longest+1)
		if refusal, ok := errors.AsType[*startError](err); !ok || !strings.HasPrefix(refusal.message, c.variable) || refusal.advice == "" {
			t.Errorf("past the limit of %s, the error is %v", c.variable, err)
		}
	}
}

func TestPythonEnvironments(t *testing.T) {
	dir := t.TempDir()
	const python = "#!/bin/sh\necho \"$1|$VIRTUAL_ENV|$CONDA_DEFAULT_ENV|$SCRIPT|$STORED|$OWN\""
	for name, text := range map[string]string{
		"venv/bin/python": python, "my conda/bin/python": python,
		"my conda/conda-meta/state":          `{"env_vars": {"STORED": "stored", "OWN": "stored"}}`,
		"my conda/etc/conda/activate.d/a.sh": "export SCRIPT=sourced",
	} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	b := newBed(t)
	for env, want := range map[string]string{"venv": "a b|" + dir + "/venv||||own", "my conda": "a b||my conda|sourced|stored|own"} {
		for _, job := range []wire.Assignment{{Command: "python 'a b'"}, {Args: []string{"python", "a b"}}} {
			job.PythonEnv, job.Env = filepath.Join(dir, env), variables{"OWN": "own"}
			if got := b.run(job).Text(); !slices.Equal(got, []string{want}) {
				t.Errorf("%+v printed %q, want %q", job, got, want)
			}
		}
	}
}

func TestReservedPortsAreFreeAndNeverShared(t *testing.T) {
	// So many that picking at random would repeat one almost surely.
	seen := map[int]bool{}
	for range 200 {
		ports, err := reservePorts(portsPerInstance)
		check(t, err)
		for _, port := range ports {
			if seen[port] {
				t.Fatalf("port %d was reserved twice", port)
			}
			seen[port] = true
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			check(t, err)
			if tcpFree(port) {
				t.Errorf("port %d counts as free while it is bound", port)
			}
			check(t, listener.Close())
		}
	}
}

func TestPortsAvoidTheEphemeralRange(t *testing.T) {
	for setting, want := range map[string][2]int{
		"": {20000, 29399}, "32768\t60999\n": {20000, 29399}, "1024 60999": {61000, 65535}, "15000 65000": {5601, 14999}, "1024 65535": {20000, 29399},
	} {
		if first, last := portRange(setting); [2]int{first, last} != want {
			t.Errorf("%q: got %d to %d, want %v", setting, first, last, want)
		}
	}
}
