package keeper

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
)

// LeaseInterval is how often a keeper looks for the lease.
const LeaseInterval = time.Second

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// keep runs one instance's runner, and leaves nothing of it.
func (a *attempt) keep(seats []Seat, at int, node string) error {
	state := State{Seat: seats[at], Node: node}
	err := a.watch(&state, a.devices(seats, at))
	if state.Ended = true; err != nil {
		state.Why = err.Error()
	}
	a.record(state)
	return nil // srun takes a task's failure for the step's
}

func (a *attempt) watch(state *State, devices []string) error {
	if err := proc.AdoptOrphans(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(a.Scratch, "trainyard-")
	if err != nil {
		return fmt.Errorf("%s has no folder to write in: %w", state.Node, err)
	}
	defer func() { _ = runner.RemoveTree(scratch) }() // nobody is left to tell
	bootFile := filepath.Join(scratch, "boot")
	container, err := a.handOver(state, devices, scratch, bootFile)
	if err != nil {
		return err
	}
	var env []string
	if state.Pulling {
		env = stepEnv() // Pyxis is an srun
	}
	child := start(slices.Concat(container, []string{a.program}, runner.FileArgs(bootFile, state.Instance)), env)
	defer killDescendants()
	a.record(*state)
	// The runner's first act is to remove its settings.
	arrived := func() bool { _, err := os.Stat(bootFile); return err != nil }
	for tick := time.Tick(LeaseInterval); ; {
		select {
		case <-child.exited:
			if state.Pulling = state.Pulling && !arrived(); state.Pulling {
				return errors.New(child.account(container[0]))
			}
			if child.err == nil {
				return nil
			}
			return errors.New(child.account("its runner"))
		case <-tick:
		case <-a.signals:
		}
		if state.Pulling && arrived() {
			state.Pulling = false
			a.record(*state)
		}
		if !a.wanted() {
			state.Pulling = false
			return nil
		}
	}
}

// wanted opens the lease, since NFS answers a mere look from its cache. Storage that fails ends no job.
func (a *attempt) wanted() bool {
	_, err := os.ReadFile(filepath.Join(a.dir, LeaseFile))
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESTALE)
}

// devices returns a seat's part of the node's GPUs, or nil to leave the cluster's variable as it is.
func (a *attempt) devices(seats []Seat, at int) []string {
	if len(seats) == 1 && !a.WholeNodes {
		return nil
	}
	before, total := 0, 0
	for i, seat := range seats {
		if i == at {
			before = total
		}
		total += seat.GPUs
	}
	given := strings.FieldsFunc(os.Getenv(visibleDevices), func(r rune) bool { return r == ',' })
	if len(given) < total {
		given = nil
		for i := range total {
			given = append(given, strconv.Itoa(i))
		}
	}
	return given[before:][:seats[at].GPUs]
}

// handOver moves the runner's settings off the shared storage, with what only
// the node knows. It returns the command that enters the image, if there is one.
func (a *attempt) handOver(state *State, devices []string, scratch, bootFile string) (container []string, err error) {
	shared := filepath.Join(a.dir, BootDir, state.Instance)
	data, err := os.ReadFile(shared)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(shared) // the token is spent in a moment
	boot := runner.Boot{Env: map[string]string{}}
	if err := json.Unmarshal(data, &boot); err != nil {
		return nil, err
	}
	boot.Node, boot.Folders.Spool, boot.Folders.Dir = state.Node, scratch, cmp.Or(boot.Folders.Dir, scratch)
	if len(devices) > 0 {
		boot.Env[visibleDevices] = strings.Join(devices, ",")
	}
	if state.Pulling = len(state.Container) > 0; state.Pulling {
		binds, err := a.bind(&boot)
		if err != nil {
			return nil, err
		}
		container = fill(fill(state.Container, NodeName, state.Node), Binds, binds)
	}
	if data, err = json.Marshal(boot); err != nil {
		return nil, err
	}
	return container, os.WriteFile(bootFile, data, 0o600)
}

// bind takes a runner's volumes over for its container.
func (a *attempt) bind(boot *runner.Boot) (string, error) {
	binds := []string{a.program + ":" + a.program + ":ro"}
	for _, folder := range slices.Compact([]string{boot.Folders.Spool, boot.Folders.Dir, boot.Folders.Output}) {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return "", err
		}
		binds = append(binds, folder+":"+folder)
	}
	for _, volume := range boot.Sandbox.Volumes {
		source, err := volume.Source()
		if err == nil && strings.ContainsAny(source+volume.Target, `,:"\`) {
			err = errors.New("its path has a comma, colon, quote or backslash")
		}
		switch {
		case err == nil && volume.ReadOnly:
			binds = append(binds, source+":"+volume.Target+":ro")
		case err == nil:
			if binds = append(binds, source+":"+volume.Target); volume.Target == sandbox.CacheTarget {
				boot.Folders.Cache = volume.Target
			}
		case !volume.Optional:
			return "", fmt.Errorf("%s cannot be mounted: %w", volume.Label, err)
		case !volume.Quiet:
			boot.Notices = append(boot.Notices, fmt.Sprintf("The job runs without %s: %v", volume.Label, err))
		}
	}
	boot.Sandbox.Volumes = nil
	return strings.Join(binds, ","), nil
}
