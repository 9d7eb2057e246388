package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

var errNoProgram = errors.New("name a program to run")

const blaunchSyntax syntax = `n u= z= no-shell use-login-shell no-wait l= o= p= i= x q t T`

// blaunch runs a command on one host, on each of a list, or else once for each slot.
func (g *Gang) blaunch(args []string) (int, error) {
	o, err := blaunchSyntax.parse(args)
	if err != nil {
		return 1, err
	}
	nodes, list := g.spread(g.all(), slots), o.get("z")
	if o.has("u") {
		text, err := os.ReadFile(o.get("u"))
		if err != nil {
			return 1, err
		}
		list = string(text)
	}
	if o.has("u") || o.has("z") {
		if nodes, err = g.findAll(strings.Fields(list)); err != nil || len(nodes) == 0 {
			return 1, cmp.Or(err, errors.New("the list of hosts is empty"))
		}
	} else if len(o.rest) > 1 && g.find(o.rest[0]) >= 0 {
		// As with rsh, options may also follow the host.
		nodes = []int{g.find(o.rest[0])}
		if o, err = blaunchSyntax.parse(slices.Delete(slices.Clone(args), len(args)-len(o.rest), len(args)-len(o.rest)+1)); err != nil {
			return 1, err
		}
	}
	if len(o.rest) == 0 {
		return 1, errNoProgram
	}
	for _, flag := range []string{"no-wait", "use-login-shell"} {
		if o.has(flag) {
			complain("-%s has no effect here", flag)
		}
	}
	// Several words are a program and its arguments, unless the first is shell text itself.
	command := o.rest
	if !o.has("no-shell") && !isProgram(command[0]) && (len(command) == 1 || strings.ContainsAny(command[0], " \t\n=;$") || command[0] == "cd" || command[0] == "export") {
		command = inShell(command)
	}
	var s step
	for number, node := range nodes {
		r := rank{node: node, args: command, env: variables{"LSF_PM_TASKID": strconv.Itoa(number + 1)}}
		if !o.has("n") {
			r.input = os.Stdin
		}
		s.ranks = append(s.ranks, r)
	}
	return g.run(s), nil
}

const ddlrunSyntax syntax = `host|H= hostfile= accelerators|a= mpiarg= mode|m= ddlarg|ddloption= no_ddloptions rankfile|rf= aisles= racks= nodes=
	sockets= cores= tcp verbose|v skipchecks no_smt no_color`

// ddlrun starts a rank for each GPU.
func (g *Gang) ddlrun(args []string) (int, error) {
	o, err := ddlrunSyntax.parse(args)
	if err != nil || len(o.rest) == 0 {
		return 1, cmp.Or(err, errNoProgram)
	}
	nodes := g.all()
	if o.has("host") {
		nodes, err = g.listed(o.get("host"))
	} else if file := o.get("hostfile"); strings.Contains(file, "/") {
		nodes, err = g.listed(file)
	} else if file != "" {
		nodes, err = g.listed("./" + file)
	}
	perNode := count("--accelerators", o.get("accelerators"), &err)
	placed := g.spread(nodes, func(n Node) int { return cmp.Or(perNode, g.trainers(n)) })
	if err != nil || len(placed) == 0 {
		return 1, cmp.Or(err, errors.New("none of these hosts has a GPU"))
	}
	for _, name := range []string{"mpiarg", "rankfile"} {
		if o.has(name) {
			complain("warning: --%s has no effect here; every rank gets the script's variables", name)
		}
	}
	return g.runAsWorld(g.world(placed, o.rest))
}

const jsrunSyntax syntax = `nrs|n= tasks_per_rs|a= gpu_per_rs|g= rs_per_host|r= np|p= cpu_per_rs|c= bind|b= launch_distribution|d=
	latency_priority|l= memory_per_rs|m= smpiargs= env|E= chdir|h= stdio_mode|e= exit_on_error|X=`

// jsrun starts resource sets, each of some tasks and GPUs.
func (g *Gang) jsrun(args []string) (int, error) {
	o, err := jsrunSyntax.parse(args)
	if err != nil || len(o.rest) == 0 {
		return 1, cmp.Or(err, errNoProgram)
	}
	number := func(name string) int { return count("--"+name, o.get(name), &err) }
	perSet, perHost, gpus := cmp.Or(number("tasks_per_rs"), 1), number("rs_per_host"), 0
	if o.get("gpu_per_rs") != "ALL_GPUS" {
		gpus = number("gpu_per_rs")
	}
	sets := len(g.Nodes)
	if o.get("nrs") != "ALL_HOSTS" {
		fill := func(n Node) int {
			if gpus > 0 && perHost == 0 {
				return n.GPUs / gpus
			}
			return cmp.Or(perHost, n.Slots)
		}
		sets = cmp.Or(number("nrs"), (number("np")+perSet-1)/perSet, len(g.spread(g.all(), fill)))
	}
	if err != nil || sets == 0 || sets*perSet > maxCount {
		return 1, cmp.Or(err, errors.New("the job has no room for such resource sets"))
	}
	d := demand{among: g.all(), tasks: sets, nodes: min(sets, len(g.Nodes)), perNode: perHost, gpusPerTask: gpus}
	if perHost > 0 {
		d.nodes = (sets + perHost - 1) / perHost
	}
	_, shares, release, err := g.claim(d)
	if err != nil {
		return 1, err
	}
	defer release()
	var placed []int
	var devices [][]int
	for _, share := range shares {
		for task := range share.Tasks * perSet {
			placed, devices = append(placed, share.Node), append(devices, nil)
			if gpus > 0 {
				devices[len(devices)-1] = share.GPUs[task/perSet*gpus:][:gpus]
			}
		}
	}
	s := g.world(placed, o.rest)
	s.dir = o.get("chdir")
	for i := range s.ranks {
		r := &s.ranks[i]
		r.devices = devices[i]
		for _, name := range []string{"RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE"} {
			r.env["JSM_NAMESPACE_"+name] = r.env["OMPI_COMM_WORLD_"+name]
		}
		for _, pair := range o.values["env"] {
			if name, value, sets := strings.Cut(pair, "="); sets {
				r.env[name] = value
			}
		}
	}
	return g.runAsWorld(s)
}

// world makes a step of one rank on each of placed, which is in order, with the variables of Open MPI and PyTorch.
func (g *Gang) world(placed []int, args []string) step {
	s := step{together: true}
	first, counts := map[int]int{}, map[int]int{}
	for number, node := range placed {
		if counts[node]++; counts[node] == 1 {
			first[node] = number
		}
	}
	for number, node := range placed {
		env := variables{
			"OMPI_COMM_WORLD_RANK": strconv.Itoa(number), "OMPI_COMM_WORLD_SIZE": strconv.Itoa(len(placed)),
			"OMPI_COMM_WORLD_LOCAL_RANK": strconv.Itoa(number - first[node]), "OMPI_COMM_WORLD_LOCAL_SIZE": fmt.Sprint(counts[node]),
		}
		nameForPyTorch(env)
		if g.Base["MASTER_ADDR"] == digest(os.Getenv("MASTER_ADDR")) {
			env["MASTER_ADDR"] = g.Nodes[placed[0]].Host
		}
		s.ranks = append(s.ranks, rank{node: node, args: args, env: env})
	}
	s.ranks[0].input = os.Stdin
	return s
}

// runAsWorld uses the job's MPI if it has one, since a program that links it would otherwise run alone, many times.
func (g *Gang) runAsWorld(s step) (int, error) {
	if realProgram("mpirun") != "" {
		return g.runUnderMPI(s)
	}
	return g.run(s), nil
}
