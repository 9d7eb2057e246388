package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) auditCommand() *cobra.Command {
	var (
		filter  client.AuditFilter
		account bool
		export  string
	)
	cmd := a.withJSON(a.withWorkspace(&cobra.Command{
		Use: "audit", Short: "Show the changes and refusals in a workspace or the account, newest first", Args: takes(0, 0),
		Example: "  trainyard audit --outcome refused --from 24h\n  trainyard audit --account --export csv > audit.csv",
	}))
	flags := cmd.Flags()
	flags.BoolVar(&account, "account", false, "the whole account's log, for account admins; -w then filters it")
	flags.StringVar(&filter.Actor, "actor", "", "only what this user did")
	flags.StringVar(&filter.Action, "action", "", "only this action, such as job.stop, or all of job")
	flags.StringVar(&filter.Text, "text", "", "only entries with this in their target or detail")
	flags.StringVar(&filter.Outcome, "outcome", "", "only done or refused")
	flags.StringVar(&filter.From, "from", "", "only from this `TIME` on: 2026-01-05, '2026-01-05 08:00', or 24h for a day ago")
	flags.StringVar(&filter.To, "to", "", "only before this `TIME`")
	flags.IntVar(&filter.Limit, "limit", 0, "entries to show, up to 1000 (default 100)")
	flags.StringVar(&filter.Cursor, "cursor", "", "go on after an earlier page")
	flags.StringVar(&export, "export", "", "write every entry as csv or json")
	cmd.MarkFlagsMutuallyExclusive("export", "limit")

	show := func(ctx context.Context, api *client.Client, workspace string, _ []string) error {
		if export != "" {
			return api.ExportAudit(ctx, workspace, filter, export, a.stdout)
		}
		page, err := api.Audit(ctx, workspace, filter)
		if err != nil {
			return err
		}
		return a.printAudit(page)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if filter.From, err = absoluteTime("--from", filter.From, time.Now()); err != nil {
			return err
		}
		if filter.To, err = absoluteTime("--to", filter.To, time.Now()); err != nil {
			return err
		}
		if !account {
			return a.inWorkspace(show)(cmd, args)
		}
		filter.Workspace = a.workspaceFlag
		return a.onServer(func(ctx context.Context, api *client.Client, _ []string) error { return show(ctx, api, "", nil) })(cmd, args)
	}
	return cmd
}

func (a *app) printAudit(page client.AuditPage) error {
	rows := table{{"TIME", "ACTOR", "WORKSPACE", "OUTCOME", "ACTION", "TARGET", "DETAIL"}}
	for _, entry := range page.Entries {
		if entry.Count > 1 {
			entry.Outcome += fmt.Sprintf(" x%d", entry.Count)
		}
		rows.add(localTime(entry.Time), entry.Actor, orDash(entry.Workspace), entry.Outcome, entry.Action, entry.Target, entry.Detail)
	}
	err := a.print(page, rows)
	if page.NextCursor != "" && !a.json {
		a.say("There are older entries: add --cursor %s, or --export csv for all.", page.NextCursor)
	}
	return err
}
