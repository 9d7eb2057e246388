package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

// hangTimeout is far above the pauses that a loaded machine adds to a healthy job.
const hangTimeout = 3 * time.Second

func watched(command string, replicas int) jobspec.Spec {
	spec := shell(command, replicas)
	spec.HangTimeout = jobspec.Duration(hangTimeout)
	return spec
}

// spin keeps a core busy, in silence, for some times the timeout.
func spin(timeouts int) string {
	return fmt.Sprintf("timeout %d sh -c 'while :; do :; done'; true", timeouts*int(hangTimeout.Seconds()))
}

func TestHealthyJobsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	jobs := map[string]job{}
	for name, spec := range map[string]jobspec.Spec{
		"a busy, silent first step":          watched(`if [ $RANK = 1 ]; then `+spin(3)+`; else sleep 9; fi; echo "step 1"`, 3),
		"only rank 0 prints":                 watched(`for i in $(seq 45); do [ $RANK = 0 ] && echo "step $i"; sleep .2; done; true`, 3),
		"a progress bar":                     watched(`for i in $(seq 45); do printf '\r%d%%' $i; sleep .2; done`, 1),
		"a row of dots":                      watched(`for i in $(seq 45); do printf .; sleep .2; done`, 1),
		"steps among a flood of one warning": watched(`for i in $(seq 18); do printf 'warning: slow\n%.0s' {1..150} > w; echo "step $i" >> w; cat w; sleep .5; done`, 1),
		"error text":                         watched(`echo "RuntimeError: CUDA out of memory" >&2; echo "uncorrectable ECC error"`, 3),
	} {
		jobs[name] = admin.submit(spec)
	}
	for name, job := range jobs {
		ended := job.awaitState(client.Succeeded)
		events, err := admin.Events(t.Context(), admin.workspace, job.id, client.EventFilter{})
		check(t, err)
		alarmed := slices.ContainsFunc(events.Events, func(e client.Event) bool { return e.Kind == client.AlertSuspectedHang || e.Kind == "stopping" })
		if ended.Attempt != 1 || ended.Verdict != nil || alarmed {
			t.Errorf("%s: got %+v and %+v", name, ended.Verdict, events.Events)
		}
	}
}

func TestHangs(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	const warning = `echo "[W$(date '+%m%d %T.%N') socket.cpp:9] the store is gone" >&2; echo "frame #0: c10d" >&2`
	cases := []struct {
		name, command   string
		instance, shows string
		least           time.Duration
	}{
		{"one line for ever", `exec 3<> <(:); while :; do echo tick; read -t .2 -u 3; done`, "", "nothing new", hangTimeout},
		{"a warning for ever", `while :; do ` + warning + `; sleep .5; done`, "", "nothing new", hangTimeout},
		{"spinning for ever", `[ $RANK = 0 ] || exec sleep 600; ` + spin(100), "", "still computes", 5 * hangTimeout},
		{"spinning for a suspended rank", `case $RANK in 0) ` + spin(100) + `;; 1) kill -STOP $$;; *) sleep 600;; esac`, "worker-1", "suspended", hangTimeout},
		{"one never exits", `[ $RANK != 2 ] || sleep 600`, "worker-2", "the others have succeeded", hangTimeout},
		{"asleep, without Python", `[ $RANK = 1 ] && exec sleep 600; mkfifo $TMPDIR/f; exec cat $TMPDIR/f`, "worker-1", "sleep, sleeping", hangTimeout},
	}
	var jobs []job
	for _, c := range cases {
		jobs = append(jobs, admin.submit(watched(c.command, 3)))
	}
	for i, c := range cases {
		ended := jobs[i].awaitState(client.Failed)
		v := ended.Verdict
		if v.Cause != "hang" || c.instance != "" && v.Instance != c.instance || !strings.Contains(v.Message, c.shows) || ended.FinishedAt.Sub(*ended.StartedAt) < c.least {
			t.Errorf("%s: got %+v after %s", c.name, v, ended.FinishedAt.Sub(*ended.StartedAt))
		}
	}
}

func TestPythonStacksWithAndWithoutPySpy(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	admin := startServer(t).admin
	// A process that ignores our signal can be read only by py-spy.
	const script = `
import os, signal, sys, threading, time
if sys.argv[1] == "deaf": signal.signal(signal.SIGURG, signal.SIG_IGN)
def stuck(): time.sleep(600)
def waiting(): threading.Event().wait()
print("up")
stuck() if os.environ["RANK"] == "1" else waiting()`
	for _, way := range []string{"hearing", "deaf"} {
		t.Run(way, func(t *testing.T) {
			spec := shell(`python3 -c "$SCRIPT" `+way, 3)
			spec.Env = map[string]string{"SCRIPT": script}
			if folder := os.Getenv("TRAINYARD_TEST_PY_SPY"); way == "deaf" {
				testenv.Need(t, folder != "", "set TRAINYARD_TEST_PY_SPY to a folder that holds py-spy")
				spec.Env["PATH"] = os.Getenv("PATH") + ":" + folder
			}
			job := admin.during(t).submit(spec)
			job.awaitState(client.Running)
			eventually(t, "the stacks to name worker-1", func() bool {
				stacks, err := admin.TakeStacks(t.Context(), admin.workspace, job.id)
				check(t, err)
				return stacks.Odd == "worker-1" && slices.Equal(stacks.Groups[1].Frames, []string{"stuck (<string>:4)", "<module> (<string>:7)"})
			})
			job.stop()
		})
	}
}

func TestAServerRestartKillsNoJobThatSpokeMeanwhile(t *testing.T) {
	t.Parallel()
	server, begin, end := startServer(t), newGate(t), newGate(t)
	// It computes in silence, which the server learns, and then prints while the server is away.
	job := server.admin.submit(watched(`sh -c 'while :; do :; done' & `+begin.wait+`; kill $!; while :; do echo $((i++)); sleep .2; done & `+end.wait, 1))
	begin.awaitArrivals(1)
	eventually(t, "the silence to outlast the timeout", func() bool { return time.Since(*job.get().StartedAt) > hangTimeout+time.Second })
	started := *job.get().StartedAt
	server.kill()
	begin.open()
	eventually(t, "the old silence to be a hang", func() bool { return time.Since(started) > 5*hangTimeout })
	server.start()
	job.awaitLine("70")
	end.open()
	if ended := job.awaitState(client.Succeeded); ended.Attempt != 1 {
		t.Errorf("it took %d attempts", ended.Attempt)
	}
}

func TestWhatFollowsOurStopSignalIsNoEvidence(t *testing.T) {
	t.Parallel()
	gate := newGate(t)
	job := startServer(t).admin.submit(shell(`trap 'echo "GPU has fallen off the bus"; exit 1' TERM; `+gate.wait+
		`; [ $RANK = 0 ] && { echo "RuntimeError: Connection closed by peer"; exit 1; }; sleep 600 & wait`, 3))
	gate.awaitArrivals(3)
	gate.open()
	if v := job.awaitState(client.Failed).Verdict; v.Cause != "unknown" || v.Instance != "" || !slices.Equal(v.Echoes, []string{"worker-0"}) {
		t.Errorf("got %+v", v)
	}
}

func TestAnEnvironmentsOwnSitecustomizeStillRuns(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	job := startServer(t).admin.submit(shell(`mkdir site; echo 'print("mine")' > site/sitecustomize.py
PYTHONPATH=$PYTHONPATH:$PWD/site python3 -c 'import sys; print([p for p in sys.path if ".trainyard" in p])'; python3 -c 'print("none")'`, 1))
	job.awaitState(client.Succeeded)
	job.expectTexts("worker-0", "mine", "[]", "none")
}
