package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/runner/invoke"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
)

func TestMain(m *testing.M) {
	if Invoked() {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bed is a server, and real runners without a sandbox. The local engine's tests cover the sandboxes.
type bed struct {
	t      testing.TB
	server wiretest.Server
	// dir has the socket, and output is every job's output folder.
	dir, output string
	crash       func()
}

func newBed(t testing.TB) *bed {
	b := &bed{t: t, dir: t.TempDir(), output: t.TempDir()}
	b.serve()
	return b
}

func (b *bed) serve() {
	socket, err := wire.OpenSocket(filepath.Join(b.dir, "socket"))
	check(b.t, err)
	listener, err := socket.Listen()
	check(b.t, cmp.Or(err, socket.Close()))
	b.crash = b.server.Serve(b.t, listener)
}

func (b *bed) expect(size int, job wire.Assignment) []*wiretest.Runner {
	jobs := make([]wire.Assignment, size)
	for i := range jobs {
		job.Instance = fmt.Sprint("worker-", i)
		jobs[i] = job
	}
	return b.server.Expect(jobs...)
}

// process is a runner's process.
type process struct {
	id        proc.ID
	dir       string
	complaint strings.Builder
	exited    chan struct{}
	code      int
}

func (b *bed) launch(token string) *process {
	b.t.Helper()
	dir := b.t.TempDir()
	return b.launchWith(dir, Boot{
		Socket: filepath.Join(b.dir, "socket"), Token: token, Env: map[string]string{"PATH": os.Getenv("PATH")},
		Sandbox: sandbox.Policy{Kind: sandbox.None, Dir: dir, Output: b.output},
	})
}

// launchWith starts a runner in dir, with these variables of its own.
func (b *bed) launchWith(dir string, boot Boot, env ...string) *process {
	b.t.Helper()
	p := &process{dir: dir, exited: make(chan struct{})}
	settings, err := json.Marshal(boot)
	check(b.t, err)
	bootFile := filepath.Join(p.dir, "boot")
	check(b.t, os.WriteFile(bootFile, settings, 0o600))
	self, err := os.Executable()
	check(b.t, err)
	cmd := exec.Command(self, invoke.Args(bootFile, "test")...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &p.complaint, append(env, "GOMAXPROCS=1")
	boot.Sandbox.Prepare(cmd)
	check(b.t, cmd.Start())
	found, err := proc.Find(cmd.Process.Pid)
	check(b.t, err)
	p.id = found.ID
	_ = p.id.Mark() // a refused runner may be gone already
	go func() {
		_ = cmd.Wait()
		p.code = cmd.ProcessState.ExitCode()
		close(p.exited)
	}()
	b.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.exited
		_ = p.id.KillMarked(b.t.Context()) // the context has ended, so this is one round
	})
	return p
}

func (p *process) wait(t testing.TB) int {
	t.Helper()
	if !waitAtMost(p.exited, wiretest.Patience) {
		t.Fatal("the runner did not exit")
	}
	return p.code
}

func (b *bed) start(job wire.Assignment) (*wiretest.Runner, *process) {
	r := b.expect(1, job)[0]
	return r, b.launch(r.Token)
}

// run takes a job to its end, and the runner to its release.
func (b *bed) run(job wire.Assignment) wiretest.State {
	b.t.Helper()
	r, p := b.start(job)
	if code := p.wait(b.t); code != 0 {
		b.t.Fatalf("the runner exited with %d: %s", code, &p.complaint)
	}
	return r.AwaitEnd(b.t)
}

// gate is shell text that waits for openGate.
const gate = `until [ -e "$TRAINYARD_OUTPUT_DIR/gate" ]; do sleep .01; done`

func (b *bed) openGate() { check(b.t, os.WriteFile(filepath.Join(b.output, "gate"), nil, 0o600)) }

func (b *bed) awaitFile(name string) {
	b.t.Helper()
	wiretest.Eventually(b.t, "the file "+name, func() bool {
		_, err := os.Stat(filepath.Join(b.output, name))
		return err == nil
	})
}
