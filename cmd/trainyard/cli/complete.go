package cli

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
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
func (a *app) fromServer(cmd *cobra.Command, list func(context.Context, *client.Client) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var choices []string
	api, err := a.connect()
	if err == nil {
		choices, err = list(ctx, api)
	}
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) fromWorkspace(cmd *cobra.Command, list func(context.Context, *client.Client, string) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	return a.fromServer(cmd, func(ctx context.Context, _ *client.Client) ([]string, error) {
		api, workspace, err := a.enter(ctx)
		if err != nil {
			return nil, err
		}
		return list(ctx, api, workspace)
	})
}

func (a *app) completeWorkspaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.fromServer(cmd, workspaceNames)
}

// completeJobs offers the newest jobs in the given states, or in any.
func (a *app) completeJobs(states ...client.JobState) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		return a.fromWorkspace(cmd, func(ctx context.Context, api *client.Client, workspace string) ([]string, error) {
			list, err := api.Jobs(ctx, workspace, client.JobFilter{States: states, Limit: completedJobs})
			var choices []string
			for _, job := range list.Jobs {
				// A shell may expand what it is offered, and the name is another user's text.
				description := string(job.State)
				if isPlain(strings.ReplaceAll(job.Name, " ", "_")) {
					description = job.Name + ", " + description
				}
				if id := strconv.FormatInt(job.ID, 10); !slices.Contains(args, id) {
					choices = append(choices, cobra.CompletionWithDesc(id, description))
				}
			}
			return choices, err
		})
	}
}

func (a *app) completeUsers(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.fromServer(cmd, func(ctx context.Context, api *client.Client) ([]string, error) {
		list, err := api.Users(ctx)
		return pluck(list.Users, func(user client.User) string { return user.Username }), err
	})
}

func (a *app) completePools(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.fromServer(cmd, func(ctx context.Context, api *client.Client) ([]string, error) {
		list, err := a.visiblePools(ctx, api)
		return pluck(list.Pools, func(pool client.Pool) string { return pool.Name }), err
	})
}

func (a *app) completeMembers(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.fromWorkspace(cmd, func(ctx context.Context, api *client.Client, workspace string) ([]string, error) {
		list, err := api.Members(ctx, workspace)
		return pluck(list.Members, func(member client.Member) string { return member.Username }), err
	})
}

// completeOutputs offers a job, and then the paths in its outputs.
func (a *app) completeOutputs(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeJobs()(cmd, args, prefix)
	}
	choices, directive := a.fromWorkspace(cmd, func(ctx context.Context, api *client.Client, workspace string) ([]string, error) {
		id, err := parseJobID(args[0])
		if err != nil {
			return nil, err
		}
		list, err := api.Outputs(ctx, workspace, id, path.Dir(prefix))
		var paths []string
		for _, entry := range list.Entries {
			if entry.Kind == client.KindFolder {
				entry.Path += "/"
			}
			if isPlain(entry.Path) {
				paths = append(paths, entry.Path)
			}
		}
		return paths, err
	})
	return choices, directive | cobra.ShellCompDirectiveNoSpace
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func pluck[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
