package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

var (
	unfinished = []client.JobState{client.Queued, client.Starting, client.Running, client.Stopping}
	finished   = []client.JobState{client.Succeeded, client.Failed, client.Stopped}
)

func (a *app) stopCommand() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{Use: "stop ID...", Aliases: []string{"cancel"}, Short: "Stop jobs or arrays", Args: jobsOrArrays, ValidArgsFunction: a.completeJobs(unfinished...)}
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
		Args: jobsOrArrays, ValidArgsFunction: a.completeJobs(finished...),
		RunE: a.eachJobOrArray(a.throughArray(deleteJob), deleteJob),
	}
}
