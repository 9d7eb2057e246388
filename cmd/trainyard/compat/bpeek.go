package compat

import (
	"context"
	"errors"

	"github.com/trainyard/trainyard/client"
)

func (c *call) bpeek(ctx context.Context, args []string) error {
	flags := c.flags()
	s := lsfSelection(flags)
	follow := flags.Bool("f", false, "go on until the job ends")
	ids, err := c.parse(flags, args)
	if err != nil {
		return err
	}
	targets, err := c.lsfTargets(ids)
	if err != nil {
		return err
	}
	if len(targets) > 1 {
		return errors.New("it takes one job")
	}
	if err := c.signIn(ctx); err != nil {
		return err
	}
	var jobs []client.Job
	if len(targets) == 1 {
		jobs, err = c.find(ctx, targets[0])
	} else {
		jobs, err = c.selected(ctx, c.own(*s))
		jobs = jobs[max(0, len(jobs)-1):]
	}
	switch {
	case err != nil:
		return err
	case len(jobs) == 0 && len(targets) == 1:
		return c.fail(lsfFailed, "Job <%s> is not found", targets[0].text)
	case len(jobs) == 0:
		return c.fail(lsfFailed, "No unfinished job found")
	case len(jobs) > 1:
		return c.fail(lsfFailed, "Job <%s> is an array: name one of its jobs, such as '%s'", targets[0].text, lsfID(jobs[0]))
	case jobs[0].Attempt == 0 && !jobs[0].State.Final() && !*follow:
		return c.fail(lsfFailed, "Job <%s> : Not yet started.", lsfID(jobs[0]))
	}
	if err := c.print("<< output from stdout >>"); err != nil {
		return err
	}
	if err = c.PrintLines(ctx, jobs[0], *follow); err == nil {
		c.collect(ctx)
	}
	return err
}
