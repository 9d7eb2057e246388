package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

// logsCall is one call of `job logs`.
type logsCall struct {
	logFlags
	follow, raw   bool
	histogram     bool
	tail, context int
	line          int64
}

func (a *app) jobLogsCommand() *cobra.Command {
	var call logsCall
	cmd := &cobra.Command{
		Use: "logs ID", Short: "Print, search or follow a job's output", Args: jobIDs(1, 1), ValidArgsFunction: a.completeJobs(),
		Example: "  trainyard job logs 7 --follow\n" +
			"  trainyard job logs 7 -q 'oom OR killed' --from 2h -n\n" +
			"  trainyard job logs 7 -i worker-3 --line 51200 -C 10",
	}
	call.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&call.filter.Query, "query", "q", "", "only lines that match this search")
	flags.BoolVarP(&call.follow, "follow", "f", false, "go on until the job ends, and exit 0 only if it succeeded")
	flags.IntVar(&call.tail, "tail", 0, "only the last `N` lines")
	flags.BoolVar(&call.raw, "raw", false, "download the bytes as they were printed, which is fastest")
	flags.BoolVar(&call.histogram, "histogram", false, "print only how many lines there are over time")
	flags.Int64Var(&call.line, "line", 0, "only line `N` of one --instance, and those around it")
	flags.IntVarP(&call.context, "context", "C", 20, "lines on each side of --line")
	cmd.MarkFlagsMutuallyExclusive("follow", "count", "histogram", "raw", "line")
	cmd.MarkFlagsMutuallyExclusive("tail", "count", "histogram", "raw", "line")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := parseJobID(args[0])
		if err == nil {
			err = call.check()
		}
		switch {
		case err != nil:
			return err
		case call.tail < 0 || call.context < 1:
			return UsageError("--tail must be 0 or more, and --context 1 or more")
		case flags.Changed("line") && (call.line < 1 || len(call.filter.Instances) != 1):
			return UsageError("--line takes a number from 1, and needs exactly one --instance")
		case flags.Changed("context") && call.line == 0:
			return UsageError("--context needs --line; -n shows the numbers of lines")
		case call.raw && a.json:
			return UsageError("--raw prints no JSON")
		case !flags.Changed("tail"):
			call.tail = wholeLog
		}
		api, workspace, err := a.enter(cmd.Context())
		if err != nil {
			return err
		}
		job, err := api.Job(cmd.Context(), workspace, id)
		if err != nil {
			return err
		}
		return a.showLogs(cmd.Context(), api, job, call)
	}
	return cmd
}

// wholeLog stands for no limit on the number of lines.
const wholeLog = -1

func (a *app) showLogs(ctx context.Context, api *client.Client, job client.Job, call logsCall) error {
	if call.filter.Attempt > job.Attempt && job.State.Final() {
		return fmt.Errorf("job %d has no attempt %d; `trainyard job attempts %[1]d` lists them", job.ID, call.filter.Attempt)
	}
	printer := a.jobPrinter(job, call.logFlags)
	fetch := func(query client.LogQuery) (client.LogPage, error) {
		return api.Logs(ctx, job.Workspace, job.ID, query)
	}
	switch {
	case call.count:
		return a.printCount(api.CountLogs(ctx, job.Workspace, job.ID, call.filter))
	case call.histogram:
		return a.printHistogram(api.LogHistogram(ctx, job.Workspace, job.ID, client.LogHistogramQuery{LogFilter: call.filter, Buckets: histogramRows}))
	case call.raw:
		return api.DownloadLogs(ctx, job.Workspace, job.ID, call.filter, a.stdout)
	case call.line > 0:
		page, err := api.LogsAround(ctx, job.Workspace, job.ID, client.LogContext{
			LogFilter: call.filter, AtInstance: call.filter.Instances[0], AtAttempt: call.filter.Attempt, AtLine: call.line, Lines: call.context,
		})
		if err != nil {
			return err
		}
		printer.notify(page.Notice)
		return printer.print(page.Lines, nil)
	case call.follow:
		want := client.LogFollow{LogFilter: call.filter}
		if call.tail != wholeLog {
			want.Tail = &call.tail
		}
		return a.followJob(ctx, api, job, printer, want)
	case call.tail != wholeLog:
		_, err := printer.printLast(fetch, call.filter, call.tail)
		return err
	}
	return printer.printAll(fetch, call.filter)
}

// follow prints a job's lines until the job is final and its last line is
// printed. It outlasts a restart of the server.
func (p *logPrinter) follow(ctx context.Context, api *client.Client, job client.Job, want client.LogFollow) error {
	var open []client.LogLine
	err := api.FollowLogs(ctx, job.Workspace, job.ID, want, func(update client.LogUpdate) error {
		open = update.Open
		p.notify(update.Notice)
		return p.print(update.Lines, open)
	})
	// What was never finished is still worth keeping.
	return errors.Join(err, p.print(open, nil))
}

type fetchPage func(client.LogQuery) (client.LogPage, error)

// printAll prints the lines that are there now, oldest first.
func (p *logPrinter) printAll(fetch fetchPage, filter client.LogFilter) error {
	for query := (client.LogQuery{LogFilter: filter, Limit: client.MaxLogLines}); ; {
		page, err := fetch(query)
		if err != nil {
			return err
		}
		p.notifyOf(page)
		if err := p.print(page.Lines, nil); err != nil {
			return err
		}
		// Only the page that reaches the end has unfinished lines.
		if query.Cursor = page.NextCursor; query.Cursor == "" || len(page.Lines) > 0 && page.Lines[len(page.Lines)-1].Open {
			return nil
		}
	}
}

// printLast prints the newest lines, oldest first, and reports whether there may be more.
func (p *logPrinter) printLast(fetch fetchPage, filter client.LogFilter, count int) (more bool, err error) {
	var lines []client.LogLine
	query := client.LogQuery{LogFilter: filter, Order: "desc"}
	for more = true; more && len(lines) < count; more = query.Cursor != "" {
		query.Limit = min(count-len(lines), client.MaxLogLines)
		page, err := fetch(query)
		if err != nil {
			return false, err
		}
		p.notifyOf(page)
		lines, query.Cursor = append(lines, page.Lines...), page.NextCursor
	}
	slices.Reverse(lines)
	return more, p.print(lines, nil)
}
