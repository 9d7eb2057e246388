package keeper

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/runner/invoke"
	"github.com/trainyard/trainyard/runner/proc"
)

// bySlurm stands for a node's name, which with the task's number comes from srun's variables.
const bySlurm = "-"

// launch is a command that starts the keepers of some nodes.
type launch struct {
	args, env []string
	nodes     [][]Seat
}

// lead starts every node, and ends when they all have.
func (a *attempt) lead() error {
	// A submit whose answer was lost may have been made twice.
	claim, err := os.OpenFile(a.statePath(""), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errors.New("another allocation has already started this attempt")
	}
	if err != nil {
		return err
	}
	_, err = claim.WriteString("{}\n")
	if err = cmp.Or(err, claim.Close(), proc.AdoptOrphans()); err != nil {
		return err
	}
	state := State{Ended: true}
	defer func() { a.record(state) }()
	launches, err := a.launches()
	if err != nil {
		state.Why = err.Error()
		return err
	}
	done := a.runAll(launches)
	for {
		select {
		case <-done:
			killDescendants()
			return nil
		case signal := <-a.signals:
			// The others follow these two, and would hide them.
			if signal == syscall.SIGUSR2 || signal == syscall.SIGINT && state.Signal == "" {
				state.Signal = unix.SignalName(signal.(syscall.Signal))
				a.record(State{Signal: state.Signal})
			}
		}
	}
}

func (a *attempt) launches() (launches []launch, err error) {
	nodeArgs := func(position int, node string) []string {
		return slices.Concat([]string{a.program}, invoke.Args(nodePart, a.dir), []string{strconv.Itoa(position), node})
	}
	hosts := []string{os.Getenv("SLURMD_NODENAME")}
	if len(a.Steps) == 0 && (len(a.Nodes) > 1 || hosts[0] == "") {
		if hosts = lsfHosts(os.Getenv("LSB_MCPU_HOSTS")); len(hosts) < len(a.Nodes) {
			return nil, fmt.Errorf("the attempt needs %d hosts, and the cluster gave it %q", len(a.Nodes), hosts)
		}
	}
	if a.Local {
		launches = append(launches, launch{args: nodeArgs(0, hosts[0]), nodes: a.Nodes[:1]})
	}
	for _, step := range a.Steps {
		args := append(fill(step.Args, NodeName, hosts[0]), nodeArgs(step.First, bySlurm)...)
		launches = append(launches, launch{args, stepEnv(), a.Nodes[step.First:][:step.Count]})
	}
	for i := 1; i < len(a.Nodes) && len(a.HostLauncher) > 0; i++ {
		args := append(fill(a.HostLauncher, NodeName, hosts[i]), nodeArgs(i, hosts[i])...)
		launches = append(launches, launch{args: args, nodes: a.Nodes[i:][:1]})
	}
	return launches, nil
}

// lsfHosts reads "a 2 b 2".
func lsfHosts(list string) (hosts []string) {
	for i, word := range strings.Fields(list) {
		if i%2 == 0 && !slices.Contains(hosts, word) {
			hosts = append(hosts, word)
		}
	}
	return hosts
}

// stepEnv leaves out the variables that srun would take as options, since they size the script's tasks and not ours.
func stepEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return slices.ContainsFunc([]string{
			"SLURM_GPUS=", "SLURM_GPUS_PER_", "SLURM_CPUS_PER_", "SRUN_CPUS_PER_", "SLURM_MEM_PER_", "SLURM_TRES_", "SLURM_NTASKS", "SLURM_NPROCS",
		}, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
}

func fill(args []string, placeholder, value string) []string {
	filled := make([]string, len(args))
	for i, arg := range args {
		filled[i] = strings.ReplaceAll(arg, placeholder, value)
	}
	return filled
}

// share starts a keeper for each of a node's instances.
func (a *attempt) share(position int, node string) error {
	var launches []launch
	for i, seat := range a.Nodes[position] {
		args := slices.Concat([]string{a.program}, invoke.Args(keepPart, a.dir), []string{strconv.Itoa(position), node, strconv.Itoa(i)})
		launches = append(launches, launch{args: args, nodes: [][]Seat{{seat}}})
	}
	<-a.runAll(launches)
	return nil
}

// runAll returns a channel that closes when all have ended, and with them every instance's state.
func (a *attempt) runAll(launches []launch) <-chan struct{} {
	var running sync.WaitGroup
	for _, l := range launches {
		running.Go(func() {
			child := start(l.args, l.env)
			<-child.exited
			for _, seat := range slices.Concat(l.nodes...) {
				state := State{Seat: seat}
				data, _ := os.ReadFile(a.statePath(seat.Instance)) // it has none if it never started
				if json.Unmarshal(data, &state) != nil || !state.Ended {
					state.Ended, state.Pulling, state.Why = true, false, child.account(l.args[0])
					a.record(state)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() {
		running.Wait()
		close(done)
	}()
	return done
}
