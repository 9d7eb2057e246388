package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// Submission asks for one component per group, which makes a heterogeneous job of several.
func (m manager) Submission(_ context.Context, _ batch.Run, r batch.Request) (s batch.Submission, err error) {
	site, gres, err := m.siteOptions(r)
	if err != nil {
		return s, err
	}
	s.Args = []string{"sbatch", "--parsable", "--output=" + r.Dir + "/" + keeper.LogFile, "--open-mode=append", "--export=ALL"}
	s.Plan.Local = r.Launches || len(r.Groups) == 1 && len(r.Groups[0].Nodes) == 1
	for i, group := range r.Groups {
		if i > 0 {
			s.Args = append(s.Args, ":")
		}
		// The last of an option counts: the admin's over the script's, and ours over both.
		s.Args = slices.Concat(s.Args, site, m.poolOptions(r, group), sizeOptions(r, group, gres), m.settings.Options,
			[]string{"--job-name=" + r.Name, "--no-requeue"})

		step := keeper.Step{First: len(s.Plan.Nodes), Count: len(group.Nodes), Args: stepOptions(r, group)}
		if len(r.Groups) > 1 {
			step.Args = append(step.Args, fmt.Sprint("--het-group=", i))
		}
		if i == 0 && s.Plan.Local {
			step.First, step.Count, step.Args = 1, step.Count-1, append(step.Args, "--exclude="+keeper.NodeName)
		}
		if step.Count > 0 {
			step.Args = append(step.Args, fmt.Sprint("--nodes=", step.Count), fmt.Sprint("--ntasks=", step.Count))
			s.Plan.Steps = append(s.Plan.Steps, step)
		}
		s.Plan.Nodes = append(s.Plan.Nodes, group.Seats()...)
	}
	return s, nil
}

// stepOptions start the runners' step. It sees all of each node's part and holds none of it, so a script's own srun never waits.
func stepOptions(r batch.Request, group batch.Group) []string {
	args := []string{
		"srun", "--job-name=trainyard", "--overlap", "--whole", "--mem=0", "--ntasks-per-node=1", "--distribution=block",
		"--cpu-bind=none", "--mpi=none", "--kill-on-bad-exit=0", "--wait=0", "--export=ALL", "--input=none",
	}
	if gpus := group.PerNode().GPUs; gpus > 0 && (r.Script == nil || gpus*len(group.Nodes) == group.Total().GPUs) {
		return append(args, "--gres=gpu:"+typed(group, gpus))
	}
	return append(args, "--gres=none")
}

func typed(group batch.Group, gpus int) string {
	return strings.TrimPrefix(group.GPUType+":"+strconv.Itoa(gpus), ":")
}

func (m manager) poolOptions(r batch.Request, group batch.Group) (args []string) {
	for _, option := range [][2]string{
		{"partition", cmp.Or(group.Queue, m.settings.Partition)}, {"account", m.settings.Account}, {"exclude", strings.Join(group.Excluded, ",")},
	} {
		if option[1] != "" {
			args = append(args, "--"+option[0]+"="+option[1])
		}
	}
	if r.Minutes > 0 {
		args = append(args, fmt.Sprint("--time=", r.Minutes))
	}
	return args
}

// siteOptions hands on what a script asks of the cluster, except what would get it more than its roles say.
func (manager) siteOptions(r batch.Request) (args, gres []string, err error) {
	if r.Script == nil {
		return nil, nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(r.Script.Site)) {
		switch value := r.Script.Site[name]; {
		case !slices.Contains(jobspec.Slurm.SiteOptions(), name):
			return nil, nil, batch.Refuse("--%s is not handed on to Slurm", name)
		case name == "nodelist" && strings.Contains(value, "/"):
			return nil, nil, batch.Refuse("--nodelist must name nodes, not a file")
		case name == "gres" && batch.Says(value, "gpu", "mps", "shard"):
			return nil, nil, batch.Refuse("--gres=%s asks for GPUs that the job's roles do not have", value)
		case name == "gres":
			gres = []string{value}
		default:
			args = append(args, "--"+name+"="+value)
		}
	}
	return args, gres, nil
}

// sizeOptions take every amount from the roles, which the quota has counted. What
// a script wrote chooses only their form, since that decides what its srun does.
func sizeOptions(r batch.Request, group batch.Group, gres []string) []string {
	nodes, each, total := len(group.Nodes), group.PerNode(), group.Total()
	args := []string{fmt.Sprintf("--nodes=%d-%[1]d", nodes)}
	add := func(name string, value any) { args = append(args, fmt.Sprint("--", name, "=", value)) }
	given := func(name string) int {
		value, _ := strconv.Atoi(group.Given[name][strings.LastIndexByte(group.Given[name], ':')+1:]) // 0 if it was not
		return value
	}

	switch {
	case r.Script != nil:
		if total.Tasks != nodes*each.Tasks || given("ntasks") > 0 {
			add("ntasks", total.Tasks)
		}
		if each.Tasks > 1 || given("ntasks-per-node") > 0 {
			add("ntasks-per-node", each.Tasks)
		}
		if perGPU := given("cpus-per-gpu"); perGPU > 0 && perGPU*each.GPUs <= each.CPUs {
			add("cpus-per-gpu", perGPU)
		} else if perTask := min(group.CPUsPerTask, max(1, each.CPUs/each.Tasks)); perTask > 1 || given("cpus-per-task") > 0 {
			add("cpus-per-task", perTask)
		}
	case r.Launches:
		add("ntasks-per-node", each.Tasks)
		add("cpus-per-task", max(1, each.CPUs/each.Tasks))
	default:
		add("ntasks-per-node", 1)
		add("cpus-per-task", each.CPUs)
	}

	switch perTask := given("gpus-per-task"); {
	case each.GPUs == 0:
	case perTask > 0 && perTask*total.Tasks == total.GPUs:
		add("ntasks", total.Tasks)
		add("gpus-per-task", typed(group, perTask))
	case r.Script != nil && total.GPUs != nodes*each.GPUs:
		add("gpus", typed(group, total.GPUs))
	case given("gpus") > 0:
		add("gpus", typed(group, total.GPUs))
		fallthrough
	case given("gpus-per-node") > 0:
		add("gpus-per-node", typed(group, each.GPUs))
	default:
		gres = append([]string{"gpu:" + typed(group, each.GPUs)}, gres...)
	}
	if len(gres) > 0 {
		add("gres", strings.Join(gres, ","))
	}

	switch perCPU := given("mem-per-cpu"); {
	case r.Spec.Takes(jobspec.ResourceMemory):
		add("mem", 0)
	case perCPU > 0 && int64(perCPU*each.CPUs) <= each.MiB():
		add("mem-per-cpu", fmt.Sprint(perCPU, "M"))
	case each.Memory > 0:
		add("mem", fmt.Sprint(each.MiB(), "M"))
	}
	if r.Spec.Takes(jobspec.ResourceCPUs) {
		args = append(args, "--exclusive")
	}
	return args
}
