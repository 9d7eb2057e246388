package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

// desk is a person's shell: one home folder and one project folder, across commands.
type desk struct {
	user      *user
	home, dir string
	env       []string
	stdin     string
}

// desk returns a shell that has the user's token and workspace in its variables.
func (u *user) desk() *desk {
	cmd := u.command()
	return &desk{user: u, dir: cmd.Dir, env: cmd.Env}
}

// newcomer returns a shell that knows no server.
func (s *server) newcomer() *desk {
	home := s.t.TempDir()
	return &desk{user: s.anonymous(), home: home, dir: s.t.TempDir(), env: cleanEnv(home)}
}

func (d desk) typing(lines ...string) *desk {
	d.stdin = strings.Join(lines, "\n") + "\n"
	return &d
}

func (d *desk) start(args ...string) *program {
	cmd := d.user.command(args...)
	cmd.Dir, cmd.Env, cmd.Stdin = d.dir, d.env, strings.NewReader(d.stdin)
	return startProgram(d.user.t, cmd)
}

func (d *desk) exits(status int, args ...string) *program {
	d.user.t.Helper()
	return d.start(args...).exits(status)
}

// write makes files in the project folder, each given as PATH=CONTENT.
func (d *desk) write(files ...string) {
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		name = filepath.Join(d.dir, name)
		check(d.user.t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o755)))
	}
}

func (p *program) exits(status int) *program {
	p.t.Helper()
	if got := p.wait(); got != status {
		p.t.Fatalf("%q exited with %d, want %d:\n%s", p.cmd.Args[1:], got, status, p.output())
	}
	return p
}

func (p *program) prints(want string) *program {
	p.t.Helper()
	if got := p.stdout.String(); got != want {
		p.t.Errorf("%q printed %.500q, want %.500q", p.cmd.Args[1:], got, want)
	}
	return p
}

func (p *program) says(texts ...string) *program {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.stderr.String(), text) {
			p.t.Errorf("%q did not say %q:\n%s", p.cmd.Args[1:], text, p.stderr.String())
		}
	}
	return p
}

// hasRow fails the test unless a line of the output starts with these words.
func (p *program) hasRow(words string) *program {
	p.t.Helper()
	if !slices.ContainsFunc(strings.Split(p.stdout.String(), "\n"), func(line string) bool {
		return strings.HasPrefix(strings.Join(strings.Fields(line), " "), words)
	}) {
		p.t.Errorf("%q has no row %q:\n%s", p.cmd.Args[1:], words, p.output())
	}
	return p
}

func (p *program) awaitOutput(text string) *program {
	p.t.Helper()
	eventually(p.t, "the output "+text, func() bool { return p.hasExited() || strings.Contains(p.output(), text) })
	if !strings.Contains(p.output(), text) {
		p.t.Fatalf("%q exited without %q:\n%s", p.cmd.Args[1:], text, p.output())
	}
	return p
}

func TestATeamIsSetUpFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "2x4"))
	admin, member := s.newcomer(), s.newcomer()
	login := func(username string) []string { return []string{"login", s.url, "-u", username, "--password-stdin"} }
	admin.typing("not the password").exits(1, login("admin")...).says("password")
	admin.typing(password).exits(0, login("admin")...).prints("")
	saved, _ := filepath.Glob(admin.home + "/.config/trainyard/*")
	for _, name := range saved {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v, %v", name, info, err)
		}
	}
	admin.exits(0, "whoami").hasRow("User: admin").hasRow("Workspace: default")
	admin.exits(0, "pool", "list").hasRow("local local 2 8 8")
	admin.exits(0, "pool", "set", "local", "--allow-unisolated").says("may run without isolation:  yes")

	admin.typing(password).exits(0, "user", "create", "dev", "--password-stdin")
	member.typing(password).exits(0, login("dev")...)
	member.exits(1, "job", "list").says("no workspace")
	admin.exits(0, "workspace", "create", "vision")
	admin.exits(0, "member", "add", "dev", "-w", "vision")
	admin.exits(0, "member", "add", "dev", "visitor", "-w", "vision")
	member.exits(0, "member", "list").hasRow("dev developer,visitor no")
	member.exits(0, "pool", "list", "--nodes").hasRow("local ")
	member.exits(1, "user", "set", "dev", "--admin").says("account admin")

	admin.exits(0, "workspace", "create", "speech", "--description", "a\tb")
	admin.exits(0, "member", "set", "dev", "visitor", "-w", "speech")
	member.exits(2, "job", "list").says("speech, vision")
	member.exits(0, "__complete", "job", "list", "-w", "").hasRow("speech").hasRow("vision")
	member.exits(1, "workspace", "use", "default").says("no such workspace")
	member.exits(0, "workspace", "use", "speech")
	member.exits(1, "run", "true").says("jobs.create")
	member.typing(password, "another-long-password").exits(0, "user", "password", "--password-stdin")
	member.exits(0, "whoami").hasRow("Workspace: speech")

	admin.exits(1, "member", "remove", "nobody", "dev", "-w", "speech").says("member nobody:", "Removed dev")
	admin.exits(0, "workspace", "delete", "speech")
	admin.exits(0, "user", "set", "dev", "--disabled")
	admin.exits(0, "user", "list").hasRow("dev no yes")
	member.exits(1, "whoami").says("trainyard login")
	admin.exits(0, "logout")
	admin.exits(1, "workspace", "list").says("not signed in")
}

func TestRunPassesArgumentsAndTheEnvironment(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "1x4"))
	d := s.admin.desk()
	d.write("show.sh=#!/bin/sh\nprintf '<%s>\\n' \"$@\" \"$NPROC_PER_NODE\" \"$(only-in-env)\"",
		"env/pyvenv.cfg", "env/bin/python", "env/bin/only-in-env=#!/bin/sh\necho active")
	d.env = append(d.env, "VIRTUAL_ENV="+d.dir+"/env")
	d.exits(0, "run", "--gpus", "2", "--", "./show.sh", "a  b", "", "$HOME;`id`", `'"\`, "*", "--gpus", "é").
		prints("<a  b>\n<>\n<$HOME;`id`>\n<'\"\\>\n<*>\n<--gpus>\n<é>\n<2>\n<active>\n").says("Code: 1 file,", "(show)", "succeeded")
	d.exits(0, "run", "--no-code", "ls -A && echo shell").prints("shell\n")
	d.exits(1, "run", "sh", "-c", "echo last words; exit 3").prints("last words\n").says("failed", "worker-0", "3")
	d.exits(1, "run", "--max-duration", "1s", "sleep", "600").says("time_limit", "What to try:")
	d.exits(1, "run", "--gpus", "64", "true").prints("").says("4 GPUs")
}

func TestCtrlCLeavesTheJobRunning(t *testing.T) {
	t.Parallel()
	s, gate := startServer(t, withFlags("--simulate", "1x1")), newGate(t)
	d := s.admin.desk()
	first := d.start("run", "--gpus", "1", "echo begun; "+gate.wait).awaitOutput("begun\n")
	second := d.start("run", "--gpus", "1", "echo", "second").awaitOutput("Job 2 is waiting: ")
	d.exits(0, "job", "get", "2").hasRow("Waiting: ")
	check(t, first.cmd.Process.Signal(os.Interrupt))
	first.exits(1).prints("begun\n").says("Job 1 goes on", "trainyard job stop 1", "trainyard job logs 1")
	gate.open()
	second.exits(0).prints("second\n")
	d.exits(0, "job", "wait", "1", "2")
}

func TestFollowingAndWaitingOutlastTheServer(t *testing.T) {
	t.Parallel()
	s, gate := startServer(t), newGate(t)
	d := s.admin.desk()
	following := d.start("run", "echo one; "+gate.wait+"; echo two").awaitOutput("one\n")
	d.exits(0, "job", "list")
	s.kill()
	d.exits(1, "job", "list").says("no answer from the server", "trainyard serve")
	following.awaitOutput("still trying")
	waiting := d.start("job", "wait", "1").awaitOutput("still trying")
	s.start()
	gate.open()
	following.exits(0).prints("one\ntwo\n")
	waiting.exits(0)
}

func TestJobCommandsForScripts(t *testing.T) {
	t.Parallel()
	s, gate := startServer(t), newGate(t)
	d := s.admin.desk()
	d.write("job.yaml=name: file\ncommand: echo $WORD\nenv: {WORD: file}")
	d.exits(0, "job", "submit", "job.yaml", "-e", "WORD=flag", "--follow").prints("flag\n")
	for range 2 {
		d.typing(`{"command": "true"}`).exits(0, "job", "submit", "-", "--name", "held", "--command", gate.wait, "--idempotency-key", "k").prints("2\n")
	}
	d.exits(0, "job", "clone", "1").prints("3\n")
	if ended := decodeJSON[client.Job](t, d.exits(0, "job", "wait", "3", "--json").stdout.String()); ended.State != client.Succeeded {
		t.Errorf("got %+v", ended)
	}
	d.exits(0, "job", "list").hasRow("ID NAME STATE").hasRow("3 file succeeded admin 1 0")
	page := decodeJSON[client.JobList](t, d.exits(0, "job", "list", "--json", "--state", "succeeded,failed", "-n", "1").stdout.String())
	if len(page.Jobs) != 1 || page.Jobs[0].ID != 3 || page.NextCursor == "" {
		t.Errorf("got %+v", page)
	}
	d.exits(0, "job", "events", "1").hasRow("TIME ATTEMPT")
	d.typing(d.exits(0, "job", "get", "1", "--spec").stdout.String()).exits(0, "job", "submit", "-", "-f").prints("flag\n")
	d.exits(1, "job", "wait", "2", "4", "--timeout", "100ms").says("job 2: gave up", "Job 4 succeeded")
	d.exits(0, "__complete", "job", "stop", "").hasRow("2 held")

	d.exits(1, "job", "delete", "1", "2", "99", "3").prints("").says("Deleted job 1", "job 2: ", "job 99: ", `workspace "default"`, "Deleted job 3")
	d.exits(0, "job", "stop", "2", "--wait").says("Job 2 is stopped")
	d.exits(1, "job", "wait", "2", "4").says("Job 2 was stopped", "Job 4 succeeded")

	d.write("word=code")
	d.exits(0, "run", "-e", "WORD=old", "--", "echo $WORD $(cat word)").prints("old code\n")
	id := strconv.FormatInt(decodeJSON[client.JobList](t, d.exits(0, "job", "list", "--json").stdout.String()).Jobs[0].ID, 10)
	d.exits(0, "job", "clone", id, "-e", "WORD=new", "--follow").prints("new code\n")
	if histogram := decodeJSON[client.LogHistogram](t, d.exits(0, "job", "logs", id, "--histogram", "--json").stdout.String()); histogram.Count != 1 {
		t.Errorf("got %+v", histogram)
	}
	d.exits(1, "job", "logs", id, "--attempt", "2").says("has no attempt 2")
	d.exits(0, "job", "outputs", id).says("$TRAINYARD_OUTPUT_DIR")
}

func TestTheServersProblemsNameTheFilesLines(t *testing.T) {
	t.Parallel()
	d := startServer(t, withFlags("--simulate", "1x8")).admin.desk()
	d.write("job.yaml=name: big\ncommand: x\npool: local\nroles:\n  - gpus: 9")
	d.exits(1, "job", "submit", "job.yaml", "--name", "other").says("line ", ": roles")
	d.exits(1, "job", "submit", "job.yaml", "--pool", "nowhere").says("\n  pool must be")
	d.write("job.yaml=name: lost\ncommand: x\npool: nowhere")
	d.exits(1, "job", "submit", "job.yaml").says("line 3: pool must be")
}
