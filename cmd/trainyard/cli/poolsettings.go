package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) showPoolCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Show a pool's settings", Args: takes(1, 1), ValidArgsFunction: a.completePools,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			pool, err := api.Pool(ctx, args[0])
			if err != nil {
				return err
			}
			rows := settingsTable(pool)
			for _, node := range pool.Suspects() {
				rows.add("Suspect node:", node.Name+" "+node.Suspect.String())
			}
			return a.print(pool, rows)
		}),
	}
}

func (a *app) setPoolCommand() *cobra.Command {
	set := &cobra.Command{
		Use: "set NAME", Short: "Change a pool's settings", Example: "  trainyard pool set local --order fifo --min-run-time 10m",
		Args: takes(1, 1), ValidArgsFunction: a.completePools,
	}
	var change client.PoolChange
	var edits []func()
	allow := optionalBool(set, "allow-unisolated", "run members' jobs even where they cannot be isolated, and so can read the server's data")
	amountFlag(set, &edits, "order", "the queue's `order`: fair_share or fifo", &change.Order, pointed(asText[client.PoolOrder]))
	amountFlag(set, &edits, "min-run-time", "the `duration` for which a new job is safe from preemption", &change.MinRunTime, pointed(jobspec.ParseDuration))
	amountFlag(set, &edits, "max-preempt-grace", "the longest `duration` that a preempted job has to end", &change.MaxPreemptGrace, pointed(jobspec.ParseDuration))
	amountFlag(set, &edits, "domain-label", "the node `label` that names a network domain; empty for the default", &change.DomainLabel, pointed(asText[string]))
	amountFlag(set, &edits, "start-timeout", "the `duration` in which a gang must get ready; 0 for the default", &change.StartTimeout, pointed(jobspec.ParseDuration))
	amountFlag(set, &edits, "output-retention", "the `duration` for which an added pool keeps outputs after a job's end; 0 until the job is deleted",
		&change.OutputRetention, pointed(jobspec.ParseDuration))
	settings := addSettingFlags(set)
	set.MarkFlagsOneRequired("set", "set-file", "start-timeout", "output-retention", "allow-unisolated", "order", "min-run-time", "max-preempt-grace", "domain-label")
	set.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) (err error) {
		if change.Settings, err = a.settingsFor(ctx, api, args[0], settings); err != nil {
			return err
		}
		for _, edit := range edits {
			edit()
		}
		change.AllowUnisolated = allow()
		pool, err := api.ChangePool(ctx, args[0], change)
		if err != nil {
			return err
		}
		return a.done(pool, "Changed %s.\n%s", pool.Name, strings.TrimSpace(settingsTable(pool).String()))
	})
	return set
}

func settingsTable(pool client.Pool) table {
	fractions := "no"
	if pool.SharesGPUs {
		fractions = "yes; a fraction's share is not enforced"
	}
	return append(table{
		{"Order:", string(pool.Order)},
		{"Minimum run time:", pool.MinRunTime.String()},
		{"Longest grace on preemption:", pool.MaxPreemptGrace.String()},
		{"Domain label:", pool.DomainLabel},
		{"Fractions of a GPU:", fractions},
		{"Members' jobs may run without isolation:", yesNo(pool.AllowUnisolated)},
		{"Start timeout:", pool.StartTimeout.String()},
	}, addedPoolRows(pool)...)
}

func (a *app) labelNodesCommand() *cobra.Command {
	var change client.LabelChange
	label := &cobra.Command{
		Use: "label POOL NODE...", Short: "Set and remove labels on nodes", Example: "  trainyard pool label local n1 n2 --set rack=a --remove spare",
		Args: takes(2, -1), ValidArgsFunction: a.completePools,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			change.Nodes = args[1:]
			pool, err := api.LabelNodes(ctx, args[0], change)
			if err != nil {
				return err
			}
			return a.done(pool, "Changed the labels of %s.", prose.Count(len(change.Nodes), "node"))
		}),
	}
	label.Flags().StringToStringVar(&change.Set, "set", nil, "labels to set, as `NAME=VALUE`")
	label.Flags().StringSliceVar(&change.Remove, "remove", nil, "`names` of labels to remove")
	label.MarkFlagsOneRequired("set", "remove")
	return label
}

func labelsText(labels map[string]string) string {
	return strings.Join(pluck(slices.Sorted(maps.Keys(labels)), func(name string) string { return name + "=" + labels[name] }), ",")
}

func (a *app) clearNodeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "clear NAME NODE", Short: "Take the flag off a node that has failed several users' jobs", Args: takes(2, 2), ValidArgsFunction: a.completePools,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			pool, err := api.ClearSuspicion(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.done(pool, "Forgot the faults of %s.", oneLine(args[1]))
		}),
	}
}
