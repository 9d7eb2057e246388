package compat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/lsf"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/slurm"
)

const (
	sbatchHelp = `sbatch [OPTION...] [SCRIPT [ARG...]]
It takes the options of #SBATCH lines, and warns of each that has no effect here. Also:
  --wrap COMMAND   run a command in place of a script
  --parsable       print only the job's id
  -W, --wait       wait for the job, and exit with its code
  --test-only      say when the job would start, and submit nothing
  -Q, --quiet      print no id`
	bsubHelp = `bsub [OPTION...] < SCRIPT
bsub [OPTION...] COMMAND [ARG...]
It takes the options of #BSUB lines, and warns of each that has no effect here. Also:
  -K   wait for the job, and exit with its code
  -I   the same, and print its output; it gets no input`

	// badOption is sbatch's status for a call that it cannot read.
	badOption = 255
)

// claimed are the options that the command honours itself, from its call or from the script.
type claimed map[string]bool

func (cl claimed) of(options ...string) func(reading.Setting) bool {
	return func(s reading.Setting) bool {
		cl[s.Name] = slices.Contains(options, s.Name)
		return cl[s.Name]
	}
}

// last returns the last setting of any of these names.
func last(settings []reading.Setting, names ...string) (found reading.Setting) {
	for _, s := range settings {
		if slices.Contains(names, s.Name) {
			found = s
		}
	}
	return found
}

func (c *call) sbatch(ctx context.Context, args []string) error {
	settings, rest, err := slurm.ParseArgs(args)
	if err != nil {
		return c.fail(badOption, "sbatch: error: the call %v", err)
	}
	if last(settings, "--help", "--usage", "--version").Given() {
		return c.help(sbatchHelp)
	}
	given := claimed{}
	own := given.of("--parsable", "--wait", "--quiet", "--test-only")
	options := reading.Options{Format: reading.Slurm, Args: append(sbatchVariables(), args[:len(args)-len(rest)]...), Claim: func(s reading.Setting) bool {
		return own(s) || s.Name == "--wrap" && s.Line == 0
	}}
	var text []byte
	switch wrap := last(settings, "--wrap"); {
	case wrap.Given() && len(rest) > 0:
		return errors.New("script arguments not permitted with --wrap option")
	case wrap.Given():
		text, options.Name = []byte(wrap.Value), "wrap"
	case len(rest) == 0:
		options.Name = "sbatch"
		text, err = c.ReadFile(ctx, "-")
	default:
		if text, err = c.ReadFile(ctx, rest[0]); errors.Is(err, os.ErrNotExist) {
			return c.fail(slurmFailed, "sbatch: error: Unable to open file %s", rest[0])
		}
		options.FileName, rest = rest[0], rest[1:]
	}
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return c.fail(slurmFailed, "sbatch: error: Batch script is empty!")
	}
	script, err := c.prepare(ctx, text, rest, options)
	if err == nil && given["--test-only"] {
		return c.Forecast(ctx, script)
	}
	var job client.Job
	if err == nil {
		job, err = c.Submit(ctx, script)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", "Batch job submission failed", err)
	}
	switch {
	case given["--parsable"]:
		err = c.print(strconv.FormatInt(job.ID, 10))
	case !given["--quiet"]:
		err = c.print(fmt.Sprint("Submitted batch job ", job.ID))
	}
	if c.expect(script.Spec, job); err != nil || !given["--wait"] {
		return err
	}
	return c.await(ctx, job, false)
}

func (c *call) bsub(ctx context.Context, args []string) error {
	settings, command, err := lsf.ParseArgs(args)
	if err != nil {
		return fmt.Errorf("the call %w", err)
	}
	if last(settings, "-h", "-V").Given() {
		return c.help(bsubHelp)
	}
	if s := last(settings, "-Ip", "-Is", "-IS", "-ISp", "-ISs", "-IX"); s.Given() {
		return fmt.Errorf("%s is not supported: submit the job, and open a shell in it with `trainyard job exec`", s.Name)
	}
	if s := last(settings, "-pack", "-jsdl"); s.Given() {
		return fmt.Errorf("%s is not supported: call bsub once for each job, or submit an array", s.Name)
	}
	given := claimed{}
	options := reading.Options{Format: reading.LSF, Args: args[:len(args)-len(command)], Claim: given.of("-K", "-I")}
	text := []byte(commandText(command))
	if len(command) == 0 {
		if text, err = c.ReadFile(ctx, "-"); err != nil {
			return err
		}
	} else if info, err := os.Stat(command[0]); err == nil && info.Mode().IsRegular() {
		if file, _ := c.ReadFile(ctx, command[0]); bytes.Contains(append([]byte("\n"), file...), []byte("\n#BSUB")) {
			c.warn("the #BSUB lines of %s are ignored, as LSF ignores them: they count with `bsub < %[1]s`", command[0])
		}
	}
	if options.Name = firstCommand(string(text)); options.Name == "" {
		return c.fail(lsfFailed, "No command is specified. Job not submitted.")
	}
	script, err := c.prepare(ctx, text, nil, options)
	if err != nil {
		return err
	}
	job, err := c.Submit(ctx, script)
	if err != nil {
		return err
	}
	queue := "queue <" + cli.OneLine(queueOf(job)) + ">"
	if script.Spec.Batch.Queue == "" {
		queue = "default " + queue
	}
	// From here on, a failure must not say that the job was not submitted.
	if err := c.print(fmt.Sprintf("Job <%d> is submitted to %s.", job.ID, queue)); err != nil {
		return c.fail(lsfFailed, "bsub: job %d is submitted, but: %v", job.ID, err)
	}
	if c.expect(script.Spec, job); !given["-K"] && !given["-I"] {
		return nil
	}
	c.Say("<<Waiting for dispatch ...>>")
	return c.await(ctx, job, given["-I"])
}

// commandText joins a command as LSF does. The job's shell reads it, so that $LSB_JOBINDEX
// and > work there; of several words, one with spaces stays one.
func commandText(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if len(words) > 1 && (word == "" || strings.ContainsAny(word, " \t\n")) {
			words[i] = jobspec.ShellWords([]string{word})
		}
	}
	return strings.Join(words, " ")
}

// firstCommand is what names a job without -J.
func firstCommand(script string) string {
	for line := range strings.Lines(strings.TrimPrefix(script, "\ufeff")) {
		if line = strings.Join(strings.Fields(line), " "); line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}

func (c *call) prepare(ctx context.Context, text []byte, args []string, options reading.Options) (cli.Script, error) {
	if err := c.signIn(ctx); err != nil {
		return cli.Script{}, err
	}
	shell := newEnvironment(os.Environ(), cli.Credentials())
	options.LookupEnv, options.Inherit, options.Adjust = shell.lookUp, shell.inherit, shell.guard
	script, err := c.Prepare(ctx, text, args, options)
	for _, warning := range append(script.Warnings, shell.warnings()...) {
		c.warn("%s", warning)
	}
	if err == nil && script.Uploads() {
		c.Say("%s: the pool does not share this folder, so the job runs in a copy. Its -o and -e files come back when it ends; `trainyard job download` gets the rest.", c.name)
	}
	return script, err
}

// await waits for a job, or for all of its array, and ends the command with the highest of their codes.
func (c *call) await(ctx context.Context, first client.Job, show bool) error {
	jobs, err := c.find(ctx, target{id: first.ID})
	status := 0
	for _, job := range jobs {
		if show && err == nil {
			err = c.PrintLines(ctx, job, true)
		}
		if err == nil && !job.State.Final() {
			job, err = c.API.Wait(ctx, job.Workspace, job.ID)
		}
		status = max(status, c.statusOf(job))
	}
	if err != nil {
		c.Say("%s: stopped waiting for job %d, which goes on: %s", c.name, first.ID, c.Explain(err))
		if ctx.Err() != nil {
			return exit(interrupted)
		}
		return exit(lsfFailed)
	}
	if c.collect(ctx); c.isLSF() {
		c.Say("<<Job is finished>>")
	}
	return exit(status)
}

// statusOf is 0 only for a job that has succeeded.
func (c *call) statusOf(job client.Job) int {
	code := exitCode(job)
	switch {
	case job.State == client.Succeeded:
		return 0
	case c.isLSF() && job.State == client.Stopped:
		return interrupted
	case code < 1 || code > 255 || !c.isLSF() && job.Instances[0].Signal != "":
		return 1
	}
	return code
}
