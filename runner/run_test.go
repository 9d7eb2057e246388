package runner

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
)

func TestExits(t *testing.T) {
	b := newBed(t)
	for _, c := range []struct {
		job          wire.Assignment
		code         int
		signal, text string
	}{
		{job: wire.Assignment{Command: "exit 7"}, code: 7},
		{job: wire.Assignment{Command: "kill -KILL $$"}, code: 137, signal: "SIGKILL"},
		{job: wire.Assignment{Command: "kill 0"}, code: 143, signal: "SIGTERM"},
		{job: wire.Assignment{Command: "read -r line"}, code: 1},
		{job: wire.Assignment{Args: []string{"test", "$HOME a", "=", "$HOME a"}}},
		{job: wire.Assignment{Args: []string{"no-such-program"}}, code: 127, text: "command not found"},
		{job: wire.Assignment{Args: []string{b.output}}, code: 126, text: "permission denied"},
		{job: wire.Assignment{Command: "true", PythonEnv: "/no/env"}, code: 127, text: `python_env "/no/env"`},
		{job: wire.Assignment{}, code: 1, text: "neither a command nor args"},
	} {
		state := b.run(c.job)
		exit := state.Exit
		if exit.Code != c.code || exit.Signal != c.signal || !strings.Contains(exit.Error, c.text) || state.Started != (c.text == "") || exit.Stopped {
			t.Errorf("%+v: started %t, exit %+v", c.job, state.Started, exit)
		}
	}
}

func TestAProgressBarIsOneLine(t *testing.T) {
	b := newBed(t)
	r, _ := b.start(wire.Assignment{Command: `echo first; printf '\r1%%\r50%%' >&2; ` + gate + `; printf '\r100%%\n' >&2`})
	r.Await(t, "the open line", func(s wiretest.State) bool { return len(s.Open) == 1 && string(s.Open[0].Text) == "50%" })
	b.openGate()
	state := r.AwaitEnd(t)
	if !slices.Equal(state.Text(), []string{"first", "100%"}) || state.Lines[1].Stream != logs.Stderr || len(state.Open) > 0 {
		t.Errorf("lines %q, open %v", state.Text(), state.Open)
	}
}

func TestLeftoversAreHeardAndThenKilled(t *testing.T) {
	state := newBed(t).run(wire.Assignment{Command: `(trap '' TERM; exec sleep 600) & echo $!; (sleep .1; echo late) &`})
	pid, err := strconv.Atoi(state.Text()[0])
	check(t, err)
	if p, err := proc.Find(pid); err == nil && !p.Dead && runtime.GOOS == "linux" {
		t.Error("the child outlived the runner")
	}
	if state.Exit.Code != 0 || !slices.Contains(state.Text(), "late") {
		t.Errorf("printed %q, exit %+v", state.Text(), state.Exit)
	}
}

func TestStopGivesEveryProcessItsGrace(t *testing.T) {
	b := newBed(t)
	// The first shell dies at once; the second needs a while.
	r, _ := b.start(wire.Assignment{Command: `sh -c 'trap "echo saving; sleep 1.2; echo saved; exit" TERM; echo up; while :; do sleep .01; done' 2>&-; true`})
	r.AwaitLine(t, "up")
	r.Stop(time.Hour)
	if state := r.AwaitEnd(t); !slices.Equal(state.Text(), []string{"up", "saving", "saved"}) || !state.Exit.Stopped {
		t.Errorf("printed %q, exit %+v", state.Text(), state.Exit)
	}
}

func TestAShorterGraceWins(t *testing.T) {
	r, _ := newBed(t).start(wire.Assignment{Command: `trap '' TERM; echo up; sleep 600`})
	r.AwaitLine(t, "up")
	r.Stop(time.Hour)
	r.Stop(time.Millisecond)
	if exit := r.AwaitEnd(t).Exit; exit.Signal != "SIGKILL" || !exit.Stopped {
		t.Errorf("exit %+v", exit)
	}
}

func TestAnOutsideSIGTERMIsPassedOn(t *testing.T) {
	r, p := newBed(t).start(wire.Assignment{Command: `echo up; sleep 600`})
	r.AwaitLine(t, "up")
	p.id.Signal(syscall.SIGINT)
	p.id.Signal(syscall.SIGTERM)
	if state := r.AwaitEnd(t); state.Exit.Code != 143 || !state.Exit.Stopped || len(state.Notices) != 1 {
		t.Errorf("exit %+v, notices %q", state.Exit, state.Notices)
	}
}

func TestNoCommandStartsWithoutItsGang(t *testing.T) {
	b := newBed(t)
	stopped := b.expect(2, wire.Assignment{Command: "true"})[0]
	b.launch(stopped.Token)
	stopped.Await(t, "readiness", func(s wiretest.State) bool { return s.Ready != nil })
	stopped.Stop(time.Hour)
	if state := stopped.AwaitEnd(t); state.Started || !state.Exit.Stopped {
		t.Errorf("after a stop: started %t, exit %+v", state.Started, state.Exit)
	}

	alone := b.expect(2, wire.Assignment{Command: "true", GangTimeout: 50 * time.Millisecond})[0]
	b.launch(alone.Token)
	if state := alone.AwaitEnd(t); state.Started || !strings.Contains(state.Exit.Error, "not ready within 50ms") {
		t.Errorf("after the deadline: started %t, exit %+v", state.Started, state.Exit)
	}
}

func TestARefusedRunnerExits(t *testing.T) {
	b := newBed(t)
	r, first := b.start(wire.Assignment{Command: `echo $$ >>"$TRAINYARD_OUTPUT_DIR/runs"; echo up; exec sleep 600`})
	r.AwaitLine(t, "up")
	if second := b.launch(r.Token); second.wait(t) != 1 || !strings.Contains(second.complaint.String(), "409") {
		t.Errorf("a second runner said %q", &second.complaint)
	}
	r.Forget()
	if first.wait(t) != 1 {
		t.Errorf("a forgotten runner exited with %d", first.code)
	}
	runs, err := os.ReadFile(filepath.Join(b.output, "runs"))
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(runs)))
	check(t, err)
	if _, err := proc.Find(pid); err == nil {
		t.Error("the command outlived its runner")
	}
}

func TestARunnerGivesUpOnADeletedDataFolder(t *testing.T) {
	b := newBed(t)
	r, p := b.start(wire.Assignment{Command: "echo up; sleep 600"})
	r.AwaitLine(t, "up")
	b.crash()
	check(t, os.RemoveAll(b.dir))
	if p.wait(t) != 1 || !strings.Contains(p.complaint.String(), "data folder is gone") {
		t.Errorf("the runner said %q", &p.complaint)
	}
}

func expectCount(t *testing.T, state wiretest.State, count int) {
	t.Helper()
	if len(state.Lines) != count || len(state.Notices) > 0 {
		t.Fatalf("%d lines, want %d; notices %q", len(state.Lines), count, state.Notices)
	}
	for i, line := range state.Lines {
		if string(line.Text) != strconv.Itoa(i+1) || line.Time < state.Lines[max(0, i-1)].Time {
			t.Fatalf("line %d is %q at %d", i+1, line.Text, line.Time)
		}
	}
}

func TestOutputWaitsOnDiskForTheServer(t *testing.T) {
	b := newBed(t)
	// Enough to pass paceChunks: an absent server must not hold the command up.
	r, p := b.start(wire.Assignment{Command: `echo 1; ` + gate + `; seq 2 400000; touch "$TRAINYARD_OUTPUT_DIR/done"`})
	r.AwaitLine(t, "1")
	b.crash()
	b.openGate()
	b.awaitFile("done")
	if info, err := os.Stat(filepath.Join(p.dir, "spool")); err != nil || info.Size() == 0 {
		t.Errorf("nothing was spooled: %v", err)
	}
	b.serve()
	expectCount(t, r.AwaitEnd(t), 400000)
}

func TestEveryLineArrivesOnceWhenAcknowledgementsAreLost(t *testing.T) {
	b := newBed(t)
	r := b.expect(1, wire.Assignment{Command: "seq 30000"})[0]
	r.LoseAcks = true
	b.launch(r.Token)
	expectCount(t, r.AwaitEnd(t), 30000)
}

// BenchmarkOutput floods a server that only keeps lines in memory, from eight instances.
func BenchmarkOutput(b *testing.B) {
	const instances, lines = 8, 250000
	for b.Loop() {
		bed := newBed(b)
		gang := bed.expect(instances, wire.Assignment{Command: "yes '" + strings.Repeat("step 1 ", 12) + "' | head -n " + strconv.Itoa(lines)})
		for _, r := range gang {
			bed.launch(r.Token)
		}
		for _, r := range gang {
			if got := len(r.AwaitEnd(b).Lines); got != lines {
				b.Fatalf("%d lines arrived", got)
			}
		}
	}
	b.ReportMetric(float64(b.N*instances*lines)/b.Elapsed().Seconds(), "lines/s")
}
