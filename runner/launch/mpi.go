package launch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// agentName is MPI's remote shell, and rankName what Open MPI starts each rank through.
	agentName = "trainyard-rsh"
	rankName  = "trainyard-rank"

	// planVariable names a file with the ranks of a step that mpirun starts, by node, and ranksVariable holds one node's.
	planVariable  = "TRAINYARD_MPI_PLAN"
	ranksVariable = "TRAINYARD_MPI_RANKS"
	// viaMpirunVariable leaves ranks' output to an mpirun that was asked to do something with it.
	viaMpirunVariable = "TRAINYARD_MPI_OUTPUT"
	loopback          = "127.0.0.0/8"
	// lingerTime is for what a rank leaves behind to finish its output.
	lingerTime = time.Second
)

func (g *Gang) mpiVariables() variables {
	agent := g.standIn(agentName)
	env := variables{
		// Open MPI 4 and Spectrum MPI, which would take SLURM_ and LSB_ variables for the real thing.
		"OMPI_MCA_plm": "rsh", "OMPI_MCA_ras": "^slurm,lsf", "OMPI_MCA_plm_rsh_agent": agent, "OMPI_MCA_orte_default_hostfile": g.file(mpiFile),
		"OMPI_MCA_orte_fork_agent": g.standIn(rankName), "OMPI_MCA_plm_rsh_no_tree_spawn": "1", "OMPI_MCA_orte_leave_session_attached": "1",
		"OMPI_MCA_orte_keep_fqdn_hostnames": "1",
		// Instances may share a machine: one address would make them one host, and each would bind to the first cores.
		"OMPI_MCA_if_base_do_not_resolve": "1", "OMPI_MCA_hwloc_base_binding_policy": "none",
		// Containers may not read each other's memory.
		"OMPI_MCA_btl_vader_single_copy_mechanism": "none",
		// Open MPI 5.
		"PRTE_MCA_plm": "ssh", "PRTE_MCA_ras": "^slurm,lsf", "PRTE_MCA_plm_ssh_agent": agent, "PRTE_MCA_prte_default_hostfile": g.file(mpiFile),
		"PRTE_MCA_plm_ssh_no_tree_spawn": "1", "PRTE_MCA_prte_if_base_do_not_resolve": "1", "PRTE_MCA_hwloc_default_binding_policy": "none",
		// MPICH and Intel MPI. The agent carries the script's variables, without those of its instance.
		"HYDRA_ENV": "none", "HYDRA_RMK": "user", "HYDRA_LAUNCHER": "ssh", "HYDRA_LAUNCHER_EXEC": agent, "HYDRA_HOST_FILE": g.file(hydraFile),
		"I_MPI_HYDRA_BOOTSTRAP": "ssh", "I_MPI_HYDRA_BOOTSTRAP_EXEC": agent, "I_MPI_HYDRA_HOST_FILE": g.file(hydraFile),
	}
	if g.onLoopback() {
		env["OMPI_MCA_oob_tcp_if_include"] = loopback
	}
	if os.Geteuid() == 0 {
		for _, name := range []string{"OMPI_ALLOW_RUN_AS_ROOT", "PRTE_ALLOW_RUN_AS_ROOT"} {
			env[name], env[name+"_CONFIRM"] = "1", "1"
		}
	}
	return env
}

// onLoopback reports whether the gang is on one machine, which may have no other network.
func (g *Gang) onLoopback() bool {
	return !slices.ContainsFunc(g.Nodes, func(n Node) bool { return !strings.HasPrefix(n.Address, "127.") })
}

// plannedRanks is what mpirun's ranks on one node are to be. Arguments travel
// here, since mpirun reads meaning into some.
type plannedRanks struct {
	Args    [][]byte
	Env     []variables
	Devices [][]int
}

// runUnderMPI has mpirun start a step's ranks, which must be in the order of their nodes.
func (g *Gang) runUnderMPI(s step) (int, error) {
	plan := map[int]*plannedRanks{}
	for _, r := range s.ranks {
		if plan[r.node] == nil {
			plan[r.node] = &plannedRanks{Args: each(r.args, func(arg string) []byte { return []byte(arg) })}
		}
		plan[r.node].Env, plan[r.node].Devices = append(plan[r.node].Env, r.env), append(plan[r.node].Devices, r.devices)
	}
	mpirun := realProgram("mpirun")
	isOpenMPI := isProgram(filepath.Join(filepath.Dir(mpirun), "ompi_info"))
	var hosts []string
	for _, node := range slices.Sorted(maps.Keys(plan)) {
		hosts = append(hosts, fmt.Sprintf("%s:%d", g.Nodes[node].Host, len(plan[node].Env)))
	}
	args := []string{"-genvnone", "-hosts", strings.Join(hosts, ",")}
	if isOpenMPI {
		args = []string{"--map-by", "slot", "--host", strings.Join(hosts, ",")}
		// The job's slots, in the default host file, are no limit on GPUs' ranks.
		for _, name := range []string{"OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"} {
			_ = os.Unsetenv(name)
		}
	} else {
		markPassingOn()
	}
	path := g.file(fmt.Sprint("plan.", os.Getpid()))
	text, _ := json.Marshal(plan) // strings and numbers cannot fail
	own, _ := json.Marshal(plan[g.Self])
	err := cmp.Or(os.WriteFile(path, text, 0o600), os.Setenv(planVariable, path), os.Setenv(ranksVariable, string(own)), os.Chdir(cmp.Or(s.dir, ".")))
	if err != nil {
		return 1, err
	}
	defer func() { _ = os.Remove(path) }()
	cmd := exec.Command(mpirun, append(args, "-np", strconv.Itoa(len(s.ranks)), rankName)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// A group of its own, or else a signal to the script's would reach it twice.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return supervise(cmd, true)
}

// supervise runs a program to its end, and outlives the signals that are meant for it.
func supervise(cmd *exec.Cmd, passOn bool) (int, error) {
	signals := make(chan os.Signal, len(forwarded))
	catch(signals)
	if err := cmd.Start(); err != nil {
		return 126, err
	}
	go func() {
		for caught := range signals {
			if passOn {
				_ = cmd.Process.Signal(caught) // it may have exited
			}
		}
	}()
	_ = cmd.Wait() // its status is what counts
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// mpiAgent is ssh for mpirun.
func (g *Gang) mpiAgent(args []string) (int, error) {
	return g.remoteShell(args, func(node int) variables {
		env := variables{}
		if mpirunWantsOutput() {
			env[viaMpirunVariable] = "1"
		}
		var plan map[int]json.RawMessage
		if text, err := os.ReadFile(os.Getenv(planVariable)); err == nil && json.Unmarshal(text, &plan) == nil {
			env[ranksVariable] = string(plan[node])
		}
		return env
	})
}

// mpirunWantsOutput reports whether this process's parent is an mpirun that tags, splits or stores its ranks' output.
func mpirunWantsOutput() bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid())) // without /proc, nothing is filed anyway
	asks := func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return strings.HasPrefix(arg, "-") && slices.Contains([]string{"tag-output", "timestamp-output", "output-filename", "merge-stderr-to-stdout", "xml", "xterm"}, name)
	}
	return os.Getenv(passesOnVariable) == "" && (os.Getenv(viaMpirunVariable) != "" || slices.ContainsFunc(strings.Split(string(line), "\x00"), asks))
}

// mpiRank runs one rank. Its output would travel to mpirun, and be filed under
// mpirun's instance, so it goes straight to the log where its parent's does.
func (g *Gang) mpiRank(args []string) (int, error) {
	if len(args) > 0 && filepath.Base(args[0]) == rankName {
		args = args[1:]
	}
	var filed [2]*os.File
	for stream := range filed {
		if path := fmt.Sprintf("/proc/%d/fd/%d", os.Getppid(), stream+1); logStream(os.Stat(path)) != nil && !mpirunWantsOutput() {
			filed[stream], _ = os.OpenFile(path, os.O_WRONLY, 0) // or else mpirun carries it
		}
	}
	args, err := g.takePlace(args)
	if err != nil {
		return 1, err
	}
	program := args[0]
	if !strings.Contains(program, "/") && realProgram(program) == "" && isProgram(program) {
		program = "./" + program // Open MPI also looks in the working folder
	}
	if filed == [2]*os.File{} || !strings.Contains(program, "/") && realProgram(program) == "" {
		return become(program, args[1:])
	}
	// The shell, since a script may lack its #! line.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `exec "$0" "$@"`, program}, args[1:]...)...)
	if isProgram("/bin/bash") {
		cmd.Path = "/bin/bash" // which keeps exported functions
	}
	cmd.Stdin = os.Stdin
	outputs := []*os.File{os.Stdout, os.Stderr}
	var copies sync.WaitGroup
	var ours []*os.File
	for stream, log := range filed {
		if log != nil {
			r, w, err := os.Pipe()
			if err != nil {
				return 1, err
			}
			outputs[stream], ours = w, append(ours, r, w)
			copies.Go(func() { _ = CopyLines(log, untilQuiet{r}, "") }) // the log's end is the instance's
		}
	}
	cmd.Stdout, cmd.Stderr = outputs[0], outputs[1]
	// Open MPI signals a rank's whole group.
	code, err := supervise(cmd, false)
	for i := 0; i < len(ours); i += 2 {
		_, _ = ours[i+1].Close(), ours[i].SetReadDeadline(time.Now().Add(lingerTime))
	}
	copies.Wait()
	return code, err
}

// untilQuiet reads a pipe to its end, or after its deadline for as long as it has something.
type untilQuiet struct{ pipe *os.File }

func (u untilQuiet) Read(p []byte) (int, error) {
	n, err := u.pipe.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = u.pipe.SetReadDeadline(time.Now().Add(lingerTime))
		if n, err = u.pipe.Read(p); err != nil {
			err = io.EOF
		}
	}
	return n, err
}

// takePlace sets this rank's variables, and returns its program.
func (g *Gang) takePlace(args []string) ([]string, error) {
	env := environment()
	if len(args) == 0 {
		var planned plannedRanks
		local, err := strconv.Atoi(cmp.Or(env["OMPI_COMM_WORLD_LOCAL_RANK"], env["MPI_LOCALRANKID"]))
		if err != nil || json.Unmarshal([]byte(env[ranksVariable]), &planned) != nil || local >= len(planned.Env) {
			return nil, errors.New("mpirun has started a rank that the step does not have")
		}
		args = each(planned.Args, func(arg []byte) string { return string(arg) })
		for name, value := range planned.Env[local] {
			if _, told := env[name]; !told || !strings.HasPrefix(name, "OMPI_") {
				env[name] = value
			}
		}
		Narrow(env, planned.Devices[local])
	} else if _, instances := env["RANK"]; instances && env["OMPI_COMM_WORLD_RANK"] != "" {
		nameForPyTorch(env)
	}
	// Ranks use loopback only for peers whose names lead there, which mpirun must not see.
	if g.onLoopback() && env["OMPI_MCA_btl_tcp_if_include"]+env["OMPI_MCA_btl_tcp_if_exclude"] == "" {
		env["OMPI_MCA_btl_tcp_if_include"], env["OMPI_MCA_if_base_do_not_resolve"] = loopback, "0"
	}
	for _, name := range []string{ranksVariable, planVariable, passesOnVariable, viaMpirunVariable} {
		delete(env, name)
	}
	os.Clearenv()
	for name, value := range env {
		_ = os.Setenv(name, value) // an invalid one is of no use
	}
	return args, nil
}

// nameForPyTorch repeats Open MPI's numbers under the names that env:// reads.
func nameForPyTorch(env variables) {
	for theirs, ours := range (variables{"RANK": "RANK", "WORLD_SIZE": "SIZE", "LOCAL_RANK": "LOCAL_RANK", "LOCAL_WORLD_SIZE": "LOCAL_SIZE"}) {
		env[theirs] = env["OMPI_COMM_WORLD_"+ours]
	}
}
