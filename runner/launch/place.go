package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stepsFolder has a file for each running step, which holds a lock on it.
	stepsFolder = "steps"
	counterFile = "steps.count"
	// retryTime paces a step that waits for room.
	retryTime = 100 * time.Millisecond
)

// demand is what a step asks for. Zero leaves a number open.
type demand struct {
	// among are the nodes to choose from, and required those that it must have.
	among, required                []int
	nodes, tasks, perNode          int
	cpusPerTask                    int
	gpusPerTask, gpusPerNode, gpus int
	// exclusive waits until other such steps have left its CPUs and GPUs.
	exclusive bool
}

// share is a step's part of one node.
type share struct {
	Node, Tasks int
	// CPUs are held by exclusive steps alone.
	CPUs int
	// GPUs is nil if the step names none, and so sees all.
	GPUs []int
}

// place shares a step out beside those that run. It reports false if it has to wait.
func (g *Gang) place(d demand, running []share) (shares []share, fits bool, err error) {
	used := make([]share, len(g.Nodes))
	for _, s := range running {
		u := &used[s.Node]
		u.Tasks, u.CPUs, u.GPUs = u.Tasks+s.Tasks, u.CPUs+s.CPUs, append(u.GPUs, s.GPUs...)
	}
	order := slices.Clone(d.among)
	slices.SortStableFunc(order, func(a, b int) int {
		spare := func(node int) int { return g.Nodes[node].GPUs - len(used[node].GPUs) }
		if d.gpus+d.gpusPerNode+d.gpusPerTask > 0 && spare(a) != spare(b) {
			return spare(b) - spare(a)
		}
		return cmp.Compare(used[a].Tasks*g.Nodes[b].CPUs, used[b].Tasks*g.Nodes[a].CPUs)
	})
	order = slices.Concat(d.required, slices.DeleteFunc(order, func(node int) bool { return slices.Contains(d.required, node) }))
	if d.nodes > len(order) {
		return nil, false, fmt.Errorf("the step asks for %d nodes, and the job has %d for it", d.nodes, len(order))
	}
	for _, node := range slices.Sorted(slices.Values(order[:d.nodes])) {
		shares = append(shares, share{Node: node})
	}
	if d.perNode > 0 && d.tasks > d.perNode*d.nodes {
		return nil, false, fmt.Errorf("%d tasks do not fit on %d nodes of %d tasks each", d.tasks, d.nodes, d.perNode)
	}
	// Round by round, first within each node's slots and then beyond.
	left := d.tasks
	for _, room := range []func(Node) int{func(n Node) int { return cmp.Or(d.perNode, max(n.Slots, 1)) }, func(Node) int { return d.tasks }} {
		for before := -1; left > 0 && left != before; {
			before = left
			for i := range shares {
				if left > 0 && shares[i].Tasks < room(g.Nodes[shares[i].Node]) {
					shares[i].Tasks, left = shares[i].Tasks+1, left-1
				}
			}
		}
	}

	fits = true
	for i := range shares {
		s := &shares[i]
		node, taken := g.Nodes[s.Node], used[s.Node]
		if d.exclusive {
			s.CPUs = min(s.Tasks*max(d.cpusPerTask, 1), node.CPUs)
			fits = fits && taken.CPUs+s.CPUs <= node.CPUs
		}
		wanted := cmp.Or(d.gpusPerTask*s.Tasks, d.gpusPerNode, (d.gpus+len(shares)-1-i)/len(shares))
		if wanted > node.GPUs {
			return nil, false, fmt.Errorf("the step asks for %d GPUs on %s, which has %d", wanted, node.Host, node.GPUs)
		}
		if wanted > 0 {
			busy := func(gpu int) bool { return slices.Contains(taken.GPUs, gpu) }
			free := slices.DeleteFunc(upTo(node.GPUs), busy)
			if fits = fits && (!d.exclusive || len(free) >= wanted); len(free) < wanted {
				free = upTo(node.GPUs)
			}
			s.GPUs = free[:wanted]
		}
	}
	return shares, fits, nil
}

// claim places a step, once there is room, and numbers it. The room is its own until it calls release, or dies.
func (g *Gang) claim(d demand) (id int, shares []share, release func(), err error) {
	for waited := false; ; waited = true {
		var held *os.File
		if id, shares, held, err = g.tryClaim(d); err != nil || held != nil {
			return id, shares, func() { _ = held.Close() }, err
		}
		if !waited {
			complain("the step waits for CPUs or GPUs that other steps hold; --overlap shares them")
		}
		time.Sleep(retryTime)
	}
}

func (g *Gang) tryClaim(d demand) (id int, shares []share, held *os.File, err error) {
	counter, err := openLocked(g.file(counterFile), unix.LOCK_EX)
	if err != nil {
		return 0, nil, nil, err
	}
	defer func() { _ = counter.Close() }()
	shares, fits, err := g.place(d, g.runningShares())
	if err != nil || !fits {
		return 0, nil, nil, err
	}
	last, _ := os.ReadFile(counter.Name()) // empty before the first step
	id, _ = strconv.Atoi(string(last))
	if held, err = openLocked(filepath.Join(g.file(stepsFolder), strconv.Itoa(id)), unix.LOCK_EX); err != nil {
		return 0, nil, nil, err
	}
	_, err = counter.WriteString(strconv.Itoa(id + 1))
	return id, shares, held, cmp.Or(err, json.NewEncoder(held).Encode(shares))
}

// runningShares also clears ended steps away.
func (g *Gang) runningShares() (running []share) {
	entries, _ := os.ReadDir(g.file(stepsFolder)) // the next step's own file tells
	for _, entry := range entries {
		path := filepath.Join(g.file(stepsFolder), entry.Name())
		if ended, err := openLocked(path, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_, _ = os.Remove(path), ended.Close()
			continue
		}
		var shares []share
		if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &shares) == nil {
			running = append(running, shares...)
		}
	}
	return running
}

func openLocked(path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; err == unix.EINTR; {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
