package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/client"
)

// nothingListed is the status of a bjobs that has no job to show.
const nothingListed = 254

// lsfSelection adds the flags that choose jobs.
func lsfSelection(flags *pflag.FlagSet) *selection {
	var s selection
	flags.StringArrayVar(&s.users, "u", nil, "this `user`'s jobs, or all users', and not yours")
	flags.StringArrayVar(&s.names, "J", nil, "only jobs of this `name`, in which * is any text")
	flags.StringArrayVar(&s.queues, "q", nil, "only this `queue` or pool")
	return &s
}

// own makes a selection the user's, unless it names others.
func (c *call) own(s selection) selection {
	if len(s.users) == 0 {
		s.users = []string{c.me}
	} else if slices.Contains(s.users, "all") {
		s.users = nil
	}
	return s
}

func (c *call) lsfTargets(args []string) (targets []target, err error) {
	for _, text := range args {
		t, ok := parseTarget(text)
		if !ok {
			return nil, c.fail(lsfFailed, "%s: Illegal job ID.", text)
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (c *call) bjobs(ctx context.Context, args []string) error {
	flags := c.flags()
	s := lsfSelection(flags)
	all := flags.Bool("a", false, "also the jobs that ended in the last hour")
	done := flags.Bool("d", false, "those that ended in the last hour")
	pending := flags.Bool("p", false, "waiting jobs, with the reasons")
	running := flags.Bool("r", false, "running jobs")
	wide := flags.Bool("w", false, "cut nothing short")
	long := flags.Bool("l", false, "a paragraph for each job")
	flags.BoolVar(long, "UF", false, "the same")
	format := flags.String("o", "", "`fields`, each with an optional :WIDTH, and delimiter='C'")
	asJSON := flags.Bool("json", false, "the fields of -o as JSON")
	noHeader := flags.Bool("noheader", false, "print no header")
	ids, err := c.parse(flags, args)
	if err != nil {
		return err
	}
	layout, err := c.parseLSFFormat(*format)
	if err != nil {
		return err
	}
	if *asJSON && *format == "" {
		return errors.New("-json needs -o")
	}
	targets, err := c.lsfTargets(ids)
	if err != nil {
		return err
	}
	if err := c.signIn(ctx); err != nil {
		return err
	}
	var jobs []client.Job
	var unknown []string
	if s.ended = *all || *done; len(targets) == 0 {
		jobs, err = c.selected(ctx, c.own(*s))
	}
	for _, t := range targets {
		found, err := c.find(ctx, t)
		if err != nil {
			return err
		}
		if jobs = append(jobs, c.narrow(found, selection{names: s.names, queues: s.queues})...); len(found) == 0 {
			unknown = append(unknown, t.text)
		}
	}
	if err != nil {
		return err
	}
	c.collect(ctx)
	if !*all && (*done || *pending || *running) {
		jobs = slices.DeleteFunc(jobs, func(job client.Job) bool {
			return !map[string]bool{"PEND": *pending, "RUN": *running, "DONE": *done, "EXIT": *done}[lsfState(job)]
		})
	}
	var lines []string
	switch {
	case *asJSON:
		lines = []string{c.lsfJSON(layout, jobs, unknown)}
	case len(jobs) == 0:
	case *long:
		lines = c.lsfParagraphs(jobs)
	case *format != "":
		lines = c.lsfColumns(layout, jobs)
	default:
		lines = c.lsfTable(jobs, *wide, *pending)
	}
	if *noHeader && !*asJSON && !*long && len(lines) > 0 {
		lines = lines[1:]
	}
	switch err := c.print(lines...); {
	case err != nil || len(jobs) > 0 && (len(unknown) == 0 || *asJSON):
		return err
	case *asJSON:
		return exit(lsfFailed)
	case len(unknown) > 0:
		for _, text := range unknown {
			c.Say("Job <%s> is not found", text)
		}
		return exit(lsfFailed)
	case len(s.names) > 0:
		return c.fail(nothingListed, "Job <%s> is not found", s.names[0])
	case *all:
		return c.fail(nothingListed, "No job found")
	case *done:
		return c.fail(nothingListed, "No recently finished job found")
	case *pending:
		return c.fail(nothingListed, "No pending job found")
	case *running:
		return c.fail(nothingListed, "No running job found")
	}
	return c.fail(nothingListed, "No unfinished job found")
}

func lsfState(job client.Job) string {
	return cmp.Or(map[client.JobState]string{client.Queued: "PEND", client.Succeeded: "DONE", client.Failed: "EXIT", client.Stopped: "EXIT"}[job.State], "RUN")
}

func withIndex(text string, job client.Job) string {
	if job.Array == nil {
		return text
	}
	return fmt.Sprintf("%s[%d]", text, job.Array.Index)
}

func lsfName(job client.Job) string { return withIndex(job.Name, job) }

func lsfID(job client.Job) string { return withIndex(fmt.Sprint(sharedID(job)), job) }
