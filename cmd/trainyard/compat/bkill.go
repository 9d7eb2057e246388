package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
)

func (c *call) bkill(ctx context.Context, args []string) error {
	flags := c.flags()
	s := lsfSelection(flags)
	signal := flags.String("s", "", "the `signal` KILL, TERM or INT, which all stop the job")
	flags.Bool("b", false, "in bulk, as without it")
	flags.Bool("r", false, "by force, which a stop comes to after the job's grace")
	ids, err := c.parse(flags, args)
	if err != nil {
		return err
	}
	if !stops(*signal) {
		return fmt.Errorf("-s %s is not supported: a job can be stopped, and `#BSUB -wa` warns it before its limit", *signal)
	}
	every := slices.Contains(ids, "0")
	targets, err := c.lsfTargets(slices.DeleteFunc(ids, func(id string) bool { return id == "0" }))
	if err != nil {
		return err
	}
	filtered := len(s.users)+len(s.names)+len(s.queues) > 0
	if len(targets) == 0 && !every && !filtered {
		return c.fail(lsfFailed, "Job ID or one of '-J', '-q' and '-u' options must be specified.")
	}
	if err := c.signIn(ctx); err != nil {
		return err
	}
	if every || len(targets) == 0 {
		return c.killSelected(ctx, *s, every, *signal)
	}
	if filtered {
		c.warn("-J, -q and -u are ignored beside ids, as LSF ignores them")
	}
	for _, t := range targets {
		jobs, failure := c.find(ctx, t)
		switch live := slices.DeleteFunc(slices.Clone(jobs), func(job client.Job) bool { return job.State.Final() }); {
		case failure != nil:
			return failure
		case len(jobs) == 0:
			failure = c.fail(lsfFailed, "Job <%s>: No matching job found", t.text)
		case len(live) == 0:
			failure = c.fail(lsfFailed, "Job <%s>: Job has already finished", t.text)
		default:
			failure = c.kill(ctx, t.text, live, *signal)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// killSelected stops every job of a selection, or as LSF does without the id 0, only the last that was submitted.
func (c *call) killSelected(ctx context.Context, s selection, every bool, signal string) error {
	jobs, err := c.selected(ctx, c.own(s))
	switch {
	case err != nil:
		return err
	case len(jobs) == 0 && len(s.names) > 0:
		return c.fail(lsfFailed, "Job <%s> is not found", s.names[0])
	case len(jobs) == 0:
		return c.fail(lsfFailed, "No unfinished job found")
	}
	newest := sharedID(jobs[len(jobs)-1])
	for _, job := range newestFirst(jobs) {
		if every || sharedID(job) == newest {
			err = errors.Join(err, c.kill(ctx, lsfID(job), []client.Job{job}, signal))
		}
	}
	return err
}

func (c *call) kill(ctx context.Context, name string, jobs []client.Job, signal string) error {
	for _, job := range newestFirst(jobs) {
		if _, err := c.API.Stop(ctx, c.Workspace, job.ID); err != nil {
			return c.fail(lsfFailed, "Job <%s>: %s", name, c.Explain(err))
		}
	}
	if signal != "" {
		return c.print("Job <" + name + "> is being signaled")
	}
	return c.print("Job <" + name + "> is being terminated")
}
