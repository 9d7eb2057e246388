package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
)

// helpers are the frames of processes that only serve those that train.
var helpers = []string{"distributed/elastic", "distributed/run.py", "deepspeed/launcher", "_utils/worker.py", "resource_tracker", "compile_worker", "wandb/"}

// collectives are frames, near the top, of a process that waits for its peers.
var collectives = []string{"torch/distributed/", "torch/autograd/", "nn/parallel/distributed.py", "horovod/", "deepspeed/comm/", "mpi4py"}

const (
	// collectiveDepth is how many frames down a collective may be.
	collectiveDepth = 3
	stateStopped    = "stopped"
)

// Snapshot is one instance's processes at a moment.
type Snapshot struct {
	Instance  string
	Processes []client.Process
}

// trainers returns the processes that show what the instance is doing: Python's
// if there are any, and else those without children.
func (s Snapshot) trainers() []client.Process {
	python := slices.DeleteFunc(slices.Clone(s.Processes), func(p client.Process) bool {
		// Workers that a process spawned are what it is waiting for.
		stack := strings.Join(p.Frames, "\n")
		return stack == "" || mentions(stack, helpers) || strings.Contains(stack, "join (") && s.hasChild(p)
	})
	if len(python) > 0 {
		return python
	}
	return slices.DeleteFunc(slices.Clone(s.Processes), s.hasChild)
}

func (s Snapshot) hasChild(parent client.Process) bool {
	return slices.ContainsFunc(s.Processes, func(p client.Process) bool { return p.Parent == parent.PID })
}

func whereIs(p client.Process) []string {
	if len(p.Frames) > 0 {
		return p.Frames
	}
	return []string{fmt.Sprintf("%s, %s in %s", p.Name, p.State, cmp.Or(p.Wait, "its own code"))}
}

// Compare groups a gang's processes by where they are, the largest group
// first, and names the instance that stands out, if just one does.
func Compare(gang []Snapshot) (stacks client.Stacks) {
	stacks.Groups = []client.StackGroup{}
	indexOf := map[string]int{}
	var stopped []string
	for _, s := range gang {
		if slices.ContainsFunc(s.Processes, func(p client.Process) bool { return p.State == stateStopped }) {
			stopped = append(stopped, s.Instance)
		}
		for _, p := range s.trainers() {
			key := strings.Join(whereIs(p), "\n")
			if _, known := indexOf[key]; !known {
				indexOf[key] = len(stacks.Groups)
				top := strings.Join(p.Frames[:min(len(p.Frames), collectiveDepth)], "\n")
				stacks.Groups = append(stacks.Groups, client.StackGroup{Frames: whereIs(p), InCollective: mentions(top, collectives)})
			}
			group := &stacks.Groups[indexOf[key]]
			if group.Processes++; !slices.Contains(group.Instances[max(len(group.Instances)-1, 0):], s.Instance) {
				group.Instances = append(group.Instances, s.Instance)
			}
		}
	}
	slices.SortStableFunc(stacks.Groups, func(a, b client.StackGroup) int { return b.Processes - a.Processes })

	if len(stopped) == 1 {
		stacks.Odd, stacks.Why = stopped[0], "has a process that is suspended, as by SIGSTOP"
	} else if odd := oddGroup(stacks.Groups); odd != nil && len(stopped) == 0 {
		odd.Odd, stacks.Odd = true, odd.Instances[0]
		usual := stacks.Groups[slices.IndexFunc(stacks.Groups, func(g client.StackGroup) bool { return !g.Odd })]
		stacks.Why = fmt.Sprintf("is at %s, while the others are at %s", odd.Frames[0], usual.Frames[0])
	}
	return stacks
}

// oddGroup returns the group of the one instance that the others wait for: it
// alone is outside a collective, or it alone differs from a majority.
func oddGroup(groups []client.StackGroup) *client.StackGroup {
	only := func(test func(index int) bool) (found *client.StackGroup) {
		for i := range groups {
			if !test(i) {
				continue
			}
			if len(groups[i].Instances) > 1 || found != nil && found.Instances[0] != groups[i].Instances[0] {
				return nil
			}
			found = cmp.Or(found, &groups[i])
		}
		return found
	}
	if len(groups) < 2 {
		return nil
	}
	if slices.ContainsFunc(groups, func(g client.StackGroup) bool { return g.InCollective }) {
		if odd := only(func(i int) bool { return !groups[i].InCollective }); odd != nil {
			return odd
		}
	}
	if groups[0].Processes < 2 || len(groups[0].Instances) < 2 {
		return nil
	}
	return only(func(i int) bool { return i > 0 })
}
