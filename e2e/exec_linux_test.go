package e2e

import (
	"crypto/rand"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// exec starts `job exec` on the job, as any user.
func (u *user) exec(j job, stdin string, args ...string) *program {
	cmd := u.command(append([]string{"job", "exec", j.arg()}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return startProgram(u.t, cmd)
}

func (p *program) expect(status int, words string) {
	p.t.Helper()
	if got := p.wait(); got != status || !strings.Contains(p.output(), words) {
		p.t.Errorf("%.200q exited with %d and %.500q, want %d and %q", p.cmd.Args[1:], got, p.output(), status, words)
	}
}

func (s *server) awaitGone(p *process.Process) {
	s.t.Helper()
	eventually(s.t, "the command's process to end", func() bool { return gone(p) })
}

func (u *user) running(spec jobspec.Spec) job {
	j := u.submit(spec)
	j.awaitState(client.Running)
	return j
}

func randomBytes(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return string(data)
}

func TestExecRunsCommands(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	admin, spec := server.admin, shell("touch marker; echo up; sleep 600", 2)
	spec.Env = map[string]string{"COLOUR": "teal"}
	j := admin.running(spec)
	j.awaitLine("up")

	admin.exec(j, "", "--instance", "worker-1", "-e", "MORE=x", "--", "sh", "-c", `until [ -e marker ]; do sleep .1; done; echo $COLOUR $RANK $MORE`).expect(0, "teal 1 x\n")
	admin.exec(j, "", "--", "printf", "[%s]", "", "a b", "$HOME;*", "\xff\n", "--json").expect(0, "[][a b][$HOME;*][\xff\n][--json]")
	admin.exec(j, "pwd; exit 3", "--workdir", "/usr").expect(3, "/usr\n")
	admin.exec(j, "", "--", "sh", "-c", "kill -SEGV $$").expect(139, "")
	admin.exec(j, "", "--", "no-such-program").expect(127, "command not found")
	admin.exec(j, "", "--workdir", "nowhere").expect(126, "no folder")
	admin.exec(j, "", "--instance", "worker-9").expect(1, "no instance")
	admin.exec(j, "", "ls").expect(2, "put -- before")
	admin.exec(j, "", "--", "echo", strings.Repeat("x", client.MaxExecBytes)).expect(2, "longer than")

	data := randomBytes(5 << 20)
	run := admin.exec(j, data, "--", "sh", "-c", "cat; echo aside >&2; exit 7")
	if status := run.wait(); status != 7 || run.stdout.String() != data || run.stderr.String() != "aside\n" {
		t.Errorf("got status %d, %d bytes and %q", status, len(run.stdout.String()), run.stderr.String())
	}

	run = admin.exec(j, "", "--", "sh", "-c", `trap "echo caught; exit 5" INT; sleep 601`)
	server.awaitProcess("sleep 601")
	check(t, run.cmd.Process.Signal(os.Interrupt))
	run.expect(5, "caught")

	run = admin.exec(j, "", "--", "sh", "-c", `trap "" HUP; (setsid sleep 602 &); sleep 600`)
	daemon := server.awaitProcess("sleep 602")
	run.kill()
	server.awaitGone(daemon)

	run = admin.exec(j, "", "--", "sh", "-c", `trap "" HUP TERM; sleep 603`)
	server.awaitProcess("sleep 603")
	j.stop()
	run.expect(1, "the instance has ended")
	j.awaitState(client.Stopped)
	j.expectTexts("worker-0", "up")
	admin.exec(j, "").expect(1, "only a running job")

	if events := admin.cli("job", "events", j.arg()); !strings.Contains(events, "admin ran a command in worker-1") || strings.Contains(events, "printf") {
		t.Errorf("the events are:\n%s", events)
	}
	if audit := admin.call("GET", "/api/v1/audit", "").expect(200).body; !strings.Contains(audit, `"job.exec"`) || !strings.Contains(audit, "printf") {
		t.Errorf("the audit log is:\n%s", audit)
	}
}

func TestExecShellOnATerminal(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	j := server.admin.running(shell("sleep 600", 1))
	keyboard, tty, err := pty.Open()
	check(t, err)
	t.Cleanup(func() { _, _ = tty.Close(), keyboard.Close() })
	var screen transcript
	go func() { _, _ = io.Copy(&screen, keyboard) }()
	modes := func() unix.Termios {
		now, err := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
		check(t, err)
		return *now
	}
	press := func(keys string) {
		_, err := keyboard.WriteString(keys)
		check(t, err)
	}
	see := func(text string) {
		eventually(t, text+" on the screen", func() bool { return strings.Contains(screen.String(), text) })
	}
	before := modes()
	session := func(status int, use func(*os.Process)) {
		cmd := server.admin.command("job", "exec", j.arg())
		cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		check(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		eventually(t, "raw mode", func() bool { return modes().Lflag&unix.ICANON == 0 })
		use(cmd.Process)
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != status || modes() != before {
			t.Errorf("got %v, want %d; modes %+v, want %+v; screen:\n%s", cmd.ProcessState, status, modes(), before, screen.String())
		}
	}

	check(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 31, Cols: 101}))
	session(9, func(*os.Process) {
		press("stty size\r")
		see("31 101")
		press("while sleep .1; do stty size; done\r")
		check(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 42, Cols: 122}))
		see("42 122")
		press("\x03")
		eventually(t, "the prompt after Ctrl-C", func() bool {
			press("echo $((6*7))x\r")
			return strings.Contains(screen.String(), "42x")
		})
		press("exit 9\r")
	})
	session(128+15, func(cli *os.Process) { check(t, cli.Signal(syscall.SIGTERM)) })
	session(1, func(*os.Process) { j.stop() })
	see("the instance has ended")
}

func TestExecNeedsTheRightThroughout(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	needNamespaces(t, server)
	owner, operator, lead := server.member("dev", "default", "developer"), server.member("ops", "default", "operator"), server.member("lead", "default", "admin")
	j, trusted := owner.running(shell("sleep 600", 1)), server.admin.running(shell("sleep 600", 1))

	owner.exec(j, "", "--", "ls", server.dataDir).expect(2, "No such file")
	operator.exec(j, "true").expect(1, "jobs.exec")
	lead.exec(j, "true").expect(0, "")
	lead.exec(trusted, "true").expect(1, "only an account admin")
	for _, c := range []struct {
		seen job
		may  bool
	}{{j, true}, {job{operator, j.id}, false}, {job{lead, j.id}, true}, {job{lead, trusted.id}, false}, {trusted, true}} {
		if got := c.seen.get().Actions; slices.Contains(got, client.ActionExec) != c.may {
			t.Errorf("job %d offers %v, want exec: %v", c.seen.id, got, c.may)
		}
	}

	run := owner.exec(j, "", "--", "sleep", "601")
	sleeper := server.awaitProcess("sleep 601")
	_, err := server.admin.SetMember(t.Context(), "default", "dev", []string{"operator", "visitor"})
	check(t, err)
	owner.exec(j, "true").expect(0, "")
	server.admin.call("DELETE", "/api/v1/workspaces/default/members/dev", "").expect(204)
	run.expect(1, "you may not see it")
	server.awaitGone(sleeper)

	run = lead.exec(j, "", "--", "sleep", "603")
	sleeper = server.awaitProcess("sleep 603")
	lead.call("POST", "/api/v1/logout", "").expect(204)
	run.expect(1, "")
	server.awaitGone(sleeper)

	// A job keeps the trust that it started with.
	server.admin.call("PATCH", "/api/v1/users/ops", `{"admin": true}`).expect(200)
	former := operator.running(shell("sleep 600", 1))
	run = operator.exec(former, "", "--", "sleep", "602")
	server.awaitProcess("sleep 602")
	server.admin.call("PATCH", "/api/v1/users/ops", `{"admin": false}`).expect(200)
	run.expect(1, "no longer an account admin")
	operator.exec(former, "true").expect(1, "only an account admin")
}

// The job has no end of its own, and a busy one would get five times the timeout.
func TestExecIsNoSignOfLife(t *testing.T) {
	t.Parallel()
	const timeout = 6 * time.Second
	spec := shell("echo up; sleep 600", 1)
	spec.HangTimeout = jobspec.Duration(timeout)
	admin := startServer(t).admin
	j := admin.running(spec)
	admin.exec(j, `while :; do head -c 20000000 /dev/zero | cksum; echo $RANDOM; done`).expect(1, "the instance has ended")
	if ended := j.awaitState(client.Failed); ended.FinishedAt.Sub(*ended.StartedAt) >= 5*timeout {
		t.Errorf("the job was taken to be busy: %+v", ended.Verdict)
	}
}

func TestExecGuardsSecrets(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	needNamespaces(t, server)
	_, err := server.admin.CreateRole(t.Context(), "default", client.NewRole{Name: "support", Levels: map[string]string{"jobs": "full"}})
	check(t, err)
	owner, support := server.member("dev", "default", "developer"), server.member("help", "default", "support")
	owner.call("POST", "/api/v1/workspaces/default/assets/secrets", `{"name": "key", "value": "a-secret-value"}`).expect(201)
	spec := shell("sleep 600", 1)
	plain := owner.running(spec)
	spec.Secrets = []string{"KEY=key"}
	guarded := owner.running(spec)

	owner.exec(guarded, "echo $KEY").expect(0, "a-secret-value")
	support.exec(plain, "true").expect(0, "")
	support.exec(guarded, "true").expect(1, "secrets.use")
}

func TestExecIsShownOnTheJobsPage(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	j := server.admin.running(shell("sleep 600", 2))
	b := openBrowser(t, server)
	b.signInAt(j.consolePath())
	b.awaitText("#exec", "trainyard job exec "+j.arg()+" -w default")
	j.stop()
	b.await(`!document.querySelector("#exec")`)
}
