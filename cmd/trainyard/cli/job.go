package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/jobspec"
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
