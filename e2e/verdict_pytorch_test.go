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

const (
	faultRanks       = 3
	faultHangTimeout = 4 * time.Second
	// PyTorch goes on importing until its first steps, which on a busy machine outlasts any short hang_timeout.
	talkUntilWarm = `until [ -e "$TMPDIR/warm" ]; do echo "starting for ${SECONDS}s"; sleep 1; done & `
)

type fault struct {
	name, cause string
	// shows is in the verdict's message, and frame at the top of its stack.
	shows, frame string
}

var (
	launchers = []string{"python", "torchrun"}
	faults    = []fault{
		{"exception", "user_error", "ValueError: a bad batch", "commit ("},
		{"segfault", "crash", "SIGSEGV", "string_at ("},
		{"SIGKILL", "crash", "SIGKILL", ""},
		{"SIGSTOP", "hang", "suspended", ""},
		{"sleep", "hang", "is at commit (", "commit ("},
	}
)

func faultySpec(t testing.TB, u *user, launcher, fault string, rank int) jobspec.Spec {
	environment := os.Getenv("TRAINYARD_TEST_PYTORCH")
	testenv.Need(t, environment != "", "set TRAINYARD_TEST_PYTORCH to the folder of a conda environment with PyTorch")
	upload, err := u.UploadFiles(t.Context(), u.workspace, os.DirFS("testdata/faults"), []client.UploadFile{{Path: "train.py", Kind: client.KindFile}}, nil)
	check(t, err)
	spec := shell(talkUntilWarm+"exec "+launcher+" train.py", faultRanks)
	spec.Code, spec.PythonEnv, spec.HangTimeout = upload.ID, environment, jobspec.Duration(faultHangTimeout)
	spec.Env = map[string]string{"FAULT": fault, "FAULT_RANK": fmt.Sprint(rank), "OMP_NUM_THREADS": "1"}
	return spec
}

// expect runs a fault, checks the verdict, and returns how long after the exit,
// or after hang_timeout, the job had ended with it.
func (f fault) expect(t testing.TB, u *user, launcher string, rank int) time.Duration {
	job := u.submit(faultySpec(t, u, launcher, f.name, rank))
	ended, culprit := job.awaitState(client.Failed), fmt.Sprint("worker-", rank)
	v, lines := ended.Verdict, job.lines(culprit)
	if v.Cause != f.cause || v.Instance != culprit || v.Node == "" || !strings.Contains(v.Message, f.shows) || slices.Contains(v.Echoes, culprit) {
		t.Fatalf("got %+v, want %s in %s with %q:\n%s", v, f.cause, culprit, f.shows, tail(strings.Join(job.texts(), "\n"), 8))
	}
	if f.frame != "" && (len(v.Stack) == 0 || !strings.HasPrefix(v.Stack[0], f.frame)) {
		t.Errorf("the stack is %q", v.Stack)
	}
	if v.Cause != "hang" && v.Line > 0 && !strings.Contains(lines[v.Line-1].Text, v.Text) {
		t.Errorf("line %d is %q, and the verdict quotes %q", v.Line, lines[v.Line-1].Text, v.Text)
	}
	due := lines[slices.IndexFunc(lines, func(line client.LogLine) bool { return strings.HasPrefix(line.Text, "committing") })].Time
	if f.cause == "hang" {
		due = due.Add(faultHangTimeout)
	}
	return ended.FinishedAt.Sub(due)
}

// The rank rotates here. BenchmarkVerdicts checks every fault in every rank, which takes minutes.
func TestPyTorchFaultsAreBlamedOnTheirRank(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	for i, launcher := range launchers {
		for j, f := range faults {
			rank := (i + j) % faultRanks
			t.Run(fmt.Sprintf("%s/%s/rank%d", launcher, f.name, rank), func(t *testing.T) {
				t.Parallel()
				t.Logf("the verdict took %s", f.expect(t, admin.during(t), launcher, rank))
			})
		}
	}
}

func BenchmarkVerdicts(b *testing.B) {
	admin := startServer(b).admin
	for b.Loop() {
		slowest := map[string]time.Duration{}
		for _, launcher := range launchers {
			for _, f := range faults {
				for rank := range faultRanks {
					slowest[f.name] = max(slowest[f.name], f.expect(b, admin, launcher, rank))
				}
			}
		}
		for name, delay := range slowest {
			b.ReportMetric(delay.Seconds(), "s-at-worst/"+name)
		}
	}
}

func TestPyTorchResumesFromItsCheckpointAfterACrash(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	for _, launcher := range launchers {
		spec := faultySpec(t, admin, launcher, "segfault", 1)
		spec.Restarts = 1
		job := admin.submit(spec)
		if ended := job.awaitState(client.Succeeded); ended.Attempt != 2 || ended.Verdict != nil || !slices.Contains(job.texts("worker-2"), "resumed at step 3") {
			t.Errorf("under %s, attempt %d ended with %+v:\n%s", launcher, ended.Attempt, ended.Verdict, strings.Join(job.texts(), "\n"))
		}
	}
}
