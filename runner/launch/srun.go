package launch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

const srunSyntax syntax = `nodes|N= ntasks|n= ntasks-per-node|tasks-per-node= cpus-per-task|c= nodelist|w= exclude|x= relative|r=
	gres= gpus|G= gpus-per-node= gpus-per-task= gpu-bind= distribution|m= het-group|pack-group= exclusive? exact overlap
	export= chdir|D= label|l output|o= error|e= input|i= open-mode= kill-on-bad-exit|K? mpi= job-name|J=
	` + srunWarned + srunIdle

// srunWarned are options that would change what runs.
const srunWarned = ` container= container-image= container-mounts= container-name= container-workdir= container-env= multi-prog pty
	prolog= epilog= task-prolog= task-epilog= bcast? signal= ntasks-per-gpu= time|t= `

// srunIdle are options about an allocation, binding or messages, which mean nothing here.
const srunIdle = ` account|A= acctg-freq= begin|b= comment= constraint|C= cores-per-socket= cpu-bind|cpu_bind= cpu-freq= cpus-per-gpu=
	dependency|d= gres-flags= hint= immediate|I? jobid= licenses|L= mail-type= mail-user= mem= mem-bind|mem_bind= mem-per-cpu= mem-per-gpu=
	network= no-kill|k? ntasks-per-core= ntasks-per-socket= overcommit|O oversubscribe|s partition|p= preserve-env|E propagate? qos|q=
	quiet|Q reservation= resv-ports? slurmd-debug= sockets-per-node= threads-per-core= unbuffered|u verbose|v wait|W= whole accel-bind=
	disable-status|X no-container-mount-home container-remap-root `

func (g *Gang) srun(args []string) (int, error) {
	if g.TasksDir != "" {
		return become("srun", g.withFiling(args))
	}
	o, err := srunSyntax.parse(args)
	switch {
	case err != nil:
		return 1, err
	case len(o.rest) == 0:
		return 1, errNoProgram
	case o.has("multi-prog") || len(g.Batch.Components) > 0 && slices.Contains(o.rest, ":"):
		return 1, errors.New("a step runs one program here; start a step for each, in the background, with --nodelist or --het-group")
	}
	for _, name := range slices.Sorted(maps.Keys(syntax(srunWarned).kinds())) {
		if o.has(name) {
			complain("warning: --%s has no effect here", name)
		}
	}
	d, err := g.srunDemand(o, environment())
	if err != nil {
		return 1, err
	}
	s := step{dir: o.get("chdir"), together: o.has("kill-on-bad-exit") && o.get("kill-on-bad-exit") != "0"}
	id, shares, release, err := g.claim(d)
	if err != nil {
		return 1, err
	}
	defer release()
	s.ranks = g.srunRanks(o, d, id, shares)
	s.exportOnly(cmp.Or(o.get("export"), os.Getenv("SRUN_EXPORT_ENV"), os.Getenv("SLURM_EXPORT_ENV"), "ALL"))
	if err := g.openStreams(o, id, s.ranks); err != nil {
		return 1, err
	}
	if kind := cmp.Or(o.get("mpi"), os.Getenv("SLURM_MPI_TYPE"), "none"); kind != "none" && realProgram("mpirun") != "" {
		if o.has("output") || o.has("error") || o.has("label") {
			complain("warning: --output, --error and --label have no effect with --mpi")
		}
		return g.runUnderMPI(s)
	}
	return g.run(s), nil
}

// srunDemand sizes a step by its options, and else by the job's variables.
func (g *Gang) srunDemand(o options, env variables) (d demand, err error) {
	groups, err := expandHosts("[" + cmp.Or(o.get("het-group"), "0") + "]")
	for _, group := range groups {
		nodes, _ := g.component(count("--het-group", group, &err))
		d.among = append(d.among, nodes...)
	}
	if err != nil || len(d.among) == 0 {
		return d, fmt.Errorf("the job has no component %q", o.get("het-group"))
	}
	job := func(name string) string {
		if len(groups) > 1 {
			return ""
		} else if len(g.Batch.Components) > 0 {
			name += "_HET_GROUP_" + groups[0]
		}
		return env[name]
	}
	excluded, err := g.listed(o.get("exclude"))
	if err != nil {
		return d, err
	}
	if d.required, err = g.listed(o.get("nodelist")); err != nil {
		return d, err
	}
	d.among = d.among[min(count("--relative", o.get("relative"), &err), len(d.among)):]
	d.among = slices.DeleteFunc(d.among, func(node int) bool { return slices.Contains(excluded, node) })

	least, most, _ := strings.Cut(o.get("nodes"), "-")
	d.nodes = max(count("--nodes", least, &err), min(count("--nodes", most, &err), len(d.among)))
	d.tasks, d.perNode = count("--ntasks", o.get("ntasks"), &err), count("--ntasks-per-node", o.get("ntasks-per-node"), &err)
	d.cpusPerTask = count("--cpus-per-task", cmp.Or(o.get("cpus-per-task"), env["SRUN_CPUS_PER_TASK"], job("SLURM_CPUS_PER_TASK")), &err)
	if d.nodes > 0 && d.nodes < len(d.required) {
		d.among, d.required = d.required, nil // a longer list is one to choose from
	}
	d.nodes = cmp.Or(d.nodes, len(d.required))
	narrowed := d.nodes > 0 || o.has("exclude") || o.has("relative")
	if d.tasks == 0 {
		size := cmp.Or(d.nodes, len(d.among))
		perNode := cmp.Or(d.perNode, count("SLURM_NTASKS_PER_NODE", job("SLURM_NTASKS_PER_NODE"), &err))
		switch all := count("SLURM_NTASKS", job("SLURM_NTASKS"), &err); {
		case d.perNode > 0 || perNode > 0 && (narrowed || all == 0):
			d.tasks = perNode * size
		case all > 0 && narrowed:
			d.tasks = min(all, len(g.spread(slices.Concat(d.required, d.among)[:min(size, len(d.among))], slots)))
		default:
			d.tasks = cmp.Or(all, size)
		}
	}
	if d.nodes == 0 && d.perNode > 0 {
		d.nodes = (d.tasks + d.perNode - 1) / d.perNode
	}
	if d.nodes = min(cmp.Or(d.nodes, len(d.among)), d.tasks); d.nodes == 0 || d.tasks > maxCount {
		return d, cmp.Or(err, fmt.Errorf("the step has no node left to run on, or more than %d tasks", maxCount))
	}

	gpus := func(what, text string) int { return count(what, text[strings.LastIndexAny(text, ":=")+1:], &err) }
	d.gpus, d.gpusPerNode = gpus("--gpus", o.get("gpus")), gpus("--gpus-per-node", o.get("gpus-per-node"))
	for item := range strings.SplitSeq(o.get("gres"), ",") {
		if name, amount, _ := strings.Cut(item, ":"); name == "gpu" {
			if _, notNumber := strconv.Atoi(amount[strings.LastIndex(amount, ":")+1:]); notNumber != nil {
				amount = "1"
			}
			d.gpusPerNode = gpus("--gres", amount)
		}
	}
	d.gpusPerTask = gpus("--gpus-per-task", o.get("gpus-per-task"))
	asked := d.gpus+d.gpusPerNode+d.gpusPerTask > 0
	if !asked && !o.has("gres") && !o.has("gpus") {
		d.gpusPerTask = gpus("SLURM_GPUS_PER_TASK", job("SLURM_GPUS_PER_TASK"))
	}
	// A step inside a step would wait for its own parent.
	d.exclusive = (asked || o.has("exclusive") || o.has("exact")) && !o.has("overlap") && env["SLURM_OVERLAP"] == "" && env["SLURM_STEP_ID"] == ""
	return d, err
}

// listed reads a host list, or a file of them.
func (g *Gang) listed(list string) ([]int, error) {
	if strings.Contains(list, "/") {
		text, err := os.ReadFile(list)
		if err != nil {
			return nil, err
		}
		list = string(text)
	}
	names, err := expandHosts(list)
	if err != nil {
		return nil, err
	}
	nodes, err := g.findAll(names)
	return slices.Compact(slices.Sorted(slices.Values(nodes))), err
}

func (g *Gang) srunRanks(o options, d demand, id int, shares []share) []rank {
	type seat struct{ share, local int }
	var seats []seat
	for i, s := range shares {
		for local := range s.Tasks {
			seats = append(seats, seat{i, local})
		}
	}
	if strings.HasPrefix(o.get("distribution"), "cyclic") {
		slices.SortStableFunc(seats, func(a, b seat) int { return a.local - b.local })
	}
	onNode := make([][]int, len(shares))
	for number, at := range seats {
		onNode[at.share] = append(onNode[at.share], number)
	}
	hosts := g.hosts(each(shares, func(s share) int { return s.Node }))
	tasks, nodes, counts := strconv.Itoa(len(seats)), strconv.Itoa(len(shares)), compressCounts(each(shares, func(s share) int { return s.Tasks }))
	origin, _, _ := net.SplitHostPort(g.Nodes[g.Self].Address)
	common := variables{
		"SLURM_NTASKS": tasks, "SLURM_NPROCS": tasks, "SLURM_STEP_NUM_TASKS": tasks, "SLURM_NNODES": nodes, "SLURM_STEP_NUM_NODES": nodes,
		"SLURM_STEP_ID": strconv.Itoa(id), "SLURM_STEPID": strconv.Itoa(id), "SLURM_STEP_NODELIST": compressHosts(hosts),
		"SLURM_TASKS_PER_NODE": counts, "SLURM_STEP_TASKS_PER_NODE": counts, "SLURM_LAUNCH_NODE_IPADDR": origin, "SLURM_SRUN_COMM_HOST": origin,
	}
	for option, name := range map[string]string{"cpus-per-task": "SLURM_CPUS_PER_TASK", "ntasks-per-node": "SLURM_NTASKS_PER_NODE", "job-name": "SLURM_JOB_NAME"} {
		if o.has(option) {
			common[name] = o.get(option)
		}
	}
	// Without these, a bare torchrun on each node would train alone, and succeed.
	onePerNode := len(shares) > 1 && len(seats) == len(shares) && !slices.ContainsFunc(o.rest, func(arg string) bool { return strings.Contains(arg, "--standalone") })

	ranks := make([]rank, len(seats))
	for number, at := range seats {
		s := shares[at.share]
		r := rank{node: s.Node, args: o.rest, env: maps.Clone(common), devices: s.GPUs}
		maps.Copy(r.env, variables{
			"SLURM_PROCID": strconv.Itoa(number), "SLURM_LOCALID": strconv.Itoa(at.local), "SLURM_NODEID": strconv.Itoa(at.share), "SLURM_GTIDS": joinNumbers(onNode[at.share]),
		})
		if d.gpusPerTask > 0 && o.get("gpu-bind") != "none" {
			r.devices = s.GPUs[at.local*d.gpusPerTask:][:d.gpusPerTask]
		} else if o.get("gres") == "none" || o.get("gres") == "gpu:0" || o.get("gpus") == "0" {
			r.devices = []int{}
		}
		if s.GPUs != nil {
			r.env["SLURM_STEP_GPUS"], r.env["SLURM_GPUS_ON_NODE"] = joinNumbers(s.GPUs), strconv.Itoa(len(s.GPUs))
		}
		if onePerNode {
			g.tellTorchrun(r.env, shares, at.share)
		}
		if o.has("label") {
			r.label = fmt.Sprintf("%*d: ", len(strconv.Itoa(len(seats)-1)), number)
		}
		ranks[number] = r
	}
	return ranks
}

// tellTorchrun sets torchrun's defaults, other than those that the script has set.
func (g *Gang) tellTorchrun(env variables, shares []share, at int) {
	master := g.Nodes[shares[0].Node].Host
	if g.Base["MASTER_ADDR"] != digest(os.Getenv("MASTER_ADDR")) {
		master = cmp.Or(os.Getenv("MASTER_ADDR"), master)
	}
	for name, value := range (variables{
		"PET_NNODES": strconv.Itoa(len(shares)), "PET_NODE_RANK": strconv.Itoa(at), "PET_MASTER_ADDR": master, "PET_MASTER_PORT": os.Getenv("MASTER_PORT"),
		"PET_NPROC_PER_NODE": strconv.Itoa(cmp.Or(len(shares[at].GPUs), g.Nodes[shares[at].Node].GPUs, 1)),
	}) {
		if os.Getenv(name) == "" && value != "" {
			env[name] = value
		}
	}
}

// exportOnly follows --export: ALL, NONE, names, and NAME=VALUE.
func (s *step) exportOnly(list string) {
	items := strings.Split(list, ",")
	if !slices.ContainsFunc(items, func(item string) bool { return strings.EqualFold(item, "ALL") }) {
		s.exported = func(name string) bool { return slices.Contains(items, name) || strings.HasPrefix(name, "SLURM_") }
	}
	for _, item := range items {
		if name, value, sets := strings.Cut(item, "="); sets {
			for _, r := range s.ranks {
				r.env[name] = value
			}
		}
	}
}

// openStreams opens the files of --input, --output and --error, which are on the caller's instance.
func (g *Gang) openStreams(o options, id int, ranks []rank) error {
	opened := map[string]*os.File{}
	open := func(pattern string, number, flags int) (file *os.File, err error) {
		facts := g.Facts
		facts.Step, facts.Task, facts.Host = strconv.Itoa(id), number, g.Nodes[ranks[number].node].Host
		facts.Node, _ = strconv.Atoi(ranks[number].env["SLURM_NODEID"])
		path := jobspec.Slurm.FileName(pattern, facts)
		if pattern == "none" {
			path = os.DevNull
		}
		if key := fmt.Sprint(flags, path); opened[key] == nil {
			if flags != os.O_RDONLY {
				_ = os.MkdirAll(filepath.Dir(path), 0o777) // opening tells
			}
			opened[key], err = os.OpenFile(path, flags, 0o666)
		}
		return opened[fmt.Sprint(flags, path)], err
	}
	writing := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if o.get("open-mode") != "append" {
		writing |= os.O_TRUNC
	}
	for number := range ranks {
		r, input := &ranks[number], cmp.Or(o.get("input"), "all")
		var errs [3]error
		if only, err := strconv.Atoi(input); input == "all" || err == nil && only == number {
			r.input = os.Stdin
		} else if err != nil {
			r.input, errs[2] = open(input, number, os.O_RDONLY)
		}
		for stream, pattern := range []string{o.get("output"), cmp.Or(o.get("error"), o.get("output"))} {
			if pattern != "" && pattern != "all" {
				r.output[stream], errs[stream] = open(pattern, number, writing)
			}
		}
		if err := cmp.Or(errs[:]...); err != nil {
			return err
		}
	}
	return nil
}
