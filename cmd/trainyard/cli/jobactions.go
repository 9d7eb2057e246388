package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) stopCommand() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{Use: "stop ID...", Aliases: []string{"cancel"}, Short: "Stop jobs or arrays", Args: jobsOrArrays, ValidArgsFunction: a.completeJobs(Unfinished...)}
	cmd.Flags().BoolVar(&wait, "wait", false, "return only when each job's processes are gone")
	stopArray := func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		array, err := api.StopArray(ctx, workspace, id)
		if err == nil && wait {
			array, err = api.WatchArray(ctx, workspace, id, func(client.Array, error) {})
		}
		if err != nil {
			return err
		}
		return a.done(array, "Array %d: %s.", id, tally(array))
	}
	cmd.RunE = a.eachJobOrArray(stopArray, func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		job, err := api.Stop(ctx, workspace, id)
		if err == nil && wait {
			job, err = api.Wait(ctx, workspace, id)
		}
		if err != nil {
			return err
		}
		if job.State == client.Succeeded || job.State == client.Failed {
			return a.done(job, "Job %d had already %s.", id, job.State)
		}
		return a.done(job, "Job %d is %s.", id, job.State)
	})
	return cmd
}

func (a *app) forceEndCommand() *cobra.Command {
	return &cobra.Command{
		Use: "force-end ID...", Short: "End attempts that their pool never confirms are gone (account admins)",
		Long: "End attempts that their pool never confirms are gone. Their GPUs count as free at once, and each job ends or runs again as it would have.\n" +
			"Make sure first that the nodes are off or the processes gone, or two attempts could write to one output folder.",
		Args: jobIDs(1, -1), ValidArgsFunction: a.completeJobs(client.Stopping),
		RunE: a.eachJob(func(ctx context.Context, api *client.Client, workspace string, id int64) error {
			job, err := api.ForceEnd(ctx, workspace, id)
			if err != nil {
				return err
			}
			return a.done(job, "Job %d is %s.", id, job.State)
		}),
	}
}

func (a *app) deleteCommand() *cobra.Command {
	deleteJob := func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		err := api.DeleteJob(ctx, workspace, id)
		if err == nil {
			a.say("Deleted job %d.", id)
		}
		return err
	}
	return &cobra.Command{
		Use: "delete ID...", Short: "Delete jobs that have ended, with their logs and outputs",
		Args: jobsOrArrays, ValidArgsFunction: a.completeJobs(Finished...),
		RunE: a.eachJobOrArray(a.throughArray(deleteJob), deleteJob),
	}
}

func (a *app) setJobCommand() *cobra.Command {
	var changes []func(*client.JobChange)
	cmd := &cobra.Command{
		Use: "set ID...", Short: "Change the priority of queued jobs, or the visibility of any",
		Example: "  trainyard job set 12 --priority 5\n  trainyard job set array-40 --visibility workspace",
		Args:    jobsOrArrays, ValidArgsFunction: a.completeJobs(),
	}
	visibilities := []jobspec.Visibility{jobspec.Private, jobspec.Shared}
	override(cmd, &changes, "priority", "a `number` from 1 to 9; 9 goes first", atLeast(1), func(c *client.JobChange, v int) { c.Priority = &v })
	override(cmd, &changes, "visibility", "`who` may read the job: private, workspace", oneOf(visibilities), func(c *client.JobChange, v jobspec.Visibility) { c.Visibility = &v })
	completeFlag(cmd, "visibility", cobra.FixedCompletions(names(visibilities), cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(changes) == 0 {
			return UsageError("say what to change, with --priority or --visibility")
		}
		var change client.JobChange
		for _, set := range changes {
			set(&change)
		}
		onJob := func(ctx context.Context, api *client.Client, workspace string, id int64) error {
			job, err := api.ChangeJob(ctx, workspace, id, change)
			if err != nil {
				return err
			}
			return a.done(job, "Job %d has priority %d and visibility %s.", id, job.Spec.Priority, job.Spec.Visibility)
		}
		var states []client.JobState
		if change.Visibility == nil {
			states = []client.JobState{client.Queued}
		}
		return a.eachJobOrArray(a.throughArray(onJob, states...), onJob)(cmd, args)
	}
	return cmd
}
