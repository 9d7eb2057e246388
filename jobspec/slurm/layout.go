package slurm

import (
	"cmp"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// counts works out the nodes and the tasks in all, each from whatever else was given.
func (q *request) counts(r *reading.Reader) (nodes, tasks int) {
	tasks, perNode := q.tasks.n, q.tasksPerNode.n
	switch {
	case tasks > 0:
	case q.gpus.n > 0 && q.tasksPerGPU.n > 0:
		tasks = q.gpus.n * q.tasksPerGPU.n
	case q.gpus.n > 0 && q.gpusPerTask.n > 0:
		tasks = reading.Ceil(q.gpus.n, q.gpusPerTask.n)
	}
	switch {
	case perNode > 0 || q.gpusPerNode.n == 0:
	case q.tasksPerGPU.n > 0:
		perNode = q.gpusPerNode.n * q.tasksPerGPU.n
	case q.gpusPerTask.n > 0:
		perNode = max(1, q.gpusPerNode.n/q.gpusPerTask.n)
	}

	// needed is what the options leave no doubt about, and fitting what the pool's nodes call for.
	needed, fitting := 1, 1
	if tasks > 0 && perNode > 0 {
		needed = reading.Ceil(tasks, perNode)
	} else if tasks > 0 {
		fitting = r.HostsFor(tasks, q.cpusPerTask.n, q.gpusPerTask.n)
	}
	if q.gpus.n > 0 && q.gpusPerNode.n > 0 {
		needed = max(needed, reading.Ceil(q.gpus.n, q.gpusPerNode.n))
	} else if q.gpus.n > 0 {
		fitting = max(fitting, r.HostsFor(q.gpus.n, q.cpusPerGPU.n, 1))
	}
	if nodes = max(q.nodes.n, needed, fitting); q.nodes.Given() {
		if nodes = min(nodes, q.maxNodes); needed > nodes {
			r.Refuse(q.nodes.Line, "--nodes", "is %d, and the tasks or GPUs need %d at so many per node", nodes, needed)
		}
	}
	if tasks > 0 && tasks < nodes {
		r.Warn(cmp.Or(q.nodes.Line, q.tasks.Line), "%d tasks cannot use %d nodes, so the job gets %[1]d, as in Slurm", tasks, nodes)
		nodes = tasks
	}
	if q.gpus.n > 0 && q.gpus.n < nodes {
		r.Refuse(q.gpus.Line, "--gpus", "is the job's total, and must be at least one for each of its %d nodes; --gpus-per-node is for each", nodes)
	}
	// Slurm gives each node its full count, also where srun then starts fewer tasks.
	if q.tasksPerNode.n > 0 && q.tasks.n > 0 {
		return nodes, nodes * perNode
	}
	return nodes, cmp.Or(tasks, nodes*max(1, perNode))
}

func (q *request) host(nodes, tasks, i int) reading.Host {
	host := reading.Host{Tasks: reading.Share(tasks, nodes, i)}
	switch {
	case q.gpusPerNode.n > 0:
		host.GPUs = q.gpusPerNode.n
	case q.gpusPerTask.n > 0:
		host.GPUs = q.gpusPerTask.n * host.Tasks
	case q.gpus.n > 0:
		host.GPUs = reading.Share(q.gpus.n, nodes, i)
	case q.tasksPerGPU.n > 0:
		host.GPUs = reading.Ceil(host.Tasks, q.tasksPerGPU.n)
	}
	host.CPUs = max(host.Tasks*max(1, q.cpusPerTask.n), host.GPUs*q.cpusPerGPU.n, q.cpusPerNode.n)
	host.Memory = reading.Times(q.memory, map[string]int{"--mem": 1, "--mem-per-cpu": host.CPUs, "--mem-per-gpu": host.GPUs}[q.memoryOption.Name])
	return host
}

// addRoles gives the job the component's nodes.
func (q *request) addRoles(r *reading.Reader, name string) jobspec.Component {
	component := jobspec.Component{CPUsPerTask: q.cpusPerTask.n, Given: q.given}
	nodes, tasks := q.counts(r)
	size := cmp.Or(q.nodes, q.tasks, q.gpus).Setting
	if !r.CheckHosts(size, nodes) {
		return component
	}
	if tasks > nodes*jobspec.MaxTasks {
		r.Refuse(size.Line, cmp.Or(size.Name, "the script"), "comes to more than %d tasks on a node", jobspec.MaxTasks)
		return component
	}
	hosts := make([]reading.Host, nodes)
	for i := range hosts {
		hosts[i] = q.host(nodes, tasks, i)
	}
	q.checkGPUs(r, hosts)
	if q.memoryOption.Given() && q.memory == 0 && !r.Spec.Takes(jobspec.ResourceMemory) {
		r.Spec.Batch.Whole = append(r.Spec.Batch.Whole, jobspec.ResourceMemory)
	}
	for _, role := range r.AddHosts(name, hosts) {
		component.Roles = append(component.Roles, r.Spec.Roles[role].Name)
		r.At("roles", size.Line)
		r.At(reading.RoleField(role, ""), size.Line)
		r.At(reading.RoleField(role, "gpus"), cmp.Or(q.gpusPerNode, q.gpusPerTask, q.gpus).Line)
		r.At(reading.RoleField(role, "cpus"), cmp.Or(q.cpusPerTask, q.cpusPerGPU, q.tasksPerNode).Line)
		r.At(reading.RoleField(role, "memory"), q.memoryOption.Line)
		r.WantGPUs(role, q.modelLine, q.models...)
	}
	return component
}

// checkGPUs names the options about GPUs that the hosts do not bear out.
func (q *request) checkGPUs(r *reading.Reader, hosts []reading.Host) {
	total := 0
	for _, host := range hosts {
		total += host.GPUs
	}
	if first := hosts[0]; first.GPUs < first.Tasks*q.gpusPerTask.n {
		r.Refuse(q.gpusPerTask.Line, "--gpus-per-task", "needs %d GPUs on a node, and %s gives it %d", first.Tasks*q.gpusPerTask.n, q.gpusPerNode.Name, first.GPUs)
	} else if q.gpus.n > 0 && total != q.gpus.n {
		r.Refuse(q.gpus.Line, "--gpus", "is %d, and the options per node or per task come to %d", q.gpus.n, total)
	}
	if each := q.tasksPerGPU; each.n > 0 && q.tasksPerNode.n > 0 && hosts[0].Tasks != hosts[0].GPUs*each.n {
		r.Warn(each.Line, "--ntasks-per-gpu does not hold: --ntasks-per-node gives a node %d tasks, for %d GPUs", hosts[0].Tasks, hosts[0].GPUs)
	}
	for _, s := range []reading.Setting{q.cpusPerGPU.Setting, q.memoryOption} {
		if total == 0 && (s.Name == "--cpus-per-gpu" || s.Name == "--mem-per-gpu") {
			r.Warn(s.Line, "%s is ignored: the script asks for no GPUs", s.Name)
		}
	}
}
