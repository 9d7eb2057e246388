// Package keeper is what runs inside a Slurm or LSF allocation, above the runners.
//
// The batch script becomes the lead, which has the cluster start one process on
// each node. There every runner gets a keeper as its parent, which ends whatever
// the runner leaves, since not every cluster does, and writes down what became
// of it, since clusters forget their jobs and misreport exit codes.
package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/invoke"
)

// What an attempt's folder holds. It lies on storage that the nodes share, and only its Unix user may enter it.
const (
	PlanFile = "plan"
	// BootDir has each instance's runner.Boot, until its keeper takes it.
	BootDir = "boot"
	// StateDir has one State per instance, and the lead's.
	StateDir = "state"
	// LeaseFile exists while the attempt is wanted. Without it, keepers kill at once.
	LeaseFile = "lease"
	// LogFile has what the cluster and its launchers say, and nothing of the command's.
	LogFile = "log"
	// FirstDir has the first instance's folders, if all nodes must see them.
	FirstDir = "first"
	// TasksDir is runner.Boot's.
	TasksDir = "tasks"
)

// Placeholders in a Plan's commands.
const (
	// NodeName is the node that the command runs on, or in a HostLauncher the one to reach.
	NodeName = "{node}"
	// Binds is what a container must see, as source:target[:ro] joined by commas.
	Binds = "{binds}"
)

// Plan says how to start the runners. It holds no secret.
type Plan struct {
	// Nodes has the instances of each node.
	Nodes [][]Seat `json:"nodes"`
	// Local starts the first node's instances from the batch script itself, so that they see what it does.
	Local bool `json:"local,omitempty"`
	// Steps start the other nodes' on Slurm, and HostLauncher on LSF.
	Steps        []Step   `json:"steps,omitempty"`
	HostLauncher []string `json:"host_launcher,omitempty"`
	// WholeNodes says that the cluster assigns no GPUs, and that the nodes are the attempt's alone.
	WholeNodes bool `json:"whole_nodes,omitempty"`
	// Scratch is where instances get their folders; the default is the node's temporary folder.
	Scratch string `json:"scratch,omitempty"`
}

// Step is an srun that starts one task for each of Count nodes, from First on.
type Step struct {
	Args  []string `json:"args"`
	First int      `json:"first"`
	Count int      `json:"count"`
}

// Seat is an instance, and its share of its node.
type Seat struct {
	Instance string          `json:"instance"`
	GPUs     int             `json:"gpus,omitempty"`
	CPUs     jobspec.Decimal `json:"cpus,omitempty"`
	Memory   jobspec.Size    `json:"memory,omitempty"`
	// Container is a command that runs its further arguments in the instance's image.
	Container []string `json:"container,omitempty"`
}

// State is what is known of an instance, or without one of the lead.
type State struct {
	Seat
	Node string `json:"node,omitempty"`
	// Pulling says that its container has not come up, and with Ended that it never did.
	Pulling bool   `json:"pulling,omitempty"`
	Ended   bool   `json:"ended,omitempty"`
	Why     string `json:"why,omitempty"`
	// Signal is the latest of those by which LSF ends a job, such as SIGUSR2.
	Signal string `json:"signal,omitempty"`
}

// The parts that this binary can play.
const (
	leadPart = "lead"
	nodePart = "node"
	keepPart = "keep"
)

// LeadArgs returns the arguments that make this binary the lead of the attempt in dir.
func LeadArgs(dir string) []string { return invoke.Args(leadPart, dir) }

// Invoked reports whether this process was started to play one of the parts.
func Invoked() bool {
	part, _ := invoke.Boot()
	return len(os.Args) > 3 && (part == leadPart || part == nodePart || part == keepPart)
}

// Main plays the part, and returns the exit status.
func Main() int {
	if err := play(os.Args[3], os.Args[4:]); err != nil {
		fmt.Fprintln(os.Stderr, "trainyard:", err)
		return 1
	}
	return 0
}

// attempt is an attempt's folder, as one process on one node has it.
type attempt struct {
	Plan
	dir, program string
	signals      <-chan os.Signal
}

func play(dir string, args []string) (err error) {
	a := &attempt{dir: dir, signals: catchSignals()}
	if a.program, err = os.Executable(); err != nil {
		return err
	}
	data, err := os.ReadFile(filepath.Join(dir, PlanFile))
	if err == nil {
		err = json.Unmarshal(data, &a.Plan)
	}
	if err != nil {
		return fmt.Errorf("the attempt has ended, or its folder is not on storage that this node shares: %w", err)
	}
	part, _ := invoke.Boot()
	if part == leadPart {
		return a.lead()
	}
	// The arguments are the node's position, its name, and for a keeper its seat.
	if len(args) < 2 {
		return errors.New("too few arguments")
	}
	position, _ := strconv.Atoi(args[0])
	node := args[1]
	if node == bySlurm {
		task, _ := strconv.Atoi(os.Getenv("SLURM_PROCID"))
		position, node = position+task, os.Getenv("SLURMD_NODENAME")
	}
	if position < 0 || position >= len(a.Nodes) {
		return fmt.Errorf("the attempt has no node %d", position)
	}
	if part == nodePart && len(a.Nodes[position]) > 1 {
		return a.share(position, node)
	}
	seat := 0
	if len(args) > 2 {
		seat, _ = strconv.Atoi(args[2])
	}
	return a.keep(a.Nodes[position], seat, node)
}

// leadState cannot be an instance's name.
const leadState = "_lead"

func (a *attempt) statePath(instance string) string {
	if instance == "" {
		instance = leadState
	}
	return filepath.Join(a.dir, StateDir, instance)
}

// record replaces a state whole. A full disk must not end a job, so a failure is only told.
func (a *attempt) record(state State) {
	state.Container = nil
	data, _ := json.Marshal(state) // plain values cannot fail
	draft := filepath.Join(a.dir, "draft-"+filepath.Base(a.statePath(state.Instance)))
	err := os.WriteFile(draft, append(data, '\n'), 0o600)
	if err == nil {
		err = os.Rename(draft, a.statePath(state.Instance))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "trainyard:", err)
	}
}
