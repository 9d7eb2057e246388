package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) logSettingsCommand() *cobra.Command {
	var (
		days int
		size string
	)
	cmd := &cobra.Command{
		Use: "retention", Short: "Show or change how much output a workspace keeps", Args: takes(0, 0),
		Long:    "Show or change how much output a workspace keeps. New limits also apply at once to jobs that have ended.",
		Example: "  trainyard workspace retention -w vision --days 90 --max-job-size 4Gi",
	}
	cmd.Flags().IntVar(&days, "days", 0, "delete logs this many days after their job's end; 0 keeps them")
	cmd.Flags().StringVar(&size, "max-job-size", "", "keep this much of a job's output, from its start and its end")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var change client.LogSettingsChange
		if cmd.Flags().Changed("days") {
			change.RetentionDays = &days
		}
		if cmd.Flags().Changed("max-job-size") {
			parsed, err := jobspec.ParseSize(size)
			if err != nil {
				return UsageError("--max-job-size: %v", err)
			}
			change.MaxJobSize = &parsed
		}
		api, workspace, err := a.enter(cmd.Context())
		if err != nil {
			return err
		}
		var settings client.LogSettings
		if change == (client.LogSettingsChange{}) {
			settings, err = api.LogSettings(cmd.Context(), workspace)
		} else {
			settings, err = api.ChangeLogSettings(cmd.Context(), workspace, change)
		}
		if err != nil {
			return err
		}
		kept := "as long as their job"
		if settings.RetentionDays > 0 {
			kept = fmt.Sprintf("%d days after their job's end", settings.RetentionDays)
		}
		return a.print(settings, table{{"Logs are kept", kept}, {"Most per job", settings.MaxJobSize.String()}})
	}
	return a.withWorkspace(cmd)
}
