package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

// namedFailures is how many of an array's failed jobs are named at its end.
const namedFailures = 5

// arrayName is what commands print for an array, and take in place of a job's id.
func arrayName(id int64) string { return jobspec.ArrayPrefix + strconv.FormatInt(id, 10) }

func parseArrayID(text string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(text, jobspec.ArrayPrefix), 10, 64)
	if err != nil || id < 1 {
		return 0, UsageError("%q is not an array, such as array-40", text)
	}
	return id, nil
}

// parseTarget reads a job's id or an array's name.
func parseTarget(text string) (id int64, isArray bool, err error) {
	if isArray = strings.HasPrefix(text, jobspec.ArrayPrefix); isArray {
		id, err = parseArrayID(text)
	} else {
		id, err = parseJobID(text)
	}
	return id, isArray, err
}

// jobsOrArrays is jobIDs for a command that also takes arrays.
func jobsOrArrays(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		if _, _, err := parseTarget(arg); err != nil {
			return err
		}
	}
	return takes(1, -1)(cmd, args)
}

type runOnID = func(ctx context.Context, api *client.Client, workspace string, id int64) error

// eachJobOrArray is eachJob for a command that also takes arrays.
func (a *app) eachJobOrArray(onArray, onJob runOnID) runFunc {
	return a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		return a.forEach("job", args, func(arg string) error {
			id, isArray, err := parseTarget(arg)
			switch {
			case err != nil:
				return err
			case isArray:
				return onArray(ctx, api, workspace, id)
			default:
				return onJob(ctx, api, workspace, id)
			}
		})
	})
}

// throughArray runs a job's command on each job of an array that is in one of the states.
func (a *app) throughArray(onJob runOnID, states ...client.JobState) runOnID {
	return func(ctx context.Context, api *client.Client, workspace string, id int64) error {
		array, err := api.Array(ctx, workspace, id)
		if err != nil {
			return err
		}
		jobs, err := AllJobs(ctx, api, workspace, client.JobFilter{Array: id, States: states})
		if err != nil {
			return err
		}
		if len(jobs) == 0 {
			return fmt.Errorf("this applies to none of its jobs: %s", tally(array))
		}
		return a.forEach("job", pluck(jobs, func(job client.Job) string { return strconv.FormatInt(job.ID, 10) }), func(arg string) error {
			id, _ := parseJobID(arg) // it was a number a moment ago
			return onJob(ctx, api, workspace, id)
		})
	}
}

// tally writes "2 running, 8 succeeded".
func tally(array client.Array) string {
	var parts []string
	for _, state := range client.JobStates {
		if jobs := array.States[state]; jobs > 0 {
			parts = append(parts, fmt.Sprint(jobs, " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

// titleOf is a job's name, with its index if it has one.
func titleOf(name string, place *client.ArrayPlace) string {
	if place == nil {
		return name
	}
	return fmt.Sprintf("%s[%d]", name, place.Index)
}

func (a *app) announceArray(ctx context.Context, api *client.Client, first client.Job, follow bool) error {
	id := first.Array.ID
	a.say("Submitted %s (%s) of %s: %s", arrayName(id), oneLine(first.Name), prose.Count(first.Array.Size, "job"), arrayURL(api, first.Workspace, id))
	if follow {
		return a.followArray(ctx, api, first.Workspace, id)
	}
	_, err := fmt.Fprintln(a.stdout, arrayName(id))
	return err
}

func arrayURL(api *client.Client, workspace string, id int64) string {
	return fmt.Sprintf("%s/workspaces/%s/jobs?array=%d", api.Address(), workspace, id)
}

// followArray follows one job after another, in the order in which they start. So
// each job's lines stay together, and an array of any size takes one stream.
func (a *app) followArray(ctx context.Context, api *client.Client, workspace string, id int64) error {
	jobs, err := AllJobs(ctx, api, workspace, client.JobFilter{Array: id})
	for i := 0; i < len(jobs) && err == nil; i++ {
		a.say("Following job %d, index %d.", jobs[i].ID, jobs[i].Array.Index)
		_, err = a.followToEnd(ctx, api, jobs[i], a.jobPrinter(jobs[i], logFlags{}), client.LogFollow{})
	}
	if err != nil {
		return a.leaveArray(workspace, id, err)
	}
	_, err = a.awaitArray(ctx, api, workspace, id)
	return err
}

// leaveArray tells a user who was interrupted that the array goes on.
func (a *app) leaveArray(workspace string, id int64, err error) error {
	if !errors.Is(err, context.Canceled) {
		return err
	}
	a.say("\nDetached, and %s goes on.\n  Wait for it: trainyard job wait %[1]s -w %[2]s\n  Stop it:     trainyard job stop %[1]s -w %[2]s", arrayName(id), workspace)
	return errors.Join(errReported, err)
}

// awaitArray tells how an array gets on, and succeeds only if all its jobs do.
func (a *app) awaitArray(ctx context.Context, api *client.Client, workspace string, id int64) (client.Array, error) {
	told := ""
	array, err := api.WatchArray(ctx, workspace, id, func(array client.Array, err error) {
		news := "The server does not answer; still trying."
		if err == nil {
			news = fmt.Sprintf("Array %d: %s.", id, tally(array))
		}
		if news != told {
			a.say("%s", news)
			told = news
		}
	})
	if err != nil || array.States[client.Succeeded] == array.Jobs {
		return array, a.leaveArray(workspace, id, err)
	}
	failed, err := api.Jobs(ctx, workspace, client.JobFilter{Array: id, States: []client.JobState{client.Failed}, Limit: namedFailures})
	for _, job := range slices.Backward(failed.Jobs) {
		a.say("Job %d, index %d, failed: %s", job.ID, job.Array.Index, oneLine(whyOf(job)))
	}
	if failed.NextCursor != "" {
		a.say("See all with `trainyard job list --array %d --state failed -w %s`.", id, workspace)
	}
	if err != nil {
		return array, err
	}
	return array, errReported
}

func (a *app) showArray(ctx context.Context, api *client.Client, workspace string, id int64) error {
	array, err := api.Array(ctx, workspace, id)
	if err != nil {
		return err
	}
	return a.print(array, table{{"Array:", fmt.Sprintf("%d (%s)", id, array.Name)}, {"Jobs:", tally(array)}, {"Console:", arrayURL(api, workspace, id)}})
}
