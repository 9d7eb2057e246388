package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/trainyard/trainyard/client"
)

// passedStatus is another program's exit status, which becomes ours.
type passedStatus int

func (s passedStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func (a *app) execCommand() *cobra.Command {
	var command client.Exec
	var tty bool
	cmd := &cobra.Command{
		Use: "exec ID [flags] [-- COMMAND...]", Short: "Open a shell in a running instance, or run a command there",
		Long: "Open a shell in a running instance, or run a command there, with the job's variables and working folder.\n" +
			"The command's exit status is passed on. Whatever it starts ends when you leave.",
		Example:           "  trainyard job exec 12\n  trainyard job exec 12 --instance worker-1 -- nvidia-smi\n  trainyard job exec 12 -t -- top",
		ValidArgsFunction: a.completeJobs(client.Running),
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, command.Args = args[:dash], args[dash:]
			}
			if len(args) > 1 {
				return UsageError("put -- before the command; the call is: %s", cmd.UseLine())
			}
			return cmp.Or(jobIDs(1, 1)(cmd, args), command.Validate())
		},
		RunE: a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
			id, _ := parseJobID(args[0]) // Args has checked it
			var terminal *client.Terminal
			if tty || len(command.Args) == 0 && isTerminal(a.stdin) && isTerminal(a.stdout) {
				terminal = &client.Terminal{Type: cmp.Or(os.Getenv("TERM"), "xterm")}
				terminal.Columns, terminal.Rows = a.windowSize()
			}
			task, err := api.Exec(ctx, workspace, id, command, terminal)
			if err != nil {
				return err
			}
			defer task.Close()
			return a.attach(task, terminal != nil)
		}),
	}
	instanceFlag(cmd, &command.Instance)
	cmd.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal, as a shell has")
	cmd.Flags().StringArrayVarP(&command.Env, "env", "e", nil, "add a variable, as `NAME=VALUE`")
	cmd.Flags().StringVar(&command.Dir, "workdir", "", "the `folder` to start in (default: the job's working folder)")
	return cmd
}

func instanceFlag(cmd *cobra.Command, instance *string) {
	cmd.Flags().StringVar(instance, "instance", "", "the instance's `name` (default: the first that runs)")
}

// attach joins a task to our streams and signals until it ends.
func (a *app) attach(task *client.Task, hasTerminal bool) error {
	// Every signal that would end us is caught, so that the terminal is put back.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if hasTerminal {
		signal.Notify(signals, syscall.SIGWINCH, syscall.SIGPIPE)
		if keyboard, ok := a.stdin.(*os.File); ok && isTerminal(keyboard) {
			before, err := term.MakeRaw(int(keyboard.Fd()))
			if err != nil {
				return fmt.Errorf("set up the terminal: %w", err)
			}
			defer func() { _ = term.Restore(int(keyboard.Fd()), before) }() // it may be gone
		}
	}
	var leftBy atomic.Int32
	go func() {
		passed := false
		for received := range signals {
			switch number := received.(syscall.Signal); {
			case number == syscall.SIGWINCH:
				_ = task.Resize(a.windowSize()) // Wait reports a broken connection
			case number == syscall.SIGPIPE: // the write that caused it fails
			case !hasTerminal && !passed && number != syscall.SIGHUP:
				passed = true
				go func() { _ = task.Signal(unix.SignalName(number)) }()
			default:
				leftBy.Store(int32(number))
				task.Close()
			}
		}
	}()
	status, err := task.Wait(a.stdin, a.stdout, a.stderr)
	if number := leftBy.Load(); number != 0 {
		return passedStatus(128 + number)
	}
	if err == nil && status != 0 {
		return passedStatus(status)
	}
	return err
}

func (a *app) windowSize() (columns, rows int) {
	for _, stream := range []any{a.stdout, a.stdin} {
		if file, ok := stream.(*os.File); ok {
			if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
				return columns, rows
			}
		}
	}
	return 80, 24
}
