package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/internal/tunnel"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/launch"
)

// remoteTask is a task whose input, output, signals and exit travel over a channel.
type remoteTask struct {
	channel ssh.Channel
	// terminal is our side of the pseudo-terminal, if the task has one.
	terminal *os.File
	// stdio holds the task's side of its streams, and ours the other.
	stdio, ours []*os.File
	launched    *launched
}

// serveTask runs a program for the other end of a channel, until it exits, the
// channel closes or ctx ends.
func (s *supervisor) serveTask(ctx context.Context, offered ssh.NewChannel, p program) {
	channel, requests, err := offered.Accept()
	if err == nil {
		s.runTask(ctx, channel, requests, p)
	}
}

func (s *supervisor) runTask(ctx context.Context, channel ssh.Channel, requests <-chan *ssh.Request, p program) {
	r := &remoteTask{channel: channel, launched: p.launched}
	defer func() { closeFiles(r.stdio, r.ours) }()
	var seeing sync.WaitGroup
	if p.launched != nil {
		defer seeing.Wait() // its last lines are the job's
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var started *task
	var err error
	for request := range requests {
		var terminal tunnel.Terminal
		var size tunnel.Size
		var signal tunnel.Signal
		holds := func(kind string, payload any) bool {
			return request.Type == kind && ssh.Unmarshal(request.Payload, payload) == nil
		}
		switch fresh := started == nil; {
		case holds(tunnel.TerminalRequest, &terminal) && fresh && r.terminal == nil:
			p.env["TERM"] = terminal.Type
			_ = request.Reply(r.openTerminal() == nil && r.resize(terminal.Columns, terminal.Rows), nil)
		case holds(tunnel.ResizeRequest, &size) && r.terminal != nil:
			_ = request.Reply(r.resize(size.Columns, size.Rows), nil)
		case holds(tunnel.SignalRequest, &signal) && !fresh:
			number := unix.SignalNum("SIG" + signal.Name)
			started.signalled.Store(number == syscall.SIGTERM || number == syscall.SIGKILL)
			_ = request.Reply((r.launched == nil || r.launched.hears(number)) && started.signal(number), nil)
		case request.Type == tunnel.StartRequest && fresh && ctx.Err() == nil:
			_ = request.Reply(true, nil)
			if started, err = r.start(s, p); err != nil {
				r.refuse(err)
				cancel()
			} else {
				seeing.Go(func() { r.see(ctx, started) })
			}
		default:
			_ = request.Reply(false, nil)
		}
	}
}

func (r *remoteTask) openTerminal() error {
	terminal, theirs, err := pty.Open()
	if err == nil {
		r.terminal, r.ours, r.stdio = terminal, []*os.File{terminal}, []*os.File{theirs, theirs, theirs}
	}
	return err
}

func (r *remoteTask) resize(columns, rows uint32) bool {
	return pty.Setsize(r.terminal, &pty.Winsize{Cols: uint16(min(columns, math.MaxUint16)), Rows: uint16(min(rows, math.MaxUint16))}) == nil
}

func (r *remoteTask) start(s *supervisor, p program) (*task, error) {
	if info, err := os.Stat(p.dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the instance has no folder %q", p.dir)
	}
	for len(r.stdio) < 3 {
		ours, theirs, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		if len(r.stdio) == 0 {
			ours, theirs = theirs, ours
		}
		r.ours, r.stdio = append(r.ours, ours), append(r.stdio, theirs)
	}
	defer closeFiles(r.stdio)
	t := &task{exited: make(chan struct{}), silent: make(chan struct{})}
	files := []uintptr{r.stdio[0].Fd(), r.stdio[1].Fd(), r.stdio[2].Fd()}
	carry := func(_ logs.Stream, from io.Reader, back io.Writer) { _, _ = io.Copy(back, from) }
	if r.launched != nil {
		carry, p.env[launch.LogVariable] = r.launched.carry, r.launched.logPipes(r.stdio[1:])
	}
	if err := s.fork(t, p, files, &syscall.SysProcAttr{Setsid: true, Setctty: r.terminal != nil}); err != nil {
		return nil, err
	}
	if r.launched != nil {
		r.launched.in.track(t)
	}
	go func() {
		if _, _ = io.Copy(r.ours[0], r.channel); r.terminal == nil {
			_ = r.ours[0].Close()
			_, _ = io.Copy(io.Discard, r.channel) // or a launcher could feed none of its other tasks
		} else {
			_, _ = r.terminal.WriteString("\x04") // a terminal's end of input is a key
		}
	}()
	var output sync.WaitGroup
	if r.terminal != nil {
		output.Go(func() { _, _ = io.Copy(r.channel, r.terminal) })
	} else {
		output.Go(func() { carry(logs.Stdout, r.ours[1], r.channel) })
		output.Go(func() { carry(logs.Stderr, r.ours[2], r.channel.Stderr()) })
	}
	go func() {
		output.Wait()
		close(t.silent)
	}()
	return t, nil
}

// see sees a task to its end.
func (r *remoteTask) see(ctx context.Context, t *task) {
	if r.launched != nil {
		r.launched.see(ctx, t)
		r.exit(t.exit().Code)
		return
	}
	select {
	case <-t.exited:
		waitAtMost(t.silent, lingerTime)
	case <-ctx.Done():
	}
	t.hangUp()
	select {
	case <-t.silent:
	case <-ctx.Done():
	}
	// An exit that the instance's own end brought about is not the task's.
	if ctx.Err() == nil {
		r.exit(t.exit().Code)
	}
}

// refuse reports a failed start as a shell would.
func (r *remoteTask) refuse(err error) {
	code, message := codeNotRunnable, err.Error()
	if refusal, ok := errors.AsType[*startError](err); ok {
		if code = refusal.code; refusal.advice != "" {
			message += ". " + refusal.advice
		}
	}
	if r.terminal != nil {
		message += "\r"
	}
	_, _ = fmt.Fprintln(r.channel.Stderr(), "trainyard:", message)
	r.exit(code)
}

func (r *remoteTask) exit(code int) {
	_, _ = r.channel.SendRequest(tunnel.ExitRequest, false, ssh.Marshal(tunnel.Exit{Code: uint32(code)}))
	_ = r.channel.Close()
}

func closeFiles(lists ...[]*os.File) {
	for _, files := range lists {
		for _, file := range files {
			_ = file.Close() // some are closed already
		}
	}
}
