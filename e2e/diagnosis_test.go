package e2e

import (
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

// crashesThenStalls has rank 1 crash in the first attempt, and sleep in the next while the others wait.
func crashesThenStalls() jobspec.Spec {
	spec := shell(`python3 -c "$SCRIPT"`, 3)
	spec.Restarts, spec.Env = 1, map[string]string{"SCRIPT": `
import ctypes, os, sys, threading, time
def load_batch():
    time.sleep(600) if os.environ["TRAINYARD_ATTEMPT"] == "2" else ctypes.string_at(0)
print("up in attempt", os.environ["TRAINYARD_ATTEMPT"], "as rank", os.environ["RANK"], file=sys.stderr)
load_batch() if os.environ["RANK"] == "1" else threading.Event().wait()`}
	return spec
}

func (j job) awaitSecondAttempt() {
	for _, rank := range []string{"0", "1", "2"} {
		j.awaitLine("attempt 2 as rank " + rank)
	}
}

func TestStacksAndAttemptsFromTheCLI(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	admin := startServer(t).admin
	job := admin.submit(crashesThenStalls())
	job.awaitSecondAttempt()
	eventually(t, "the stacks to name worker-1", func() bool {
		return strings.Contains(admin.cli("job", "stacks", job.arg()), "worker-1 is at load_batch (<string>:4), while the others are at wait (")
	})
	if got := admin.cli("job", "attempts", job.arg()); !strings.Contains(got, "crash: worker-1") {
		t.Errorf("the attempts are:\n%s", got)
	}
	if got := admin.cli("job", "get", job.arg()); !strings.Contains(got, "load_batch (<string>:4)") || !strings.Contains(got, ", line 2;") {
		t.Errorf("the job is:\n%s", got)
	}
	if now := job.get(); now.State != client.Running || now.Attempt != 2 {
		t.Errorf("after its stacks were taken the job is %s, in attempt %d", now.State, now.Attempt)
	}
	job.stop()
	job.awaitState(client.Stopped)
	admin.call("POST", job.path()+"/stacks", "").expect(409)
	if got := admin.cli("job", "stacks", job.arg()); !strings.Contains(got, "load_batch") {
		t.Errorf("the last stacks are:\n%s", got)
	}
}

func TestBrowserGoesFromAVerdictToItsLineAndStacks(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	server := startServer(t)
	job := server.admin.submit(crashesThenStalls())
	job.awaitSecondAttempt()
	b := openBrowser(t, server)
	b.signInAt(job.consolePath())
	b.awaitText("#stack", "load_batch (<string>:4)")
	b.follow("Go to line 2")
	b.awaitText(".target", "Fatal Python error")
	b.follow("Events")
	b.awaitText("#timeline", "SIGSEGV")
	b.follow("Stacks")
	b.follow("Take stacks now")
	b.awaitText("#stacks", "Stands out")
}
