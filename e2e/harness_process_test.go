package e2e

import (
	"bytes"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// program is a run of the binary, which is killed at the end of the test.
type program struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

// transcript is output that can be read while it is written.
type transcript struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *transcript) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(data)
}

func (o *transcript) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}

func startProgram(t testing.TB, cmd *exec.Cmd) *program {
	t.Helper()
	p := launch(t, cmd)
	t.Cleanup(p.kill)
	return p
}

func launch(t testing.TB, cmd *exec.Cmd) *program {
	t.Helper()
	p := &program{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	dieWithTests(cmd.SysProcAttr)
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // wait returns the status
		close(p.exited)
	}()
	return p
}

func (p *program) output() string { return p.stdout.String() + p.stderr.String() }

func (p *program) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// wait returns the exit status.
func (p *program) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%v did not exit:\n%s", p.cmd.Args, p.output())
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *program) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// descendants returns the live processes below the given ones.
func descendants(t testing.TB, pids ...int32) []*process.Process {
	t.Helper()
	all, err := process.Processes()
	check(t, err)
	children := map[int32][]*process.Process{}
	for _, p := range all {
		if parent, err := p.Ppid(); err == nil {
			children[parent] = append(children[parent], p)
		}
	}
	var found []*process.Process
	for i := 0; i < len(pids); i++ {
		for _, child := range children[pids[i]] {
			found, pids = append(found, child), append(pids, child.Pid)
		}
	}
	return slices.DeleteFunc(found, gone)
}

// gone is not misled by a process that has taken over the number.
func gone(p *process.Process) bool {
	running, _ := p.IsRunning()
	status, err := p.Status()
	return !running || err != nil || slices.Contains(status, process.Zombie)
}
