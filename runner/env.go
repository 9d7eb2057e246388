package runner

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
)

type variables map[string]string

func (v variables) list() []string {
	list := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// environment returns the command's variables. The job's own win, except over
// those that state who the instance is and what it was given.
func environment(boot Boot, folders sandbox.Folders, job *wire.Assignment, gang []wire.Peer) (variables, error) {
	at := slices.IndexFunc(gang, func(peer wire.Peer) bool { return peer.Name == job.Instance })
	if at < 0 || slices.ContainsFunc(gang, func(peer wire.Peer) bool { return len(peer.Ports) == 0 }) {
		return nil, fmt.Errorf("the server sent a gang without %s, or without ports", job.Instance)
	}
	self := gang[at]

	env := variables{}
	maps.Copy(env, boot.Env)
	maps.Copy(env, variables{"HOME": folders.Home, "TMPDIR": folders.Temp, "PYTHONUNBUFFERED": "1", "HOSTNAME": self.Host})
	maps.Copy(env, gangVariables(self, gang))
	own := variables(job.Env)
	if job.Vertex != nil {
		maps.Copy(env, vertexVariables(job, folders.Output, self, gang))
		own = expandReferences(own, env)
		maps.Copy(own, job.Secrets) // which are no templates
	}
	// Twice, so that a job's own MASTER_PORT or NPROC_PER_NODE also reaches the framework's variables.
	maps.Copy(env, own)
	maps.Copy(env, frameworkVariables(job.Framework, env, self, gang))
	maps.Copy(env, own)
	maps.Copy(env, variables{
		"PWD":                  folders.Work,
		"TRAINYARD_WORKSPACE":  job.Workspace,
		"TRAINYARD_JOB_ID":     strconv.FormatInt(job.JobID, 10),
		"TRAINYARD_JOB_NAME":   job.JobName,
		"TRAINYARD_ATTEMPT":    strconv.Itoa(job.Attempt),
		"TRAINYARD_INSTANCE":   self.Name,
		"TRAINYARD_ROLE":       self.Role,
		"TRAINYARD_ROLE_INDEX": strconv.Itoa(self.Index),
		"TRAINYARD_PORT":       ownPort(self),
		"TRAINYARD_HOSTS":      hosts(ranked(gang)),
		"TRAINYARD_OUTPUT_DIR": folders.Output,
	})
	boot.limitDevices(env)
	return env, checkGangLists(env)
}

// checkGangLists names a list of hosts that is too long, of which Linux would only say "argument list too long".
func checkGangLists(env variables) error {
	for _, name := range []string{"TRAINYARD_HOSTS", "TF_CONFIG", "CLUSTER_SPEC"} {
		if size := len(name + "=" + env[name]); size > jobspec.MaxArgBytes {
			return &startError{
				code:    codeNotRunnable,
				message: fmt.Sprintf("%s, which lists the job's hosts, takes %d bytes, and a variable may have %d", name, size, jobspec.MaxArgBytes),
				advice:  "Give the roles shorter names, or use fewer instances.",
			}
		}
	}
	return nil
}

func gangVariables(self wire.Peer, gang []wire.Peer) variables {
	env := variables{
		"MASTER_ADDR":    gang[0].Host,
		"MASTER_PORT":    strconv.Itoa(gang[0].Ports[0]),
		"WORLD_SIZE":     strconv.Itoa(len(ranked(gang))),
		"NPROC_PER_NODE": strconv.Itoa(max(1, self.GPUs.Ceil())),
	}
	if self.Rank != jobspec.NoRank {
		rank := strconv.Itoa(self.Rank)
		maps.Copy(env, variables{"RANK": rank, "NODE_RANK": rank, "LOCAL_RANK": "0"})
	}
	return env
}

func frameworkVariables(framework jobspec.Framework, env variables, self wire.Peer, gang []wire.Peer) variables {
	if framework == jobspec.TensorFlow {
		return variables{"TF_CONFIG": tfConfig(self, gang)}
	}
	if self.Rank == jobspec.NoRank {
		return nil
	}
	// A job may set WORLD_SIZE to its number of processes; these count instances.
	rank, size := strconv.Itoa(self.Rank), strconv.Itoa(len(ranked(gang)))
	switch framework {
	case jobspec.PyTorch, "":
		return variables{
			"PET_NNODES": size, "PET_NODE_RANK": rank, "PET_NPROC_PER_NODE": env["NPROC_PER_NODE"],
			"PET_MASTER_ADDR": env["MASTER_ADDR"], "PET_MASTER_PORT": env["MASTER_PORT"],
		}
	case jobspec.XGBoost:
		return variables{
			"DMLC_TRACKER_URI": env["MASTER_ADDR"], "DMLC_TRACKER_PORT": env["MASTER_PORT"],
			"DMLC_NUM_WORKER": size, "DMLC_TASK_ID": rank,
		}
	case jobspec.JAX:
		return variables{
			"JAX_COORDINATOR_ADDRESS": net.JoinHostPort(env["MASTER_ADDR"], env["MASTER_PORT"]),
			"JAX_NUM_PROCESSES":       size, "JAX_PROCESS_ID": rank,
		}
	}
	return nil
}

func tfConfig(self wire.Peer, gang []wire.Peer) string {
	cluster, task := tfCluster(self, gang)
	config, _ := json.Marshal(map[string]any{"cluster": cluster, "task": task}) // strings and numbers cannot fail
	return string(config)
}

// tfCluster describes the gang in the four task types that TensorFlow knows.
func tfCluster(self wire.Peer, gang []wire.Peer) (cluster map[string][]string, task map[string]any) {
	cluster = map[string][]string{}
	for _, peer := range gang {
		kind := jobspec.RoleWorker
		switch {
		case peer.Rank == jobspec.NoRank:
			kind = peer.Role
		case peer.Rank == 0 && (peer.Role == jobspec.RoleChief || peer.Role == jobspec.RoleMaster):
			kind = jobspec.RoleChief
		}
		if peer.Name == self.Name {
			task = map[string]any{"type": kind, "index": len(cluster[kind])}
		}
		cluster[kind] = append(cluster[kind], net.JoinHostPort(peer.Host, ownPort(peer)))
	}
	// Evaluators run no server, and the others must not wait for one.
	delete(cluster, jobspec.RoleEvaluator)
	return cluster, task
}

func ownPort(peer wire.Peer) string { return strconv.Itoa(peer.Ports[len(peer.Ports)-1]) }

func ranked(gang []wire.Peer) []wire.Peer {
	return slices.DeleteFunc(slices.Clone(gang), func(peer wire.Peer) bool { return peer.Rank == jobspec.NoRank })
}

func hosts(peers []wire.Peer) string {
	names := make([]string, len(peers))
	for i, peer := range peers {
		names[i] = peer.Host
	}
	return strings.Join(names, ",")
}
