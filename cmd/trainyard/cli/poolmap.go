package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) poolMapCommand() *cobra.Command {
	var filter client.MapFilter
	cmd := &cobra.Command{
		Use: "map NAME", Short: "Show who holds what on a pool's nodes", Args: takes(1, 1), ValidArgsFunction: a.completePools,
		Long: "Show who holds what on a pool's nodes. Each GPU is one sign: . free, # held, + held in part, x used by an outside process.",
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			shown, err := api.PoolMap(ctx, args[0], filter)
			if err != nil {
				return err
			}
			rows := table{{"NODE", "STATE", "GPUS", "FREE", "HELD BY"}}
			fractions := false
			for _, node := range shown.Nodes {
				state := string(node.State)
				if node.Suspect != nil {
					state += ", suspect"
				}
				rows.add(node.Name, state, orDash(strings.Join(pluck(node.Devices, deviceSign), "")), node.FreeGPUs.String(), holdersText(node, shown.Jobs))
				fractions = fractions || slices.ContainsFunc(node.Holds, func(hold client.Hold) bool { return hold.GPUs%jobspec.One != 0 })
			}
			defer a.sayRest(filter.PoolPage, len(shown.Nodes), shown.Total)
			if kept := shown.Reservation; kept != nil {
				defer a.say("Reserved for %s: %s.", poolJobText(shown.Jobs[kept.Job]), prose.Count(kept.Nodes, "node"))
			}
			if fractions {
				defer a.say("A fraction's share is not enforced: jobs on one GPU can take all its memory and time.")
			}
			return a.print(shown, rows)
		}),
	}
	cmd.Flags().StringVar(&filter.Query, "find", "", "only nodes with this `text` in their name, GPU type or a label")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", fmt.Sprintf("only nodes in one of the states %v", client.NodeStates))
	pageFlags(cmd, &filter.PoolPage)
	return cmd
}

func (a *app) poolQueueCommand() *cobra.Command {
	var page client.PoolPage
	cmd := &cobra.Command{
		Use: "queue NAME", Short: "List a pool's waiting jobs in order, and why each waits", Args: takes(1, 1), ValidArgsFunction: a.completePools,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			queue, err := api.PoolQueue(ctx, args[0], page)
			if err != nil {
				return err
			}
			rows := table{{"PLACE", "JOB", "WORKSPACE", "OWNER", "GPUS", "PRIORITY", "ESTIMATED START", "WHY"}}
			for _, job := range queue.Jobs {
				place, start := "-", "-"
				if job.Waiting.Position != nil {
					place = strconv.Itoa(*job.Waiting.Position)
				}
				if job.Waiting.EstimatedStart != nil {
					start = localTime(*job.Waiting.EstimatedStart)
				}
				rows.add(place, poolJobText(job.PoolJob), orDash(job.Workspace), orDash(job.Owner), job.GPUs.String(), strconv.Itoa(job.Priority), start, job.Waiting.Why())
			}
			defer a.sayRest(page, len(queue.Jobs), queue.Total)
			return a.print(queue, rows)
		}),
	}
	pageFlags(cmd, &page)
	return cmd
}

func pageFlags(cmd *cobra.Command, page *client.PoolPage) {
	cmd.Flags().IntVar(&page.Offset, "offset", 0, "skip this many rows")
	cmd.Flags().IntVar(&page.Limit, "limit", 100, "show at most this many rows, up to 1000")
}

func (a *app) sayRest(page client.PoolPage, shown, total int) {
	if next := page.Offset + shown; shown > 0 && next < total {
		a.say("There are %d more: go on with --offset %d.", total-next, next)
	}
}

func deviceSign(device client.Device) string {
	switch {
	case device.Used >= jobspec.One:
		return "#"
	case device.Used > 0:
		return "+"
	case device.Outside:
		return "x"
	}
	return "."
}

func poolJobText(job client.PoolJob) string {
	if job.Hidden {
		return "(hidden)"
	}
	return fmt.Sprintf("%s #%d", job.Name, job.ID)
}

// holdersText names each job on a node once, with its GPUs there.
func holdersText(node client.MapNode, jobs []client.PoolJob) string {
	return strings.Join(pluck(node.Holders(), func(hold client.Hold) string {
		job := jobs[hold.Job]
		if job.Hidden {
			return fmt.Sprintf("%s: %s", poolJobText(job), hold.GPUs)
		}
		return fmt.Sprintf("%s of %s in %s: %s", poolJobText(job), job.Owner, job.Workspace, hold.GPUs)
	}), "; ")
}
