package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
)

// squeue's own layouts.
const (
	defaultFormat = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
	longFormat    = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	startFormat   = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
)

// slurmStates has each state's short name. Jobs here are never in those of the second line.
var slurmStates = map[string]string{
	"PENDING": "PD", "CONFIGURING": "CF", "RUNNING": "R", "COMPLETING": "CG", "COMPLETED": "CD", "CANCELLED": "CA", "FAILED": "F", "TIMEOUT": "TO", "NODE_FAIL": "NF", "OUT_OF_MEMORY": "OOM",
	"SUSPENDED": "S", "PREEMPTED": "PR", "BOOT_FAIL": "BF", "DEADLINE": "DL", "REQUEUED": "RQ", "RESIZING": "RS", "STOPPED": "ST", "SPECIAL_EXIT": "SE",
}

func slurmState(job client.Job) string {
	return cmp.Or(map[string]string{"time_limit": "TIMEOUT", "node_lost": "NODE_FAIL", "host_memory": "OUT_OF_MEMORY", "dependency": "CANCELLED"}[causeOf(job)],
		map[client.JobState]string{
			client.Queued: "PENDING", client.Starting: "CONFIGURING", client.Running: "RUNNING", client.Stopping: "COMPLETING",
			client.Succeeded: "COMPLETED", client.Failed: "FAILED", client.Stopped: "CANCELLED",
		}[job.State])
}

// inStates returns the test for a list of states. Without any, it admits the jobs that have not ended.
func inStates(list []string) (func(client.Job) bool, error) {
	wanted := map[string]bool{}
	for _, name := range list {
		short := cmp.Or(slurmStates[strings.ToUpper(name)], strings.ToUpper(name))
		known := short == "ALL"
		for _, other := range slurmStates {
			known = known || other == short
		}
		if wanted[short] = true; !known {
			return nil, errors.New("Invalid job state specified: " + name)
		}
	}
	return func(job client.Job) bool {
		// A job that is starting has its nodes, and a script that counts PD and R must not lose it.
		return wanted["ALL"] || wanted[slurmStates[slurmState(job)]] || wanted["R"] && job.State == client.Starting || len(list) == 0 && !job.State.Final()
	}, nil
}

func (c *call) squeue(ctx context.Context, args []string) error {
	var s selection
	flags := c.flags()
	ids := flags.StringArrayP("jobs", "j", nil, "only these `ids`, such as 12,14_3")
	flags.StringSliceVarP(&s.users, "user", "u", nil, "only these `users`")
	me := flags.Bool("me", false, "only your jobs")
	flags.StringSliceVarP(&s.names, "name", "n", nil, "only jobs of these `names`")
	flags.StringSliceVarP(&s.queues, "partition", "p", nil, "only these `partitions` or pools")
	states := flags.StringSliceP("states", "t", nil, "only these `states`, or all")
	flags.StringSliceVar(states, "state", nil, "the same")
	flags.StringArrayVar(ids, "job", nil, "the same as --jobs")
	noHeader := flags.BoolP("noheader", "h", false, "print no header")
	format := flags.StringP("format", "o", "", "a `layout` of "+fieldLetters())
	fieldNames := flags.StringP("Format", "O", "", "`fields` by name, each with an optional :WIDTH")
	long := flags.BoolP("long", "l", false, "also print the time limit")
	start := flags.Bool("start", false, "print when waiting jobs may start")
	apart := flags.BoolP("array", "r", false, "print a line for each waiting job of an array")
	flags.BoolP("all", "a", false, "all partitions, as without it")
	rest, err := c.parse(flags, args)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return fmt.Errorf("%s is no option; write -j before ids", rest[0])
	}
	layout := cmp.Or(os.Getenv("SQUEUE_FORMAT"), defaultFormat)
	if *long {
		layout = longFormat
	}
	if *start {
		if layout = startFormat; len(*states) == 0 {
			*states = []string{"PD"}
		}
	}
	columns, err := parseFormat(cmp.Or(*format, layout), *fieldNames)
	if err != nil {
		return err
	}
	admits, err := inStates(*states)
	if err != nil {
		return err
	}
	targets, err := c.slurmTargets(*ids, "Invalid job id:")
	if err != nil {
		return err
	}
	if err := c.signIn(ctx); err != nil {
		return err
	}
	if s.ended = len(*states) > 0; *me {
		s.users = []string{c.me}
	}
	jobs, err := c.slurmJobs(ctx, targets, s)
	if errors.Is(err, errNoSuchJob) {
		return c.fail(slurmFailed, "slurm_load_jobs error: Invalid job id specified")
	} else if err != nil {
		return err
	}
	c.collect(ctx)
	jobs = slices.DeleteFunc(jobs, func(job client.Job) bool { return !admits(job) })
	slices.SortStableFunc(jobs, func(a, b client.Job) int {
		return cmp.Or(cmp.Compare(queueOf(a), queueOf(b)), cmp.Compare(slurmState(a), slurmState(b)))
	})
	var lines []string
	if *long && !*noHeader {
		lines = append(lines, c.now.Format(time.ANSIC))
	}
	if !*noHeader {
		lines = append(lines, render(columns, func(f *field) string { return f.title }))
	}
	for _, row := range c.rows(jobs, *apart) {
		lines = append(lines, render(columns, func(f *field) string { return f.value(row) }))
	}
	return c.print(lines...)
}

func (c *call) slurmTargets(lists []string, refusal string) (targets []target, err error) {
	texts := splitTargets(lists)
	if len(texts) == 0 && len(lists) > 0 {
		texts = lists // an unset variable must not stand for every job
	}
	for _, text := range texts {
		t, ok := parseTarget(text)
		if !ok {
			return nil, fmt.Errorf("%s %s", refusal, text)
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// errNoSuchJob is for a call's only id. Slurm passes over the unknown ones among several.
var errNoSuchJob = errors.New("no such job")

func (c *call) slurmJobs(ctx context.Context, targets []target, s selection) (jobs []client.Job, err error) {
	if len(targets) == 0 {
		return c.selected(ctx, s)
	}
	for _, t := range targets {
		found, err := c.find(ctx, t)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, found...)
	}
	if len(targets) == 1 && len(jobs) == 0 {
		return nil, errNoSuchJob
	}
	return c.narrow(jobs, s), nil
}

func (c *call) scancel(ctx context.Context, args []string) error {
	var s selection
	flags := c.flags()
	flags.StringSliceVarP(&s.users, "user", "u", nil, "only this `user`'s jobs")
	me := flags.Bool("me", false, "only your jobs")
	name := flags.StringArrayP("name", "n", nil, "only jobs of this `name`; yours, unless ids or -u are given")
	flags.StringArrayVar(name, "jobname", nil, "the same")
	flags.StringSliceVarP(&s.queues, "partition", "p", nil, "only this `partition` or pool")
	states := flags.StringSliceP("state", "t", nil, "only jobs in this `state`")
	signal := flags.StringP("signal", "s", "", "KILL, TERM or INT, which all stop the job")
	verbose := flags.BoolP("verbose", "v", false, "say what becomes of each job")
	flags.BoolP("quiet", "Q", false, "say nothing of jobs that have ended, as without it")
	flags.BoolP("full", "f", false, "reach all of the job's processes, as without it")
	ids, err := c.parse(flags, args)
	if err != nil {
		return err
	}
	if !stops(*signal) {
		return fmt.Errorf("--signal=%s is not supported: a job can be stopped, and `#SBATCH --signal` warns it before its limit", *signal)
	}
	admits, err := inStates(*states)
	if err != nil {
		return err
	}
	targets, err := c.slurmTargets(ids, "Invalid job id")
	if err != nil {
		return err
	}
	if s.names = *name; len(targets)+len(s.users)+len(s.names)+len(s.queues)+len(*states) == 0 && !*me {
		return c.fail(slurmFailed, "scancel: error: No job identification provided")
	}
	if err := c.signIn(ctx); err != nil {
		return err
	}
	// An admin's `scancel -n train` must not end everyone's jobs of that name.
	if *me || len(targets)+len(s.users) == 0 {
		s.users = []string{c.me}
	}
	jobs, err := c.slurmJobs(ctx, targets, s)
	if errors.Is(err, errNoSuchJob) {
		if err = nil; *verbose {
			c.Say("scancel: error: Kill job error on job id %s: Invalid job id specified", targets[0].text)
		}
	}
	for _, job := range newestFirst(jobs) {
		switch {
		case job.State.Final() && *verbose:
			c.Say("scancel: error: Kill job error on job id %d: Job/step already completing or completed", job.ID)
		case job.State.Final() || !admits(job):
		default:
			if _, refused := c.API.Stop(ctx, c.Workspace, job.ID); refused != nil {
				err = c.fail(slurmFailed, "scancel: error: Kill job error on job id %d: %s", job.ID, c.Explain(refused))
			} else if *verbose {
				c.Say("scancel: Terminating job %d", job.ID)
			}
		}
	}
	return err
}

// newestFirst is the order in which to stop jobs, so that none starts in the room that an older one leaves.
func newestFirst(jobs []client.Job) []client.Job {
	jobs = slices.Clone(jobs)
	slices.Reverse(jobs)
	return jobs
}
