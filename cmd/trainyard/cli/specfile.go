package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// jobFile is a job file's text, and how it was read.
type jobFile struct {
	reading.Result
	text []byte
}

// fileFlags say how a job file is read, and what overrides it.
type fileFlags struct {
	*specFlags
	options []func(*reading.Options)
	// scriptArgs are a batch script's own.
	scriptArgs []string
	// offline leaves a workspace's pools and mappings out.
	offline bool
}

func (a *app) addFileFlags(cmd *cobra.Command) *fileFlags {
	f := &fileFlags{}
	type options = reading.Options
	override(cmd, &f.options, "format", "the file's `format`, where its content does not tell: trainyard, vertex, lsf, slurm, dlc", oneOf(reading.Formats), func(o *options, v reading.Format) { o.Format = v })
	words := func(text string) ([]string, error) { return reading.Words(text, jobspec.LSF) }
	override(cmd, &f.options, "directive", "`options` as bsub or sbatch take them, which beat the script's, such as '-n 8'; repeats", words, func(o *options, v []string) { o.Args = append(o.Args, v...) })
	override(cmd, &f.options, "ignore-image", "leave out the images that the file names, and use the nodes' own software", strconv.ParseBool, func(o *options, v bool) { o.IgnoreImage = v })
	cmd.Flags().Lookup("ignore-image").NoOptDefVal = "true"
	completeFlag(cmd, "format", cobra.FixedCompletions(names(reading.Formats), cobra.ShellCompDirectiveNoFileComp))
	f.specFlags = a.addSpecFlags(cmd)
	return f
}

// fileAndArgs admits a file, and after -- the arguments of a batch script.
func (f *fileFlags) fileAndArgs(cmd *cobra.Command, args []string) error {
	if cmd.ArgsLenAtDash() == 1 {
		args, f.scriptArgs = args[:1], args[1:]
	}
	return takes(1, 1)(cmd, args)
}

// interpreters run the programs that people submit in place of a job file.
var interpreters = map[string]string{".py": "python3", ".sh": "bash"}

// readSpec returns the valid spec that a file and the flags make together, and
// says how a file of another system's was read.
func (a *app) readSpec(ctx context.Context, path string, flags *fileFlags) (file jobFile, err error) {
	if file.text, err = a.readJobFile(ctx, path); err != nil {
		return file, err
	}
	options := reading.Options{Format: jobfile.Detect(file.text), FileName: path, Pool: flags.pool(), LookupEnv: os.LookupEnv, Adjust: flags.adjust}
	for _, set := range flags.options {
		set(&options)
	}
	if path == "-" {
		path, options.FileName = "standard input", ""
	}
	if options.Format != reading.Trainyard && !flags.offline {
		if options.Site, err = a.site(ctx); err != nil {
			return file, err
		}
	}
	file.Result, err = jobfile.Read(file.text, options)
	if err != nil && options.Format == reading.Trainyard && interpreters[filepath.Ext(path)] != "" {
		return file, fmt.Errorf("%s is a program, not a job file; run it with: trainyard run -- %s", path, jobspec.ShellWords([]string{interpreters[filepath.Ext(path)], path}))
	} else if _, invalid := errors.AsType[jobspec.Problems](err); invalid {
		return file, fmt.Errorf("%s is not a valid job: %w", path, err)
	} else if _, unreadable := errors.AsType[*jobspec.SyntaxError](err); unreadable {
		return file, fmt.Errorf("%s: %w", path, err)
	} else if err != nil || flags.offline && a.json {
		return file, err
	}
	if file.Format != reading.Trainyard {
		a.say("%s", file.Summary())
	}
	for _, warning := range file.Warnings {
		a.say("warning: %s", warning)
	}
	return file, nil
}

func (a *app) site(ctx context.Context) (*reading.Site, error) {
	api, workspace, err := a.enter(ctx)
	if err != nil {
		return nil, err
	}
	site, err := api.Site(ctx, workspace)
	return &site, err
}

// pool returns the one that the flags name, which decides how a script's tasks fit on nodes.
func (f *specFlags) pool() string {
	var spec jobspec.Spec
	for _, change := range f.job {
		change(&spec)
	}
	return spec.Pool
}

func (f *fileFlags) adjust(spec *jobspec.Spec) error {
	switch batch := spec.Batch; {
	case batch == nil && len(f.scriptArgs) > 0:
		return UsageError("only an LSF or Slurm script takes arguments after --")
	case batch != nil && len(f.scriptArgs) > 0:
		batch.Args = f.scriptArgs
	}
	if batch := spec.Batch; batch != nil && !f.offline {
		signScript(batch)
	}
	return f.apply(spec)
}

// signScript says where a script is submitted, and by whom.
func signScript(batch *jobspec.Batch) {
	// A script runs without any of these, so what cannot be had stays empty.
	batch.SubmitDir, _ = os.Getwd()
	batch.SubmitHost, _ = os.Hostname()
	if me, err := user.Current(); err == nil {
		batch.SubmitUser = me.Username
	}
}

// readJobFile reads one byte beyond the limit, for the parser to refuse.
func (a *app) readJobFile(ctx context.Context, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" {
		return nil, fmt.Errorf("%s is a folder; name a job file, and give the folder to --code", path)
	}
	text, err := a.readInput(ctx, path, jobspec.MaxSpecBytes+1)
	if _, ofFile := errors.AsType[*os.PathError](err); ofFile {
		err = fmt.Errorf("%w; name a job file, or run a command without one: trainyard run -- COMMAND", err)
	}
	return text, err
}

func (a *app) convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "convert FILE", Short: "Check a job file and show how it is read, without a server",
		Long: "Check a job file and print its spec, without a server. FILE is a spec, or a Vertex AI, LSF, Slurm or dlc file.\n" +
			"`job submit --dry-run` also applies the workspace's pools and mappings.",
		ValidArgsFunction: completeFiles,
	}
	flags := a.addFileFlags(cmd)
	cmd.Args, flags.offline = flags.fileAndArgs, true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := a.readSpec(cmd.Context(), args[0], flags)
		if err != nil {
			return err
		}
		if file.Spec = file.Spec.WithDefaults(); a.json {
			return a.printJSON(file.Result)
		}
		_, err = io.WriteString(a.stdout, file.Spec.YAML())
		return err
	}
	return cmd
}
