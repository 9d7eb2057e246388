package cli

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

const (
	// completionTimeout keeps a slow server from freezing the user's shell.
	completionTimeout = 2 * time.Second
	// completedJobs is about what a shell can usefully show.
	completedJobs = 50
)

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // the flag's name is misspelled
	}
}

// fromServer completes with what the server knows, and with nothing if it fails.
func fromServer(cmd *cobra.Command, list func(context.Context) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	choices, err := list(ctx)
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) completeWorkspaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return fromServer(cmd, func(ctx context.Context) ([]string, error) {
		api, err := a.connect()
		if err != nil {
			return nil, err
		}
		return workspaceNames(ctx, api)
	})
}

// completeJobs offers the newest jobs in the given states, or in any.
func (a *app) completeJobs(states ...client.JobState) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		return fromServer(cmd, func(ctx context.Context) ([]string, error) {
			api, workspace, err := a.enter(ctx)
			if err != nil {
				return nil, err
			}
			list, err := api.Jobs(ctx, workspace, client.JobFilter{States: states, Limit: completedJobs})
			var choices []string
			for _, job := range list.Jobs {
				if id := strconv.FormatInt(job.ID, 10); !slices.Contains(args, id) {
					choices = append(choices, cobra.CompletionWithDesc(id, oneLine(job.Name)+" ("+string(job.State)+")"))
				}
			}
			return choices, err
		})
	}
}
