// Package compat is the CLI under the names of LSF's and Slurm's commands, with their flags, replies and exit statuses.
package compat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
)

// The statuses of a command that fails.
const (
	slurmFailed = 1
	lsfFailed   = 255
	interrupted = 130
)

// names are those that the binary answers to. LSF's start with b.
var names = []string{"bsub", "bjobs", "bkill", "bpeek", "bqueues", "sbatch", "squeue", "scancel"}

// call is one run of a command.
type call struct {
	*cli.Front
	name   string
	stdout io.Writer
	// me is the user's name in Trainyard, and login that on this machine.
	me, login string
	now       time.Time
	// watch starts the process that brings output files back.
	watch func() error
}

// exit ends a command that has said all there is to say.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// Invoked reports whether the process was started under one of the commands' names.
func Invoked() bool { return slices.Contains(names, filepath.Base(os.Args[0])) }

// Main runs that command, and returns its exit status.
func Main(ctx context.Context) int {
	ctx, stop := cli.UntilInterrupted(ctx)
	defer stop()
	return newCall(filepath.Base(os.Args[0]), os.Stdin, os.Stdout, os.Stderr).run(ctx, os.Args[1:])
}

func newCall(name string, stdin io.Reader, stdout, stderr io.Writer) *call {
	c := &call{Front: cli.NewFront(stdin, stdout, stderr), name: name, stdout: stdout, login: os.Getenv("USER"), now: time.Now(), watch: startWatcher}
	if account, err := user.Current(); err == nil && c.login == "" {
		c.login = account.Username
	}
	return c
}

func (c *call) run(ctx context.Context, args []string) int {
	err := map[string]func(context.Context, []string) error{
		"bsub": c.bsub, "bjobs": c.bjobs, "bkill": c.bkill, "bpeek": c.bpeek, "bqueues": c.bqueues,
		"sbatch": c.sbatch, "squeue": c.squeue, "scancel": c.scancel,
	}[c.name](ctx, args)
	status, said := errors.AsType[exit](err)
	switch {
	case err == nil || said:
		return int(status)
	case errors.Is(err, context.Canceled):
		return interrupted
	case c.name == "bsub":
		c.Say("%s. Job not submitted.", strings.TrimSuffix(c.Explain(err), "."))
		return lsfFailed
	case c.isLSF():
		c.Say("%s: %s", c.name, c.Explain(err))
		return lsfFailed
	}
	c.Say("%s: error: %s", c.name, c.Explain(err))
	return slurmFailed
}

func (c *call) isLSF() bool { return c.name[0] == 'b' }

// signIn finds the server, the workspace and the user.
func (c *call) signIn(ctx context.Context) error {
	if err := c.Enter(ctx); err != nil {
		return err
	}
	me, err := c.API.Me(ctx)
	c.me = me.Username
	return err
}

// fail ends the command with a reply of the real one's.
func (c *call) fail(status int, format string, args ...any) error {
	c.Say(format, args...)
	return exit(status)
}

func (c *call) warn(format string, args ...any) {
	c.Say("%s: warning: %s", c.name, fmt.Sprintf(format, args...))
}

// print writes lines of the reply, which may hold anyone's text.
func (c *call) print(lines ...string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line + "\n")
	}
	_, err := io.WriteString(c.stdout, text.String())
	return err
}

// help ends the command with a text.
func (c *call) help(text string) error {
	return errors.Join(c.print("This "+c.name+" is Trainyard's.", strings.TrimSuffix(text, "\n")), exit(0))
}
