package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) searchCommand() *cobra.Command {
	var (
		flags logFlags
		limit int
	)
	cmd := &cobra.Command{
		Use: "search QUERY...", Short: "Search the output of every job that you may read", Args: takes(1, -1),
		Long: "Search the output of every job that you may read in a workspace, and print the newest matches.\n" +
			"`trainyard job logs ID -q QUERY` searches one job.",
		Example: "  trainyard search 'oom OR killed' --from 7d\n" +
			"  trainyard search --mode regex 'loss: (nan|inf)' --count",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags.addTo(cmd)
	cmd.Flags().IntVar(&limit, "limit", 100, "print the newest `N` matches; 0 prints all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.filter.Query = strings.Join(args, " ")
		if err := flags.check(); err != nil {
			return err
		} else if limit < 0 {
			return UsageError("--limit must be 0 or more")
		}
		ctx := cmd.Context()
		api, workspace, err := a.enter(ctx)
		if err != nil {
			return err
		}
		if flags.count {
			return a.printCount(api.CountWorkspaceLogs(ctx, workspace, flags.filter))
		}
		printer := a.logPrinter(flags, true)
		fetch := func(query client.LogQuery) (client.LogPage, error) { return api.SearchLogs(ctx, workspace, query) }
		if limit == 0 {
			return printer.printAll(fetch, flags.filter)
		}
		more, err := printer.printLast(fetch, flags.filter, limit)
		if more && err == nil {
			a.say("These are the newest %d matches; --limit 0 prints all.", limit)
		}
		return err
	}
	return a.withJSON(a.withWorkspace(cmd))
}
