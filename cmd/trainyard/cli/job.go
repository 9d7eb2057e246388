package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// LargestPage is the most jobs or events that the server gives at once.
const LargestPage = 1000

// The states of a job before its end, and after.
var (
	Unfinished = []client.JobState{client.Queued, client.Starting, client.Running, client.Stopping}
	Finished   = []client.JobState{client.Succeeded, client.Failed, client.Stopped}
)

func (a *app) jobCommand() *cobra.Command {
	cmd := Group("job", "Submit, watch and manage jobs",
		a.submitCommand(), a.listCommand(), a.getCommand(), a.jobLogsCommand(), a.waitCommand(), a.stopCommand(), a.deleteCommand(),
		a.cloneCommand(), a.resumeCommand(), a.setJobCommand(), a.eventsCommand(), a.attemptsCommand(), a.stacksCommand(),
		a.outputsCommand(), a.downloadCommand(), a.saveOutputCommand(), a.convertCommand(),
		a.execCommand(), a.portForwardCommand(),
		a.metricsCommand(), a.forceEndCommand(),
	)
	cmd.Aliases = []string{"jobs"}
	return a.withJSON(a.withWorkspace(cmd))
}

// parseJobID reads a job's id from an argument.
func parseJobID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if strings.HasPrefix(text, jobspec.ArrayPrefix) {
		return 0, UsageError("this command takes a job, not an array; `trainyard job list --array %s` shows its jobs", oneLine(text))
	}
	if err != nil || id < 1 {
		return 0, UsageError("%q is not a job's id; `trainyard job list` shows them", text)
	}
	return id, nil
}

// AllJobs returns all of a filter's jobs, oldest first, which for an array is the order of its indexes.
func AllJobs(ctx context.Context, api *client.Client, workspace string, filter client.JobFilter) (jobs []client.Job, err error) {
	for filter.Limit = LargestPage; ; {
		page, err := api.Jobs(ctx, workspace, filter)
		if err != nil {
			return nil, err
		}
		if jobs, filter.Cursor = append(jobs, page.Jobs...), page.NextCursor; filter.Cursor == "" {
			slices.Reverse(jobs)
			return jobs, nil
		}
	}
}
