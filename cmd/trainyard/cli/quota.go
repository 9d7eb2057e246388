package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) quotaCommand() *cobra.Command {
	var pool string
	list := &cobra.Command{
		Use: "list", Short: "List the workspace's quotas and its present use", Args: takes(0, 0),
		RunE: a.onServer(func(ctx context.Context, api *client.Client, _ []string) error {
			if pool != "" {
				return a.printQuotas(api.PoolQuotas(ctx, pool))
			}
			_, workspace, err := a.enter(ctx)
			if err != nil {
				return err
			}
			return a.printQuotas(api.Quotas(ctx, workspace))
		}),
	}
	list.Flags().StringVar(&pool, "pool", "", "list every workspace's quota on this pool instead, for account admins")

	remove := &cobra.Command{
		Use: "remove POOL", Short: "Close a pool to the workspace; running jobs go on", Args: takes(1, 1), ValidArgsFunction: a.completePools,
		RunE: a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
			err := api.DeleteQuota(ctx, workspace, args[0])
			if err == nil {
				a.say("Closed %s to %s.", args[0], workspace)
			}
			return err
		}),
	}
	return a.withJSON(a.withWorkspace(Group("quota", "See and set workspaces' shares of pools", list, a.setQuotaCommand(), remove)))
}

func (a *app) setQuotaCommand() *cobra.Command {
	set := &cobra.Command{
		Use: "set POOL", Short: "Open a pool to the workspace, or change its share",
		Long:    "Open a pool to the workspace, or change its share. What is not named stays as it is, and the value none lifts a limit.",
		Example: "  trainyard quota set local -w vision --gpus 8 --max-gpus 16 --max-run-time none",
		Args:    takes(1, 1), ValidArgsFunction: a.completePools,
	}
	var limits client.QuotaLimits
	var edits []func()
	amountFlag(set, &edits, "gpus", "guarantee this `number` of GPUs", &limits.GPUs, jobspec.ParseDecimal)
	amountFlag(set, &edits, "cpus", "guarantee this `number` of CPUs", &limits.CPUs, jobspec.ParseDecimal)
	amountFlag(set, &edits, "memory", "guarantee memory of this `size`", &limits.Memory, jobspec.ParseSize)
	amountFlag(set, &edits, "max-gpus", "the largest `number` of GPUs held at once", &limits.MaxGPUs, orNone(jobspec.ParseDecimal))
	amountFlag(set, &edits, "max-cpus", "the largest `number` of CPUs held at once", &limits.MaxCPUs, orNone(jobspec.ParseDecimal))
	amountFlag(set, &edits, "max-memory", "the largest `size` of memory held at once", &limits.MaxMemory, orNone(jobspec.ParseSize))
	amountFlag(set, &edits, "max-user-gpus", "the largest `number` of GPUs that one member holds at once", &limits.MaxUserGPUs, orNone(jobspec.ParseDecimal))
	amountFlag(set, &edits, "max-job-gpus", "the largest `number` of GPUs for one job", &limits.MaxJobGPUs, orNone(jobspec.ParseDecimal))
	amountFlag(set, &edits, "max-run-time", "the longest `duration` of a new job's attempt", &limits.MaxRunTime, orNone(jobspec.ParseDuration))
	set.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		list, err := api.Quotas(ctx, workspace)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(list.Quotas, func(quota client.Quota) bool { return quota.Pool == args[0] }); at >= 0 {
			limits = list.Quotas[at].QuotaLimits
		}
		for _, edit := range edits {
			edit()
		}
		quota, err := api.SetQuota(ctx, workspace, args[0], limits)
		if err != nil {
			return err
		}
		a.warnOfQuotas(quota)
		return a.done(quota, "%s is guaranteed %s GPUs of %s. Its maximum: %s.", quota.Workspace, quota.GPUs, quota.Pool, limitText(quota.MaxGPUs))
	})
	return set
}

func limitText[T fmt.Stringer](limit *T) string {
	if limit == nil {
		return "none"
	}
	return (*limit).String()
}

func (a *app) printQuotas(list client.QuotaList, err error) error {
	if err != nil {
		return err
	}
	rows := table{{"WORKSPACE", "POOL", "GPUS USED/GUARANTEED/MAX", "CPUS", "MEMORY", "PER USER", "PER JOB", "RUN TIME"}}
	for _, quota := range list.Quotas {
		rows.add(quota.Workspace, quota.Pool,
			fmt.Sprintf("%s / %s / %s", quota.Used.GPUs, quota.GPUs, limitText(quota.MaxGPUs)),
			fmt.Sprintf("%s / %s / %s", quota.Used.CPUs, quota.CPUs, limitText(quota.MaxCPUs)),
			fmt.Sprintf("%s / %s / %s", quota.Used.Memory.Rounded(), quota.Memory, limitText(quota.MaxMemory)),
			limitText(quota.MaxUserGPUs), limitText(quota.MaxJobGPUs), limitText(quota.MaxRunTime))
	}
	a.warnOfQuotas(list.Quotas...)
	return a.print(list, rows)
}

func (a *app) warnOfQuotas(quotas ...client.Quota) {
	var warnings []string
	for _, quota := range quotas {
		warnings = append(warnings, quota.Warnings...)
	}
	slices.Sort(warnings)
	for _, warning := range slices.Compact(warnings) {
		a.say("%s", warning)
	}
}
