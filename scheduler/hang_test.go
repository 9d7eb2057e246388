package scheduler

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

const inAllReduce = "all_reduce (torch/distributed/c10d.py:1)"

// fallSilent has the runners report a long silence, and waits until they are asked for stacks.
func (r *rig) fallSilent(links ...*Link) {
	r.t.Helper()
	for _, link := range links {
		r.must(link.Report(r.t.Context(), wire.Report{Activity: &wire.Activity{Quiet: true, QuietFor: time.Hour}}))
	}
	r.until("stacks are asked for", func() bool { return r.orders(links[0]).StacksRound == 1 })
}

func (r *rig) standAt(link *Link, frame string) {
	r.t.Helper()
	r.must(link.Report(r.t.Context(), wire.Report{Stacks: &wire.Stacks{Round: 1, Processes: []wire.Process{{PID: 2, Frames: []string{frame}}}}}))
}

func TestARunnerThatIsSlowToAnswerMayBeAtWork(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("hang_timeout: 10m")
		links := r.running(id, 1)
		r.fallSilent(links...)
		asked := time.Now()
		r.until("a person would have given up waiting", func() bool { return time.Since(asked) > StacksPatience+time.Second/2 })
		r.must(links[0].Report(t.Context(), wire.Report{Activity: &wire.Activity{}}))
		r.exit(links[0], wire.Exit{})
		r.await(id, client.Succeeded)
	})
}

func TestAHangStandsWhenOurStopMakesAPeerFail(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("hang_timeout: 10m\nroles: [{replicas: 2}]")
		links := r.running(id, 1)
		r.fallSilent(links...)
		r.standAt(links[0], inAllReduce)
		r.standAt(links[1], "_shutdown (threading.py:2)")
		r.await(id, client.Stopping)
		stuck := printing("ValueError: a bad batch")
		stuck.Stopped = true
		r.exit(links[1], stuck)
		r.exit(links[0], printing("RuntimeError: Connection closed by peer"))
		if v := r.await(id, client.Failed).Verdict; v.Cause != "hang" || v.Instance != "worker-1" || v.Line != 1 || !strings.Contains(v.Message, "a bad batch") {
			t.Errorf("got %+v", v)
		}
	})
}

func TestSilenceCountsFromTheExitOfTheOnlyRankThatPrinted(t *testing.T) {
	exited := time.Now()
	silence, silent := silenceOf(&models.Attempt{Instances: []models.Instance{
		{State: client.InstanceSucceeded, Exit: &models.Exit{ReportedAt: exited}},
		{State: client.InstanceRunning, Activity: &models.Activity{QuietSince: exited.Add(-time.Hour)}},
	}})
	if !silent || !silence.Since.Equal(exited) {
		t.Errorf("got %+v, %t", silence, silent)
	}
}

func TestRanksThatWaitForOneThatHasExited(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("hang_timeout: 1s\nroles: [{replicas: 3}]")
		links := r.running(id, 1)
		r.exit(links[2], wire.Exit{})
		r.fallSilent(links[:2]...)
		r.standAt(links[0], inAllReduce)
		r.standAt(links[1], inAllReduce)
		if v := r.await(id, client.Stopping).Verdict; v.Instance != "worker-2" || v.Node == "" || !strings.Contains(v.Message, "exited with code 0") {
			t.Errorf("got %+v", v)
		}
	})
}

func TestOutlandishReportsAreCutToSize(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("hang_timeout: 10m")
		link := r.running(id, 1)[0]
		r.must(link.Report(t.Context(), wire.Report{Activity: &wire.Activity{Quiet: true, QuietFor: math.MaxInt64, Habit: math.MaxInt64}}))
		r.until("stacks are asked for", func() bool { return r.orders(link).StacksRound == 1 })
		junk := strings.Repeat("\x00\xff", 5000)
		processes := make([]wire.Process, 100_000)
		processes[0] = wire.Process{Name: junk, Frames: slices.Repeat([]string{junk}, 100)}
		r.must(link.Report(t.Context(), wire.Report{Stacks: &wire.Stacks{Round: 1, Processes: processes}}))
		r.await(id, client.Stopping)
		beforeTime := time.Date(0, 1, 1, 0, 0, 0, 0, time.FixedZone("", 3600))
		r.exit(link, wire.Exit{Code: 1, Stopped: true, Signal: junk, Time: beforeTime, Tail: []wire.Line{{Time: beforeTime, Text: "KeyError: " + junk}}})
		if v := r.await(id, client.Failed).Verdict; len(v.Stack) != wire.MaxFrames || len([]rune(v.Stack[0])) != maxFrameRunes {
			t.Errorf("got %d frames", len(v.Stack))
		}
		stored, err := r.DB.Read(t.Context()).Stacks(link.Attempt.ID)
		if r.must(err); len(stored[link.Instance.ID]) != wire.MaxProcesses {
			t.Errorf("%d processes were stored", len(stored[link.Instance.ID]))
		}
	})
}
