package runner

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
)

// A guest is a task that a user has started beside the command. It is no part
// of the job: what it does is no sign of life, and nothing of it outlasts its user.

// hangUpGrace lets a shell save its history.
const hangUpGrace = 500 * time.Millisecond

var (
	// guests counts those started so far, and so numbers them.
	guests atomic.Int32
	// reapedGuestCPU is the guests' share of this process's time for reaped children.
	reapedGuestCPU atomic.Int64
)

// guestProgram gives a task the command's variables, folder and Python environment.
func (in *instance) guestProgram(task *wire.Task) program {
	p := program{env: maps.Clone(in.command.env), dir: absolute(string(task.Dir), in.command.dir), guest: int(guests.Add(1))}
	for _, pair := range task.Env {
		name, value, _ := strings.Cut(string(pair), "=")
		p.env[name] = value
	}
	for _, arg := range task.Args {
		p.args = append(p.args, string(arg))
	}
	if len(p.args) == 0 {
		p.args = []string{shell(p.env, p.dir)}
	}
	p.args = slices.Concat(activationIn(in.command.args), p.args)
	return p
}

// withoutGuests returns the job's own processes.
func withoutGuests(processes []proc.Process) []proc.Process {
	if guests.Load() == 0 {
		return processes
	}
	return slices.DeleteFunc(processes, func(p proc.Process) bool { return proc.Guest(p.PID) != 0 })
}

// guestChildren names the children that are guests, which cannot be asked once they are reaped.
func guestChildren() map[int]bool {
	if guests.Load() == 0 {
		return nil
	}
	children := map[int]bool{}
	table, _ := proc.Table()
	for _, p := range table {
		children[p.PID] = p.Parent == os.Getpid() && proc.Guest(p.PID) != 0
	}
	return children
}

// hangUp ends what is left of a task, and of a guest also what has left its session.
func (t *task) hangUp() {
	signal := func(signal syscall.Signal) (left bool) {
		left = t.signal(signal)
		table, _ := proc.Table()
		for _, p := range proc.Descendants(table, os.Getpid()) {
			if t.guest != 0 && !p.Dead && proc.Guest(p.PID) == t.guest {
				left = true
				p.Signal(signal)
			}
		}
		return left
	}
	began := time.Now()
	for left := signal(syscall.SIGHUP); left && time.Since(began) < killPatience; {
		time.Sleep(killInterval)
		if time.Since(began) < hangUpGrace {
			left = signal(0)
		} else {
			left = signal(syscall.SIGKILL)
		}
	}
}

// signal signals a task's group, unless the task has exited and its id may be another's.
func (t *task) signal(signal syscall.Signal) bool {
	return !closed(t.exited) && syscall.Kill(-t.pid, signal) == nil
}
