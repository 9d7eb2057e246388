package launch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// The host files.
const (
	perSlotFile  = "hosts"         // a name for each slot
	mpiFile      = "hosts.mpi"     // NAME slots=N
	hydraFile    = "hosts.hydra"   // NAME:N
	trainersFile = "hosts.trainer" // NAME slots=N, with a slot for each GPU
)

// Allocation is what a script's variables say beyond the gang.
type Allocation struct {
	Queue, SubmitDir string
	Attempt          int
	// Array is nil for a job outside one.
	Array *jobspec.Array
	// Began and Ends are Unix times; Ends is 0 without a limit.
	Began, Ends int64
	// Output and Error are the script's files.
	Output, Error string
}

func (g *Gang) hostFile(format string, nodes []int, count func(Node) int) string {
	var text strings.Builder
	for _, node := range nodes {
		if n := g.Nodes[node]; count(n) > 0 {
			fmt.Fprintf(&text, format+"\n", n.Host, count(n))
		}
	}
	return text.String()
}

func (g *Gang) hostFiles() map[string]string {
	return map[string]string{
		perSlotFile:  strings.Join(g.hosts(g.spread(g.all(), slots)), "\n") + "\n",
		mpiFile:      g.hostFile("%s slots=%d", g.all(), slots),
		hydraFile:    g.hostFile("%s:%d", g.all(), slots),
		trainersFile: g.hostFile("%s slots=%d", g.all(), g.trainers),
	}
}

// Variables returns what the instance's programs need to find their peers. A job's own may replace any.
func (g *Gang) Variables(a Allocation) map[string]string {
	env := g.mpiVariables()
	env["TRAINYARD_HOSTFILE"] = g.file(mpiFile)
	switch g.dialect() {
	case jobspec.LSF:
		maps.Copy(env, g.lsfVariables(a))
	case jobspec.Slurm:
		maps.Copy(env, g.slurmVariables(a))
	}
	return env
}

// Lead puts the stand-ins first on a PATH, and names their folder.
func (g *Gang) Lead(env map[string]string) {
	env[DirVariable], env["PATH"] = g.Dir, strings.TrimSuffix(g.standIn("")+":"+env["PATH"], ":")
	// Open MPI warns of a user who has no login shell, as a service's often has not.
	env["SHELL"] = cmp.Or(env["SHELL"], inShell(nil)[0])
}

func (g *Gang) lsfVariables(a Allocation) variables {
	perSlot := g.hosts(g.spread(g.all(), slots))
	env := variables{
		"LSB_JOBID": fmt.Sprint(g.Facts.JobID), "LSB_BATCH_JID": fmt.Sprint(g.Facts.JobID), "LSB_JOBINDEX": "0", "LSB_JOBNAME": g.Facts.Name,
		"LSB_QUEUE": a.Queue, "LS_SUBCWD": a.SubmitDir, "LSB_SUB_HOST": g.Batch.SubmitHost, "LSB_SUB_USER": g.Facts.User,
		"LSB_MCPU_HOSTS":    strings.Join(strings.Fields(g.hostFile("%s %d", g.all(), slots)), " "),
		"LSB_DJOB_NUMPROC":  strconv.Itoa(len(perSlot)),
		"LSB_DJOB_HOSTFILE": g.file(perSlotFile), "LSB_DJOB_RANKFILE": g.file(perSlotFile), "LSB_AFFINITY_HOSTFILE": g.file(perSlotFile),
		"LSB_MAX_NUM_PROCESSORS": strconv.Itoa(len(perSlot)), "LSB_OUTPUTFILE": a.Output, "LSB_ERRORFILE": a.Error,
	}
	// LSF leaves it out too, when it is longer than a variable may be.
	if hosts := strings.Join(perSlot, " "); len(hosts) < jobspec.MaxArgBytes/2 {
		env["LSB_HOSTS"] = hosts
	}
	if a.Array != nil {
		id, index := g.Facts.ArrayID, g.Facts.Index
		maps.Copy(env, variables{
			"LSB_JOBID": fmt.Sprint(id), "LSB_BATCH_JID": fmt.Sprintf("%d[%d]", id, index), "LSB_JOBNAME": fmt.Sprintf("%s[%d]", g.Facts.Name, index),
			"LSB_JOBINDEX": strconv.Itoa(index), "LSB_JOBINDEX_END": strconv.Itoa(slices.Max(a.Array.Indexes)), "LSB_JOBINDEX_STEP": strconv.Itoa(stepOf(a.Array)),
		})
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return env
}

// stepOf is 1 unless the indexes are evenly spaced.
func stepOf(array *jobspec.Array) int {
	step := 1
	for i := 1; i < len(array.Indexes); i++ {
		if gap := array.Indexes[i] - array.Indexes[i-1]; i == 1 {
			step = gap
		} else if gap != step {
			return 1
		}
	}
	return step
}

func (g *Gang) slurmVariables(a Allocation) variables {
	self, id := g.Nodes[g.Self], fmt.Sprint(g.Facts.JobID)
	env := g.componentVariables(self.Component)
	maps.Copy(env, variables{
		"SLURM_JOB_ID": id, "SLURM_JOBID": id, "SLURM_JOB_NAME": g.Facts.Name, "SLURM_JOB_USER": g.Facts.User, "SLURM_JOB_UID": strconv.Itoa(os.Getuid()),
		"SLURM_JOB_PARTITION": a.Queue, "SLURM_CLUSTER_NAME": "trainyard", "SLURM_SUBMIT_DIR": a.SubmitDir, "SLURM_SUBMIT_HOST": g.Batch.SubmitHost,
		"SLURM_JOB_ACCOUNT": g.Batch.Site["account"], "SLURM_JOB_QOS": g.Batch.Site["qos"], "SLURM_JOB_START_TIME": fmt.Sprint(a.Began),
		"SLURMD_NODENAME": self.Host, "SLURM_CPUS_ON_NODE": strconv.Itoa(self.CPUs), "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0",
	})
	if self.GPUs > 0 {
		env["SLURM_GPUS_ON_NODE"], env["SLURM_JOB_GPUS"] = strconv.Itoa(self.GPUs), joinNumbers(upTo(self.GPUs))
	}
	if a.Ends > 0 {
		env["SLURM_JOB_END_TIME"] = fmt.Sprint(a.Ends)
	}
	if a.Attempt > 1 {
		env["SLURM_RESTART_COUNT"] = strconv.Itoa(a.Attempt - 1)
	}
	if a.Array != nil {
		maps.Copy(env, variables{
			"SLURM_ARRAY_JOB_ID": fmt.Sprint(g.Facts.ArrayID), "SLURM_ARRAY_TASK_ID": strconv.Itoa(g.Facts.Index),
			"SLURM_ARRAY_TASK_COUNT": strconv.Itoa(len(a.Array.Indexes)), "SLURM_ARRAY_TASK_STEP": strconv.Itoa(stepOf(a.Array)),
			"SLURM_ARRAY_TASK_MIN": strconv.Itoa(slices.Min(a.Array.Indexes)), "SLURM_ARRAY_TASK_MAX": strconv.Itoa(slices.Max(a.Array.Indexes)),
		})
	}
	for number := range g.Batch.Components {
		env["SLURM_HET_SIZE"] = strconv.Itoa(len(g.Batch.Components))
		for name, value := range g.componentVariables(number) {
			env[fmt.Sprintf("%s_HET_GROUP_%d", name, number)] = value
		}
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return env
}

func (g *Gang) component(number int) (nodes []int, given map[string]string) {
	nodes = slices.DeleteFunc(g.all(), func(node int) bool { return g.Nodes[node].Component != number })
	if number < len(g.Batch.Components) {
		return nodes, g.Batch.Components[number].Given
	}
	return nodes, g.Batch.Given
}

// componentVariables describe an allocation. Some exist only if their option was written.
func (g *Gang) componentVariables(number int) variables {
	nodes, given := g.component(number)
	list, size := compressHosts(g.hosts(nodes)), strconv.Itoa(len(nodes))
	env := variables{
		"SLURM_JOB_NODELIST": list, "SLURM_NODELIST": list, "SLURM_JOB_NUM_NODES": size, "SLURM_NNODES": size,
		"SLURM_TASKS_PER_NODE":    compressCounts(each(nodes, func(node int) int { return g.Nodes[node].Slots })),
		"SLURM_JOB_CPUS_PER_NODE": compressCounts(each(nodes, func(node int) int { return g.Nodes[node].CPUs })),
		"SLURM_MEM_PER_NODE":      given["mem"],
	}
	for _, option := range strings.Fields("ntasks-per-node ntasks-per-gpu cpus-per-task cpus-per-gpu gpus gpus-per-node gpus-per-task mem-per-cpu mem-per-gpu") {
		env["SLURM_"+strings.ToUpper(strings.ReplaceAll(option, "-", "_"))] = given[option]
	}
	if cmp.Or(given["ntasks"], given["ntasks-per-node"], given["ntasks-per-gpu"]) != "" {
		// With --ntasks-per-node there may be more slots than tasks.
		tasks := cmp.Or(given["ntasks"], strconv.Itoa(len(g.spread(nodes, slots))))
		env["SLURM_NTASKS"], env["SLURM_NPROCS"] = tasks, tasks
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return env
}

func upTo(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func joinNumbers(numbers []int) string { return strings.Join(each(numbers, strconv.Itoa), ",") }

// Narrow leaves a task the GPUs at some positions of those that it would see.
func Narrow(env map[string]string, devices []int) {
	if devices == nil {
		return
	}
	listed, limited := env[visibleDevices]
	own := strings.Split(listed, ",")
	var kept []string
	for _, at := range devices {
		if !limited {
			kept = append(kept, strconv.Itoa(at))
		} else if at < len(own) {
			kept = append(kept, own[at])
		}
	}
	env[visibleDevices] = strings.Join(kept, ",")
}
