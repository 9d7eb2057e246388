package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/launch"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// killPatience bounds the wait for a process that is stuck in a driver. The
	// engine keeps the instance's devices until it is really gone.
	killPatience = 10 * time.Second
	// killInterval is the pause between rounds of SIGKILL, which catch new forks.
	killInterval = 20 * time.Millisecond
)

// supervisor starts an instance's tasks, and is the parent of all that they
// leave behind. It reaps every child, so nothing else in a runner may use os/exec.
type supervisor struct {
	// confined runs functions on the one thread that the sandbox has restricted.
	confined chan func()

	mu    sync.Mutex
	tasks map[int]*task
	// childless is closed while there is no child at all.
	childless chan struct{}
}

// program is what a task runs.
type program struct {
	args []string
	env  variables
	dir  string
	// guest numbers a program that is no part of the job, and is 0 for any other.
	guest int
	// launched is set for a task that a peer has started.
	launched *launched
	// input is nil for none.
	input *os.File
	// marksPipes tells launchers below the program which pipes lead into the log.
	marksPipes bool
}

// task is a started program, which leads a process group of its own.
type task struct {
	// exited closes when its first process has, and silent when its output has ended.
	exited, silent chan struct{}

	pid, guest int
	status     syscall.WaitStatus
	ended      time.Time
	pipes      []*os.File
	// signalled says that whoever started it has sent it a signal.
	signalled atomic.Bool
}

func newSupervisor(confine func() error) (*supervisor, error) {
	if err := proc.AdoptOrphans(); err != nil {
		return nil, fmt.Errorf("adopt orphans: %w", err)
	}
	s := &supervisor{confined: make(chan func()), tasks: map[int]*task{}, childless: make(chan struct{})}
	close(s.childless)

	// The confined thread must not be the first, which stands for the whole runner.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ready := make(chan error)
	go func() {
		runtime.LockOSThread()
		ready <- confine()
		for call := range s.confined {
			call()
		}
	}()
	if err := <-ready; err != nil {
		return nil, fmt.Errorf("confine the command: %w", err)
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	go func() {
		for range children {
			s.reap()
		}
	}()
	return s, nil
}

// start runs a program, and calls read for each of its two streams.
func (s *supervisor) start(p program, read func(logs.Stream, io.Reader)) (*task, error) {
	t := &task{exited: make(chan struct{}), silent: make(chan struct{})}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stdin.Close() }()
	files := []uintptr{cmp.Or(p.input, stdin).Fd()}
	var readers sync.WaitGroup
	var names []string
	for _, stream := range []logs.Stream{logs.Stdout, logs.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer func() { _ = w.Close() }()
		files, t.pipes = append(files, w.Fd()), append(t.pipes, r)
		if p.marksPipes {
			names = append(names, launch.PipeName(w))
		}
		readers.Go(func() {
			read(stream, r)
			_ = r.Close()
		})
	}
	go func() {
		readers.Wait()
		close(t.silent)
	}()
	if p.marksPipes {
		p.env[launch.LogVariable] = strings.Join(names, ",")
	}
	if err := s.fork(t, p, files, &syscall.SysProcAttr{Setpgid: true}); err != nil {
		return nil, err
	}
	return t, nil
}

// fork starts a task's first process inside the sandbox, with the given streams.
func (s *supervisor) fork(t *task, p program, files []uintptr, attr *syscall.SysProcAttr) error {
	path, err := lookPath(p.args[0], p.env["PATH"], p.dir)
	if err != nil {
		return err
	}
	// Held across the fork, so that the reaper knows the task however soon it exits.
	s.mu.Lock()
	defer s.mu.Unlock()
	fork := func() {
		s.asCommand(func() {
			t.pid, err = syscall.ForkExec(path, p.args, &syscall.ProcAttr{Dir: p.dir, Env: p.env.list(), Files: files, Sys: attr})
		})
	}
	if t.guest = p.guest; t.guest == 0 {
		fork()
	} else if err := proc.AsGuest(t.guest, fork); err != nil {
		return err
	}
	if err != nil {
		return cannotRun(p.args[0], absolute(path, p.dir), err)
	}
	s.tasks[t.pid] = t
	if closed(s.childless) {
		s.childless = make(chan struct{})
	}
	return nil
}

// asCommand runs a function with no more rights than the command has, as is due for any path that the job chooses.
func (s *supervisor) asCommand(call func()) {
	done := make(chan struct{})
	s.confined <- func() {
		defer close(done)
		sandbox.Sealed(call)
	}
	<-done
}

func (s *supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	isGuest := guestChildren()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if errors.Is(err, syscall.ECHILD) && !closed(s.childless) {
			close(s.childless)
		}
		if pid <= 0 {
			return
		}
		if isGuest[pid] {
			reapedGuestCPU.Add(usage.Utime.Nano() + usage.Stime.Nano())
		}
		if t := s.tasks[pid]; t != nil {
			delete(s.tasks, pid)
			t.status, t.ended = status, time.Now()
			close(t.exited)
		}
	}
}

// empty returns a channel that closes once no process is left.
func (s *supervisor) empty() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.childless
}

// signalAll signals every process of the instance, whatever its group or session.
func (s *supervisor) signalAll(signal syscall.Signal) {
	if os.Getpid() == 1 {
		_ = syscall.Kill(-1, signal) // everything else in the namespace, if anything
		return
	}
	table, _ := proc.Table() // what it misses is left to the engine
	for _, p := range proc.Descendants(table, os.Getpid()) {
		p.Signal(signal)
	}
}

func (s *supervisor) killAll() {
	for deadline := time.Now().Add(killPatience); !closed(s.empty()) && time.Now().Before(deadline); {
		s.signalAll(syscall.SIGKILL)
		waitAtMost(s.empty(), killInterval)
	}
}

// exit describes a task that has exited.
func (t *task) exit() wire.Exit {
	exit := wire.Exit{Code: t.status.ExitStatus(), Time: t.ended.UTC()}
	if t.status.Signaled() {
		exit.Code, exit.Signal = 128+int(t.status.Signal()), unix.SignalName(t.status.Signal())
	}
	return exit
}

// finishOutput waits for the last of the output once the task's processes are
// killed. A pipe that was handed to some outside process is cut off.
func (t *task) finishOutput() {
	if waitAtMost(t.silent, killPatience) {
		return
	}
	for _, pipe := range t.pipes {
		_ = pipe.Close()
	}
	<-t.silent
}
