package runner

import (
	"fmt"
	"testing"
	"time"

	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
)

func TestWhatCountsAsNewOutput(t *testing.T) {
	var n novelty
	now := time.Now()
	n.begin(now)
	for _, c := range []struct {
		line  string
		isNew bool
	}{
		{"step 1", true},
		{"step 2", true},
		{"step 2", false},
		{"2026-01-05 08:00:00,123 waiting", true},
		{"2026-01-05 08:00:07,456 waiting", false},
		{"[W105 08:00:00.1 TCPStore.cpp:1] gone", true},
		{"frame #0: c10d", true},
		{"[W106 08:00:01.2 TCPStore.cpp:1] gone", false},
		{"frame #0: c10d", false},
		{"step 1", true}, // of the next epoch
		{" 5%| 5/100 [00:05<01:35]", true},
		{" 6%| 6/100 [00:06<01:34]", true},
	} {
		now = now.Add(time.Second)
		if n.hear(0, []byte(c.line), now); n.last.Equal(now) != c.isNew {
			t.Errorf("%q: new is %t", c.line, !c.isNew)
		}
	}
	if n.habit != 3*time.Second {
		t.Errorf("the longest pause is %s", n.habit)
	}
}

func TestAFloodOfRepeatsHidesNoStep(t *testing.T) {
	var n novelty
	now := time.Now()
	n.begin(now)
	for step := range 3 {
		now = now.Add(time.Second)
		for range 2 * judgedLines {
			n.hear(0, []byte("warning: slow"), now)
		}
		if n.hear(0, fmt.Append(nil, "step ", step), now); !n.last.Equal(now) {
			t.Errorf("step %d went unheard", step)
		}
	}
}

func TestEffortOnACrowdedOrProfiledMachine(t *testing.T) {
	at := func(second int64, state proc.State, cpu time.Duration) effort {
		return effort{at: time.Unix(second, 0), cpu: cpu, processes: map[int]proc.Process{7: {State: state, CPU: cpu}}}
	}
	const little = 20 * time.Millisecond
	if !at(1, proc.Running, little).busySince(at(0, proc.Running, 0)) || at(1, proc.Running, little).busySince(at(0, proc.Sleeping, 0)) {
		t.Error("only a process that keeps wanting a core is busy on so little")
	}
	if !at(1, proc.Stopped, 0).suspendedSince(at(0, proc.Stopped, 0)) || at(1, proc.Stopped, little).suspendedSince(at(0, proc.Stopped, 0)) {
		t.Error("only a process that has not run in between is suspended")
	}
}

func TestGPUsThatAreHeldButIdle(t *testing.T) {
	var use gpuUse
	start := time.Now()
	use.note([]wire.GPUSample{{UUID: "a"}, {UUID: "b"}}, start)
	later := start.Add(wire.IdleGPUTime)
	use.note([]wire.GPUSample{{UUID: "a", Utilization: 90}, {UUID: "b"}}, later)
	if busy, idle := use.state(later); !busy || idle != 1 {
		t.Errorf("busy is %t, with %d idle", busy, idle)
	}
}
