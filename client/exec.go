package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/internal/tunnel"
)

// MaxExecBytes bounds a command's arguments and variables, which travel in a
// request's header. A longer script fits through standard input.
const MaxExecBytes = 32 << 10

// Exec is a command to run in a running instance.
type Exec struct {
	// Instance is by default the first that runs.
	Instance string
	// Args reach the program byte for byte. None means a shell.
	Args []string
	// Env holds NAME=VALUE pairs to add to the job's variables.
	Env []string
	// Dir is absolute, or relative to the job's working folder.
	Dir string
}

// Validate reports what no system could run.
func (e Exec) Validate() error {
	all := slices.Concat(e.Args, e.Env, []string{e.Dir})
	switch joined := strings.Join(all, " "); {
	case len(joined) > MaxExecBytes:
		return fmt.Errorf("the command is longer than %d KiB; pass a script through standard input", MaxExecBytes>>10)
	case strings.Contains(joined, "\x00"):
		return errors.New("a command cannot hold a NUL byte")
	case len(e.Args) > 0 && e.Args[0] == "":
		return errors.New("the program's name is empty")
	}
	for _, pair := range e.Env {
		if strings.Index(pair, "=") < 1 {
			return fmt.Errorf("a variable must look like NAME=VALUE, not %q", pair)
		}
	}
	return nil
}

// Terminal is the pseudo-terminal that a command is to have.
type Terminal struct {
	// Type is the value of TERM.
	Type          string
	Columns, Rows int
}

// Task is a command that runs in an instance.
type Task struct {
	link     *runnerLink
	channel  ssh.Channel
	requests <-chan *ssh.Request
}

// Exec starts a command, with a terminal unless that is nil. The context covers
// only the start. Call Wait, or Close to end the command.
func (c *Client) Exec(ctx context.Context, workspace string, id int64, command Exec, terminal *Terminal) (*Task, error) {
	if err := command.Validate(); err != nil {
		return nil, err
	}
	query := queryOf("instance", command.Instance, "dir", command.Dir)
	query["arg"], query["env"] = command.Args, command.Env
	link, err := c.openTunnel(ctx, jobPath(workspace, id)+"/exec", query)
	if err != nil {
		return nil, err
	}
	t := &Task{link: link}
	t.channel, t.requests, err = link.openChannel(tunnel.TaskChannel)
	if err == nil && terminal != nil {
		payload := tunnel.Terminal{Type: terminal.Type, Columns: uint32(terminal.Columns), Rows: uint32(terminal.Rows)}
		if opened, _ := t.channel.SendRequest(tunnel.TerminalRequest, true, ssh.Marshal(payload)); !opened {
			err = errors.New("the instance could not open a terminal; a command runs without one")
		}
	}
	if err == nil {
		err = t.send(tunnel.StartRequest, nil)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Wait joins the command to the streams, and returns its exit status: 128 plus
// the signal's number if one ended it. A read of stdin may outlast the call.
func (t *Task) Wait(stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	defer t.Close()
	go func() {
		_, _ = io.Copy(t.channel, stdin) // the command need not read it all
		_ = t.channel.CloseWrite()
	}()
	var output errgroup.Group
	pass := func(to io.Writer, from io.Reader) {
		output.Go(func() error {
			_, err := io.Copy(to, from)
			if err != nil {
				t.Close()
			}
			return err
		})
	}
	pass(stdout, t.channel)
	pass(stderr, t.channel.Stderr())
	var exit tunnel.Exit
	exited := false
	for request := range t.requests {
		exited = exited || request.Type == tunnel.ExitRequest && ssh.Unmarshal(request.Payload, &exit) == nil
	}
	if err := output.Wait(); err != nil || !exited {
		return 0, cmp.Or(err, t.link.ended())
	}
	return int(exit.Code), nil
}

// Resize changes the size of the command's terminal.
func (t *Task) Resize(columns, rows int) error {
	return t.send(tunnel.ResizeRequest, ssh.Marshal(tunnel.Size{Columns: uint32(columns), Rows: uint32(rows)}))
}

// Signal sends a signal, such as SIGINT, to the command's process group.
func (t *Task) Signal(name string) error {
	return t.send(tunnel.SignalRequest, ssh.Marshal(tunnel.Signal{Name: strings.TrimPrefix(name, "SIG")}))
}

// Close ends the command, and all that it has started.
func (t *Task) Close() { _ = t.link.Close() }

func (t *Task) send(request string, payload []byte) error {
	if _, err := t.channel.SendRequest(request, false, payload); err != nil {
		return t.link.ended()
	}
	return nil
}
