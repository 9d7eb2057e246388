package compat

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli"
)

// bqueues lists the workspace's pools and the queues that are mapped to them, each with its pool's slots.
func (c *call) bqueues(ctx context.Context, args []string) error {
	flags := c.flags()
	flags.Bool("w", false, "cut nothing short, as without it")
	noHeader := flags.Bool("noheader", false, "print no header")
	wanted, err := c.parse(flags, args)
	if err == nil {
		err = c.signIn(ctx)
	}
	if err != nil {
		return err
	}
	site, err := c.API.Site(ctx, c.Workspace)
	if err != nil {
		return err
	}
	list, err := c.API.WorkspacePools(ctx, c.Workspace)
	if err != nil {
		return err
	}
	jobs, err := c.selected(ctx, selection{})
	if err != nil {
		return err
	}
	pools := map[string]client.Pool{}
	for _, pool := range list.Pools {
		pools[pool.Name] = pool
	}
	for queue, name := range site.Queues {
		if at := slices.IndexFunc(list.Pools, func(pool client.Pool) bool { return pool.Name == name }); at >= 0 {
			pools[queue] = list.Pools[at]
		}
	}
	if len(wanted) == 0 {
		wanted = slices.Sorted(maps.Keys(pools))
	}
	const layout = "%-15s %3v  %-14s %4v %4v %4v %4v %5v %5v %5v %5v"
	var lines []string
	if !*noHeader {
		lines = append(lines, "QUEUE_NAME      PRIO STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN  SUSP")
	}
	for _, name := range wanted {
		pool, known := pools[name]
		if !known {
			return c.fail(lsfFailed, "%s: No such queue", name)
		}
		slots, status := map[string]int{}, "Open:Active"
		for _, job := range jobs {
			if job.Pool == pool.Name {
				slots[lsfState(job)] += slotsOf(job)
			}
		}
		if pool.Error != "" {
			status = "Open:Inact"
		}
		lines = append(lines, fmt.Sprintf(layout, cli.OneLine(name), "-", status, "-", "-", "-", "-", slots["PEND"]+slots["RUN"], slots["PEND"], slots["RUN"], 0))
	}
	return c.print(lines...)
}
