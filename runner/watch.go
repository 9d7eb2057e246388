package runner

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// An instance is busy above any of these. A launcher that polls its workers stays far below.
	busyCPUs       = 0.1
	busyBytesPerS  = 64 << 10
	busyGPUPercent = 5
)

// gpuUse remembers when each of the instance's GPUs was last at work.
type gpuUse struct {
	mu     sync.Mutex
	usedAt map[string]time.Time
	// busy is what the latest reading says.
	busy bool
}

func (g *gpuUse) note(readings []wire.GPUSample, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.usedAt == nil {
		g.usedAt = map[string]time.Time{}
	}
	g.busy = false
	for _, gpu := range readings {
		g.busy = g.busy || gpu.Utilization >= busyGPUPercent
		if gpu.Utilization > 0 || g.usedAt[gpu.UUID].IsZero() {
			g.usedAt[gpu.UUID] = now
		}
	}
}

func (g *gpuUse) state(now time.Time) (busy bool, idle int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, usedAt := range g.usedAt {
		if now.Sub(usedAt) >= wire.IdleGPUTime {
			idle++
		}
	}
	return g.busy, idle
}

// effort is all the work that an instance's processes have done up to a moment.
type effort struct {
	at        time.Time
	cpu       time.Duration
	bytes     int64
	processes map[int]proc.Process
}

func measureEffort() effort {
	processes, cpu := ownProcesses()
	e := effort{at: time.Now(), cpu: cpu, processes: make(map[int]proc.Process, len(processes))}
	for _, p := range processes {
		e.bytes += proc.BytesMoved(p.PID)
		e.processes[p.PID] = p
	}
	return e
}

// ownProcesses returns the instance's processes, and all the CPU time used so far.
func ownProcesses() (processes []proc.Process, used time.Duration) {
	table, _ := proc.Table() // a measurement may be incomplete
	if self, err := proc.Find(os.Getpid()); err == nil {
		used = self.ChildCPU - time.Duration(reapedGuestCPU.Load())
	}
	processes = append(withoutGuests(proc.Descendants(table, os.Getpid())), clusterTasks(table)...)
	for _, p := range processes {
		used += p.CPU + p.ChildCPU
	}
	return processes, used
}

// busySince also counts a process that wanted a core at both moments, however
// little a crowded machine or a CPU limit gave it.
func (e effort) busySince(before effort) bool {
	for pid, p := range e.processes {
		if p.State == proc.Running && before.processes[pid].State == proc.Running {
			return true
		}
	}
	seconds := e.at.Sub(before.at).Seconds()
	return (e.cpu-before.cpu).Seconds() >= busyCPUs*seconds || float64(e.bytes-before.bytes) >= busyBytesPerS*seconds
}

// suspendedSince passes over a process that a profiler stops for a moment.
func (e effort) suspendedSince(before effort) bool {
	for pid, p := range e.processes {
		if was := before.processes[pid]; p.State == proc.Stopped && was.State == proc.Stopped && p.CPU == was.CPU {
			return true
		}
	}
	return false
}

// watch tells the server when the instance falls silent, and takes stacks when
// asked, until ctx ends. Only the server, which sees the whole gang, judges.
func (in *instance) watch(ctx context.Context, hangTimeout time.Duration) {
	// CPU time comes in steps of 10 ms, so shorter spans would be noise.
	const leastSpan = time.Second
	// leastWait keeps a tiny timeout from making the runner spin.
	const leastWait = 100 * time.Millisecond
	timeout := cmp.Or(hangTimeout, wire.QuietAfter)
	quietAfter := min(timeout, wire.QuietAfter)
	interval := min(max(quietAfter/4, leastSpan), wire.Heartbeat)

	before := effort{at: time.Now()}
	var idleFor time.Duration
	suspended := false
	for wait := min(interval, quietAfter); ; {
		round := 0
		select {
		case <-ctx.Done():
			return
		case round = <-in.link.orders.stacks:
		case <-time.After(max(wait, leastWait)):
		}
		now := measureEffort()
		gpusBusy, idleGPUs := in.gpus.state(now.at)
		if span := now.at.Sub(before.at); span >= leastSpan {
			if idleFor += span; gpusBusy || now.busySince(before) {
				idleFor = 0
			}
			suspended, before = now.suspendedSince(before), now
		}

		since, habit := in.output.silence()
		activity := wire.Activity{IdleGPUs: idleGPUs}
		if wait = quietAfter - now.at.Sub(since); wait <= 0 {
			activity.Quiet, activity.Habit, activity.Stopped = true, habit, suspended
			activity.Busy = idleFor < max(timeout/2, leastSpan)
			wait = interval
		}
		wait = min(wait, interval)
		// Ahead of the stacks, so that the server never acts on a silence that has ended.
		in.link.setActivity(activity, since, round > 0)
		if round > 0 {
			in.link.setStacks(wire.Stacks{Round: round, Processes: in.takeStacksInTime()})
			before = measureEffort() // py-spy's work is not the job's
		}
	}
}
