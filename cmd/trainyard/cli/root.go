// Package cli holds the commands that call a Trainyard server.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/jobspec"

	"github.com/trainyard/trainyard/client"
)

// app is what every command shares: its streams and the common flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	workspaceFlag string
	json          bool
	// terse leaves out what mention has to say.
	terse bool
	// entered is the workspace that the command has settled on, for messages.
	entered string
	// submitted is what the command has sent, if anything, by which a script's files are brought back.
	submitted jobspec.Spec
}

// Execute runs the command that the process's arguments name, and returns the
// exit status. The extra commands join the root as they are.
func Execute(ctx context.Context, extra ...*cobra.Command) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: &lockedWriter{w: os.Stderr}}
	return a.execute(ctx, os.Args[1:], extra...)
}

// commands lists the commands that call a server.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.loginCommand(), a.logoutCommand(), a.whoamiCommand(), a.tokenCommand(), a.serviceAccountCommand(),
		a.workspaceCommand(), a.memberCommand(), a.roleCommand(), a.auditCommand(), a.userCommand(), a.withMaintenance(a.poolCommand()), a.quotaCommand(), a.gpuHoursCommand(),
		a.runtimeCommand(), a.storageCommand(), a.assetCommand("dataset", client.Datasets), a.assetCommand("image", client.Images),
		a.assetCommand("code", client.CodeSources), a.assetCommand("secret", client.Secrets),
		a.runCommand(), a.jobCommand(), a.templateCommand(), a.mappingCommand(), a.searchCommand(), a.notifyCommand(), a.simulateCommand(),
	}
}

func (a *app) execute(ctx context.Context, args []string, extra ...*cobra.Command) int {
	root := Group("trainyard", "Run distributed training on shared GPUs", a.commands()...)
	root.Long = "Trainyard runs distributed training on shared GPUs.\n\n" +
		"To begin: `trainyard serve` starts a server, `trainyard login` signs in to one,\nand `trainyard run --gpus 1 -- python train.py` runs this folder on it.\n\n" +
		"Client commands use TRAINYARD_URL and TRAINYARD_TOKEN, or what `trainyard login` saved.\n" +
		"Exit status: 0 done, 1 failed or refused, 2 wrong call."
	root.SilenceErrors, root.SilenceUsage = true, true
	aroundRuns(root, interruptible)
	root.AddCommand(extra...)
	sortIntoTopics(root)
	root.SetFlagErrorFunc(explainFlagError)
	if slices.Equal(args, []string{"--version"}) {
		args = []string{"version"}
	}
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	// Whatever fails before a command runs is a wrong call.
	ran := false
	aroundRuns(root, func(run runFunc) runFunc {
		return func(cmd *cobra.Command, args []string) error {
			ran = true
			return run(cmd, args)
		}
	})
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !ran {
		err = UsageError("%v", err)
	}
	return a.exitStatus(cmd, err)
}

// topics are the headings of the first help page. Other commands come last.
var topics = []struct {
	title    string
	commands []string
}{
	{"Running jobs:", []string{"run", "job", "search", "template", "notify", "compat"}},
	{"What jobs use:", []string{"dataset", "image", "code", "secret", "runtime"}},
	{"Signing in:", []string{"login", "logout", "whoami", "token"}},
	{"Leading a team:", []string{"workspace", "member", "role", "service-account", "audit", "gpu-hours"}},
	{"For account admins:", []string{"user", "pool", "quota", "storage", "mapping", "simulate"}},
	{"On the server's machine:", []string{"serve", "backup", "restore", "admin"}},
}

func sortIntoTopics(root *cobra.Command) {
	for _, topic := range topics {
		root.AddGroup(&cobra.Group{ID: topic.title, Title: topic.title})
		for _, child := range root.Commands() {
			if slices.Contains(topic.commands, child.Name()) {
				child.GroupID = topic.title
			}
		}
	}
}

type runFunc = func(*cobra.Command, []string) error

func aroundRuns(cmd *cobra.Command, wrap func(runFunc) runFunc) {
	if cmd.RunE != nil {
		cmd.RunE = wrap(cmd.RunE)
	}
	for _, child := range cmd.Commands() {
		aroundRuns(child, wrap)
	}
}

// UntilInterrupted returns a context that the first Ctrl-C or SIGTERM ends. The second ends the process.
func UntilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func interruptible(run runFunc) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := UntilInterrupted(cmd.Context())
		defer stop()
		cmd.SetContext(ctx)
		return run(cmd, args)
	}
}

// Group returns a command that only holds others. Cobra's own would answer an
// unknown subcommand with help and status 0.
func Group(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return unknownCommand(cmd, args[0])
	}
	for _, child := range children {
		if child.ValidArgsFunction == nil {
			child.ValidArgsFunction = cobra.NoFileCompletions
		}
		cmd.AddCommand(child)
	}
	acceptSynonyms(cmd)
	return cmd
}

// withWorkspace gives -w to a command and those below it.
func (a *app) withWorkspace(cmd *cobra.Command) *cobra.Command {
	cmd.PersistentFlags().StringVarP(&a.workspaceFlag, "workspace", "w", "",
		"the workspace (default: TRAINYARD_WORKSPACE, the one in use, or your only one)")
	completeFlag(cmd, "workspace", a.completeWorkspaces)
	return cmd
}

// withJSON gives --json to a command and those below it.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, for scripts")
	return cmd
}

// takes checks that a command got the arguments that its usage line names.
// A most of -1 means any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return UsageError("an argument is missing; the call is: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return UsageError("%q is one argument too many; the call is: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
