package cli

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

// onServer runs a command with a client for the signed-in user.
func (a *app) onServer(run func(ctx context.Context, api *client.Client, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		api, err := a.connect()
		if err != nil {
			return err
		}
		return run(cmd.Context(), api, args)
	}
}

// inWorkspace runs a command in the chosen workspace.
func (a *app) inWorkspace(run func(ctx context.Context, api *client.Client, workspace string, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		api, workspace, err := a.enter(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), api, workspace, args)
	}
}

// eachJob runs a command on each job that its arguments name.
func (a *app) eachJob(run func(ctx context.Context, api *client.Client, workspace string, id int64) error) runFunc {
	return a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		return a.forEach("job", args, func(arg string) error {
			id, err := parseJobID(arg)
			if err != nil {
				return err
			}
			return run(ctx, api, workspace, id)
		})
	})
}

// forEach goes on after one item fails, unless the rest would fail alike, and fails at the end.
func (a *app) forEach(kind string, items []string, act func(string) error) (result error) {
	for _, item := range items {
		err := act(item)
		if errors.Is(err, context.Canceled) || client.IsTemporary(err) || client.HasStatus(err, http.StatusUnauthorized) {
			return err
		}
		if err != nil {
			result = errReported
		}
		if err != nil && !errors.Is(err, errReported) {
			text, named := a.explain(err), kind+" "+oneLine(item)
			if len(items) > 1 || !strings.HasPrefix(text, named+" ") {
				text = named + ": " + text
			}
			a.say("trainyard: %s", text)
		}
	}
	return result
}

// jobIDs checks the arguments before anything is done to any of the jobs.
func jobIDs(least, most int) cobra.PositionalArgs {
	return cobra.MatchAll(takes(least, most), func(_ *cobra.Command, args []string) error {
		for _, arg := range args {
			if _, err := parseJobID(arg); err != nil {
				return err
			}
		}
		return nil
	})
}
