package cli

import (
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// logFlags are the flags that `job logs` and `search` share.
type logFlags struct {
	filter                client.LogFilter
	count, times, numbers bool
}

var (
	logModes   = []string{"words", "text", "regex"}
	logStreams = []string{"stdout", "stderr"}
)

func modeFlag(cmd *cobra.Command, mode *string) {
	cmd.Flags().StringVar(mode, "mode", "words", "how the search is read: words, text or regex")
	completeFlag(cmd, "mode", cobra.FixedCompletions(logModes, cobra.ShellCompDirectiveNoFileComp))
}

func (f *logFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	modeFlag(cmd, &f.filter.Mode)
	flags.StringSliceVarP(&f.filter.Instances, "instance", "i", nil, "only this instance, such as worker-0; may be repeated")
	flags.IntVar(&f.filter.Attempt, "attempt", 0, "only this attempt (default: all)")
	flags.StringVar(&f.filter.Stream, "stream", "", "only stdout or stderr")
	flags.StringVar(&f.filter.From, "from", "", "only lines from this `TIME` on: 2026-01-05T08:00:00Z, '2026-01-05 08:00', or 10m for ten minutes ago")
	flags.StringVar(&f.filter.To, "to", "", "only lines before this `TIME`")
	flags.BoolVarP(&f.count, "count", "c", false, "print only how many lines there are")
	flags.BoolVarP(&f.times, "timestamps", "t", false, "start each line with its time")
	flags.BoolVarP(&f.numbers, "line-numbers", "n", false, "start each line with its instance and number")
	completeFlag(cmd, "stream", cobra.FixedCompletions(logStreams, cobra.ShellCompDirectiveNoFileComp))
}

// check refuses wrong values, and puts the times as the server takes them.
func (f *logFlags) check() (err error) {
	switch {
	case !slices.Contains(logModes, f.filter.Mode):
		return UsageError("--mode must be words, text or regex, not %q", f.filter.Mode)
	case f.filter.Stream != "" && !slices.Contains(logStreams, f.filter.Stream):
		return UsageError("--stream must be stdout or stderr, not %q", f.filter.Stream)
	case f.filter.Attempt < 0:
		return UsageError("--attempt must be 1 or more")
	}
	if f.filter.From, err = absoluteTime("--from", f.filter.From, time.Now()); err == nil {
		f.filter.To, err = absoluteTime("--to", f.filter.To, time.Now())
	}
	return err
}

// absoluteTime reads a time, which is local unless it has a zone, or a duration before now.
func absoluteTime(flag, text string, now time.Time) (string, error) {
	if text == "" {
		return "", nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return moment.UTC().Format(time.RFC3339Nano), nil
		}
	}
	ago, err := jobspec.ParseDuration(text)
	if err != nil {
		return "", UsageError("%s must be a time such as 2026-01-05T08:00:00Z or '2026-01-05 08:00', or an age such as 10m, not %q", flag, text)
	}
	return now.Add(-time.Duration(ago)).UTC().Format(time.RFC3339Nano), nil
}

func (a *app) printCount(count client.LogCount, err error) error {
	if err != nil {
		return err
	}
	if count.Notice != "" {
		a.say("%s", count.Notice)
	}
	return a.print(count, table{{strconv.FormatInt(count.Count, 10)}})
}
