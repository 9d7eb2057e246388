package e2e

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models/modelstest"
)

// password is that of the admin and of every user whom the harness creates.
const password = "a-password-for-tests"

// server is `trainyard serve` on loopback, with folders of its own.
type server struct {
	t testing.TB
	// url is like http://127.0.0.1:41234, and stays the same after a restart.
	url           string
	home, dataDir string
	// admin is signed in, and works in the workspace default.
	admin *user

	// program, if set, runs in place of the built binary.
	program    string
	flags, env []string
	credential *syscall.Credential
	// runs has one program for each start, the current one last.
	runs []*program
	// orphans are the processes that earlier runs left behind.
	orphans []*process.Process
}

type serverOption func(*server)

func withFlags(flags ...string) serverOption {
	return func(s *server) { s.flags = append(s.flags, flags...) }
}

// withEnv sets the server's variables, each as NAME=VALUE.
func withEnv(variables ...string) serverOption {
	return func(s *server) { s.env = append(s.env, variables...) }
}

func withPostgres() serverOption {
	return func(s *server) { s.flags = append(s.flags, "--database", modelstest.PostgresURL(s.t)) }
}

// withUID runs the server as another user, which only root can do.
func withUID(uid int) serverOption {
	return func(s *server) {
		if os.Geteuid() != 0 {
			s.t.Skip("only root can start a server as another user")
		}
		check(s.t, os.Chown(s.home, uid, uid))
		s.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	}
}

// eachDatabase runs a test in parallel on SQLite and on Postgres.
func eachDatabase(t *testing.T, test func(t *testing.T, database serverOption)) {
	for name, database := range map[string]serverOption{"sqlite": withFlags(), "postgres": withPostgres()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, database)
		})
	}
}

// startServer returns a server that is ready. At the end of the test its jobs
// are stopped, and a process that outlives them fails the test.
func startServer(t testing.TB, options ...serverOption) *server {
	t.Helper()
	home, err := os.MkdirTemp(scratch, "")
	check(t, err)
	s := &server{t: t, url: "http://127.0.0.1:0", home: home, dataDir: filepath.Join(home, "data")}
	for _, option := range options {
		option(s)
	}
	t.Cleanup(s.cleanUp)
	s.start()
	s.admin = s.signIn("admin", "default")
	return s
}

var printedAddress = regexp.MustCompile(`running at (http://127\.0\.0\.1:[1-9]\d*)\D`)

// start starts the server, or starts it again after kill or shutDown.
func (s *server) start() {
	s.t.Helper()
	args := append([]string{"serve", "--data-dir", s.dataDir, "--listen", strings.TrimPrefix(s.url, "http://")}, s.flags...)
	cmd := exec.Command(cmp.Or(s.program, binary(s.t)), args...)
	cmd.Dir = s.home
	cmd.Env = slices.Concat(cleanEnv(s.home), []string{"TRAINYARD_ADMIN_PASSWORD=" + password}, s.env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential}
	run := launch(s.t, cmd)
	s.runs = append(s.runs, run)
	eventually(s.t, "the server's address", func() bool {
		if run.hasExited() {
			s.t.Fatal("the server exited at its start")
		}
		match := printedAddress.FindStringSubmatch(run.output())
		if match != nil {
			s.url = match[1]
		}
		return match != nil
	})
	eventually(s.t, "the server to be ready", func() bool { return s.anonymous().call("GET", "/readyz", "").status == 200 })
}

func (s *server) current() *program { return s.runs[len(s.runs)-1] }

func (s *server) pid() int32 { return int32(s.current().cmd.Process.Pid) }

// processes returns the live runners and commands that any run has started.
func (s *server) processes() []*process.Process {
	live := slices.DeleteFunc(slices.Clone(s.orphans), gone)
	var parents []int32
	for _, p := range live {
		parents = append(parents, p.Pid)
	}
	if !s.current().hasExited() {
		parents = append(parents, s.pid())
	}
	for _, p := range descendants(s.t, parents...) {
		if !slices.ContainsFunc(live, func(known *process.Process) bool { return known.Pid == p.Pid }) {
			live = append(live, p)
		}
	}
	return live
}

// residentBytes adds up the memory of the server and of all that it has started.
func (s *server) residentBytes() (total uint64) {
	for _, p := range append(s.processes(), &process.Process{Pid: s.pid()}) {
		if memory, err := p.MemoryInfo(); err == nil {
			total += memory.RSS
		}
	}
	return total
}

// awaitProcess waits for a process of a job with exactly this command line.
func (s *server) awaitProcess(commandLine string) (found *process.Process) {
	s.t.Helper()
	eventually(s.t, commandLine, func() bool {
		return slices.ContainsFunc(s.processes(), func(p *process.Process) bool {
			line, _ := p.Cmdline()
			found = p
			return line == commandLine
		})
	})
	return found
}

// kill is kill -9 of the server alone.
func (s *server) kill() {
	// Frozen, it cannot start a runner between the census and its death.
	_ = s.current().cmd.Process.Signal(syscall.SIGSTOP) // it may have exited
	s.orphans = s.processes()
	s.current().kill()
}

// shutDown ends the server gracefully.
func (s *server) shutDown() {
	s.t.Helper()
	s.orphans = s.processes()
	check(s.t, s.current().cmd.Process.Signal(syscall.SIGTERM))
	if status := s.current().wait(); status != 0 {
		s.t.Errorf("the server exited with %d after SIGTERM", status)
	}
}

func (s *server) cleanUp() {
	if len(s.runs) == 0 {
		return
	}
	defer func() {
		s.kill()
		for _, p := range s.orphans {
			_ = p.Kill() // it may have died with its runner
		}
		if s.t.Failed() {
			for _, run := range s.runs {
				s.t.Logf("the server's output ends:\n%s", tail(run.output(), 30))
			}
		}
		_ = os.RemoveAll(s.home) // TestMain tries again
	}()
	if s.t.Failed() || s.current().hasExited() {
		return
	}
	s.stopJobs()
	eventually(s.t, "every runner and command to exit", func() bool { return len(s.processes()) == 0 })
	s.shutDown()
}

func (s *server) stopJobs() {
	ctx := context.WithoutCancel(s.t.Context())
	workspaces, err := s.admin.Workspaces(ctx)
	check(s.t, err)
	unfinished := client.JobFilter{States: []client.JobState{client.Queued, client.Starting, client.Running}, Limit: 1000}
	for _, workspace := range workspaces.Workspaces {
		list, err := s.admin.Jobs(ctx, workspace.Name, unfinished)
		check(s.t, err)
		for _, job := range list.Jobs {
			if _, err := s.admin.Stop(ctx, workspace.Name, job.ID); !client.HasStatus(err, 409) {
				check(s.t, err)
			}
		}
	}
}

func tail(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
