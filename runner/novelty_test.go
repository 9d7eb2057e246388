package runner

import (
	"testing"
	"time"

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
