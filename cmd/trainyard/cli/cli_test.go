package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// offline runs a command for someone who is signed in nowhere.
func offline(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	forgetLogin(t)
	var out, messages strings.Builder
	a := &app{stdin: strings.NewReader(stdin), stdout: &out, stderr: &messages}
	status = a.execute(t.Context(), args)
	return status, out.String(), messages.String()
}

func forgetLogin(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"XDG_CONFIG_HOME", urlVariable, tokenVariable, workspaceVariable} {
		t.Setenv(name, "")
	}
}

func TestWrongCallsExitWith2(t *testing.T) {
	for call, words := range map[string]string{
		"jbo":                           "did you mean job",
		"job lsit":                      "did you mean list",
		"job list --colour":             "unknown flag",
		"job list --state done":         "must be one of queued",
		"job get":                       "job get ID...",
		"job stop 1 two":                `"two" is not a job's id`,
		"job events 1 2":                "too many",
		"job clone 1 2 --follow":        "one job",
		"run":                           "command is missing",
		"run --gpus two -- true":        "must be a number",
		"run --replicas 0 -- true":      "1 or more",
		"run --priority 10 -- true":     "priority",
		"run --command true -- true":    "either",
		"run -e NOT_SET_ANYWHERE -- ls": "NOT_SET_ANYWHERE=VALUE",
		"login --password-stdin":        "--username",
		"run -- echo \xff":              "UTF-8",
		"login -u admin":                "--password-stdin",
		"user set admin":                "disabled",
	} {
		if status, stdout, stderr := offline(t, "", strings.Fields(call)...); status != 2 || stdout != "" || !strings.Contains(stderr, words) {
			t.Errorf("%s: got %d, %q, %q; want 2 and %q", call, status, stdout, stderr, words)
		}
	}
	if status, _, stderr := offline(t, "", "job", "list"); status != 1 || !strings.Contains(stderr, "trainyard login") {
		t.Errorf("not signed in: got %d, %q", status, stderr)
	}
}

func TestFlagsOverrideAndCompleteAFile(t *testing.T) {
	file := "command: old\npreemptible: true\nenv: {A: a, B: b}\nroles:\n- {name: master, cpus: 1}\n- {name: worker, gpus: 8, cpus: 2.5, env: {A: own}}\n"
	status, stdout, stderr := offline(t, file, "job", "convert", "-", "--json", "--name", "n", "--replicas", "3", "--gpus", "0.5",
		"-e", "A=1,2=3", "--preemptible=false", "--max-duration", "1d")
	var got reading.Result
	if err := json.Unmarshal([]byte(stdout), &got); status != 0 || err != nil {
		t.Fatal(status, err, stderr)
	}
	if env := got.Spec.Resolve(got.Spec.Roles[1]).Env; got.Spec.Name != "n" || got.Spec.Preemptible || env["A"] != "1,2=3" || env["B"] != "b" {
		t.Errorf("got %s", stdout)
	}
	if want := `"warnings":[],"totals":{"instances":4,"gpus":1.5,"cpus":8.5,"max_seconds":86400}}`; !strings.Contains(stdout, want) {
		t.Errorf("got %s, want %s", stdout, want)
	}
	if status, _, stderr = offline(t, "roles: [{name: a}, {name: b}]", "job", "convert", "-", "--gpus", "1"); status != 2 || !strings.Contains(stderr, "a, b") {
		t.Errorf("an unclear role: got %d, %q", status, stderr)
	}
}

func TestEveryProblemOfAFileHasItsLine(t *testing.T) {
	status, stdout, stderr := offline(t, "command: x\npriorty: 2\nrestarts: -1\nroles:\n  - gpus: many\n", "job", "convert", "-", "--name", "given")
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	if status != 1 || stdout != "" || len(lines) != 4 {
		t.Fatalf("got %d, %q, %s", status, stdout, stderr)
	}
	for i, want := range []string{"  line 2: priorty", "  line 3: restarts", "  line 5: roles[0].gpus"} {
		if !strings.HasPrefix(lines[i+1], want) {
			t.Errorf("got %q, want %q", lines[i+1], want)
		}
	}
}

func TestTablesAlignAndCarryNoEscapes(t *testing.T) {
	got := table{{"NAME", "N"}, {"训练", "1"}, {"e\u0301", "2"}, {"\x1b[2J\n\u009b\u202e\xff", "3"}}.String()
	want := "NAME                    N\n" +
		"训练                    1\n" +
		"e\u0301                       2\n" +
		`\x1b[2J\n\u009b\u202e` + "\ufffd  3\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestJobsAreNamedAfterTheirScript(t *testing.T) {
	for command, want := range map[string]string{
		"python src/train.py eval.py":              "train",
		"torchrun --config=a.py fit.py":            "fit",
		"python -m lab.train --lr 1":               "lab.train",
		"python -m torch.distributed.run train.py": "train",
		"/usr/bin/nvidia-smi -L":                   "nvidia-smi",
		"bash .sh":                                 "job",
	} {
		if got := nameAfter(strings.Fields(command)); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestTheEnvironmentFirstOnPathIsActive(t *testing.T) {
	t.Setenv("VIRTUAL_ENV", "/venv")
	t.Setenv("CONDA_PREFIX", "/conda")
	for path, want := range map[string]string{"/venv/bin:/conda/bin": "/venv", "/conda/bin/:/venv/bin": "/conda", "/bin": "/venv"} {
		if t.Setenv("PATH", path); activePythonEnv() != want {
			t.Errorf("%s: got %s", path, activePythonEnv())
		}
	}
}

func TestASavedTokenGoesOnlyToItsServer(t *testing.T) {
	forgetLogin(t)
	if err := (savedLogin{URL: "http://localhost:1", Token: "saved", Workspace: "lab"}).save(); err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]savedLogin{
		"":                  {URL: "http://localhost:1", Token: "saved", Workspace: "lab"},
		"localhost:1/":      {URL: "http://localhost:1", Token: "saved", Workspace: "lab"},
		"localhost:2":       {URL: "http://localhost:2"},
		"trainyard.example": {URL: "https://trainyard.example"},
	} {
		t.Setenv(urlVariable, address)
		if got, err := currentLogin(); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", address, got, err)
		}
	}
}

func TestADownloadWritesOnlyWholeFilesInsideItsFolder(t *testing.T) {
	for name, header := range map[string]tar.Header{
		"climbing": {Name: "../escaped"}, "link": {Name: "l", Typeflag: tar.TypeSymlink, Linkname: ".."},
		"device": {Name: "d", Typeflag: tar.TypeChar}, "cut short": {Name: "half.pt", Size: 10},
	} {
		var data bytes.Buffer
		zipped := gzip.NewWriter(&data)
		if err := errors.Join(tar.NewWriter(zipped).WriteHeader(&header), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		top := t.TempDir()
		err := (&download{Path: filepath.Join(top, "out")}).unpack(&data, false)
		outside, _ := os.ReadDir(top)
		inside, _ := os.ReadDir(filepath.Join(top, "out"))
		if err == nil || len(outside) != 1 || len(inside) != 0 {
			t.Errorf("%s: got %v, %v, %v", name, err, outside, inside)
		}
	}
}

func TestNewsIsToldOnce(t *testing.T) {
	var told strings.Builder
	seen := (&app{stderr: &told}).narrate(7)
	waiting := client.Job{State: client.Queued, Waiting: &client.Waiting{Message: "needs 8 GPUs"}}
	running := client.Job{State: client.Running, Attempt: 1}
	retried := client.Job{State: client.Running, Attempt: 2, Verdict: &client.Verdict{Attempt: 1, Message: "lost"}}
	preempted := client.Job{State: client.Running, Attempt: 3, Verdict: &client.Verdict{Attempt: 2, Cause: "preempted", Message: "job 8 needs it"}}
	for _, job := range []client.Job{waiting, waiting, running, running, retried, retried, preempted} {
		seen(job, nil)
	}
	if want := "Job 7 is waiting: needs 8 GPUs\nJob 7 is running.\nAttempt 1 of job 7 failed, and it is tried again: lost\n" +
		"Attempt 2 of job 7 made way, and it is tried again: job 8 needs it\n"; told.String() != want {
		t.Errorf("got %q", told.String())
	}
}

// signedInAt sets the variables for a server that gives one reply to everything.
func signedInAt(t *testing.T, reply string) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	forgetLogin(t)
	t.Setenv(urlVariable, server.URL)
	t.Setenv(tokenVariable, "token")
	return server.URL
}

func TestChoosingAWorkspaceCarriesNothingOverFromAnotherServer(t *testing.T) {
	address := signedInAt(t, `{"name": "lab"}`)
	if err := (savedLogin{URL: "http://127.0.0.1:1", Username: "ada", DeviceToken: "device", CAFile: "/other.pem"}).save(); err != nil {
		t.Fatal(err)
	}
	status := (&app{stdout: io.Discard, stderr: io.Discard}).execute(t.Context(), []string{"workspace", "use", "lab"})
	if saved, err := loadLogin(); status != 0 || err != nil || saved != (savedLogin{URL: address, Workspace: "lab"}) {
		t.Errorf("got %d, %v and %+v", status, err, saved)
	}
}

// silentInput is a terminal at which someone presses Ctrl-C, and types nothing.
type silentInput struct {
	interrupt func()
	released  <-chan struct{}
}

func (s silentInput) Read([]byte) (int, error) {
	s.interrupt()
	<-s.released
	return 0, io.EOF
}

func TestCtrlCEndsAReadOfStandardInput(t *testing.T) {
	signedInAt(t, `{"engines": [{"name": "e", "settings": [{"name": "key"}]}]}`)
	for _, call := range []string{"pool add p --engine e --set-file key=-", "secret create A -w lab", "job convert -"} {
		ctx, interrupt := context.WithCancel(t.Context())
		var said strings.Builder
		a := &app{stdin: silentInput{interrupt, t.Context().Done()}, stdout: io.Discard, stderr: &said}
		if status := a.execute(ctx, strings.Fields(call)); status != 1 || !strings.Contains(said.String(), "interrupted") {
			t.Errorf("%s: got %d, %q", call, status, said.String())
		}
	}
}
