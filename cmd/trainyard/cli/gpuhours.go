package cli

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) gpuHoursCommand() *cobra.Command {
	var filter client.GPUHoursFilter
	var all, asCSV, totals bool
	cmd := a.withJSON(a.withWorkspace(&cobra.Command{
		Use: "gpu-hours", Short: "Report GPU hours by workspace and user over time", Args: takes(0, 0),
		Example: "  trainyard gpu-hours --all --by month --from 2026-01-01 --csv > hours.csv",
		RunE: a.onServer(func(ctx context.Context, api *client.Client, _ []string) (err error) {
			var workspace string
			if !all {
				if _, workspace, err = a.enter(ctx); err != nil {
					return err
				}
			}
			filter.TimeZone = cmp.Or(filter.TimeZone, localZone())
			report, err := api.GPUHours(ctx, workspace, filter)
			switch {
			case err != nil:
				return err
			case asCSV:
				return report.WriteCSV(a.stdout)
			}
			first, last := report.Periods[0].Label, report.Periods[len(report.Periods)-1].Label
			periods := report.Periods
			if totals {
				periods = []client.GPUPeriod{{Label: first + " to " + last, Shares: report.Shares}}
			}
			rows := table{{"PERIOD", "WORKSPACE", "USER", "POOL", "GPU HOURS"}}
			for _, period := range periods {
				for _, share := range period.Shares {
					rows.add(period.Label, share.Workspace, share.User, share.Pool, strconv.FormatFloat(share.Hours, 'f', 2, 64))
				}
			}
			defer a.say("%.2f GPU hours from %s to %s, in the time zone %s.", report.Total, first, last, report.TimeZone)
			return a.print(report, rows)
		}),
	}))
	flags := cmd.Flags()
	flags.StringVar(&filter.By, "by", "day", "the length of a `period`: hour, day or month")
	flags.StringVar(&filter.From, "from", "", "the first `date`, such as 2026-01-31 (default: 48 hours, 30 days or 12 months before the last)")
	flags.StringVar(&filter.To, "to", "", "the last `date` (default: today)")
	flags.StringVar(&filter.TimeZone, "time-zone", "", "a `zone` such as Europe/Paris (default: this machine's)")
	flags.StringVar(&filter.User, "user", "", "only this user's hours")
	flags.StringVar(&filter.Pool, "pool", "", "only this pool's hours")
	flags.BoolVar(&all, "all", false, "every workspace, for account admins")
	flags.BoolVar(&totals, "totals", false, "add up all the periods")
	flags.BoolVar(&asCSV, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("csv", "json", "totals")
	cmd.MarkFlagsMutuallyExclusive("all", "workspace")
	return cmd
}

// localZone returns the name of this machine's time zone, which package time does not tell, or "".
func localZone() string {
	name := strings.TrimPrefix(os.Getenv("TZ"), ":")
	if name != "" && !strings.HasPrefix(name, "/") {
		return name
	}
	path := cmp.Or(name, "/etc/localtime")
	if target, err := os.Readlink(path); err == nil {
		path = target
	}
	_, name, _ = strings.Cut(path, "zoneinfo/")
	return name
}
