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

const hangTimeout = 2 * time.Second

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
		"a busy, silent first step": watched(`if [ $RANK = 1 ]; then `+spin(3)+`; else sleep 6; fi; echo "step 1"`, 3),
		"only rank 0 prints":        watched(`for i in $(seq 30); do [ $RANK = 0 ] && echo "step $i"; sleep .2; done; true`, 3),
		"a progress bar":            watched(`for i in $(seq 30); do printf '\r%d%%' $i; sleep .2; done`, 1),
		"a row of dots":             watched(`for i in $(seq 30); do printf .; sleep .2; done`, 1),
		"error text":                watched(`echo "RuntimeError: CUDA out of memory" >&2; echo "uncorrectable ECC error"`, 3),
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
			spec := watched(`until [ -e $TMPDIR/up ]; do echo $SECONDS; sleep 1; done & python3 -c "import os; open(os.environ['TMPDIR'] + '/up', 'w')$SCRIPT" `+way, 3)
			spec.Env = map[string]string{"SCRIPT": script}
			if folder := os.Getenv("TRAINYARD_TEST_PY_SPY"); way == "deaf" {
				testenv.Need(t, folder != "", "set TRAINYARD_TEST_PY_SPY to a folder that holds py-spy")
				spec.Env["PATH"] = os.Getenv("PATH") + ":" + folder
			}
			v := admin.during(t).submit(spec).awaitState(client.Failed).Verdict
			if v.Instance != "worker-1" || len(v.Stack) != 2 || v.Stack[0] != "stuck (<string>:4)" {
				t.Errorf("got %+v", v)
			}
		})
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
