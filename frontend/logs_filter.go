package frontend

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

const (
	// inputTime is what a datetime-local input holds. Without a script it is UTC.
	inputTime = "2006-01-02T15:04:05"
	// allTime, as the value of last, drops the range.
	allTime = "all"
)

// logFilter is what a log page's address selects. Its parameters are named
// as in the API, and it adds last and fold.
type logFilter struct {
	client.LogFilter
	// Form holds the filter's parameters, and none that says where a page starts.
	Form form
	Fold bool
}

func readLogFilter(query url.Values) (logFilter, error) {
	f := form{Values: url.Values{}}
	for _, name := range []string{"q", "mode", "instance", "attempt", "stream", "last", "from", "to", "fold"} {
		f.Values[name] = query[name]
	}
	if f.text("last") == allTime {
		f.Values["last"], f.Values["from"], f.Values["to"] = nil, nil, nil
	}
	var problems jobspec.Problems
	filter := logFilter{Form: f, Fold: f.text("fold") != "", LogFilter: client.LogFilter{
		Query: f.Values.Get("q"), Mode: f.text("mode"), Instances: f.Values["instance"], Stream: f.text("stream"),
		Attempt: parsed(f, "attempt", &problems, wholeNumber(0)),
		From:    parsed(f, "from", &problems, parseTime), To: parsed(f, "to", &problems, parseTime),
	}}
	if last := parsed(f, "last", &problems, jobspec.ParseDuration); last > 0 && filter.From == "" {
		filter.From = iso(time.Now().Add(-time.Duration(last)))
	}
	if len(problems) > 0 {
		return filter, service.BadRequest("%v", problems)
	}
	return filter, nil
}

func parseTime(text string) (string, error) {
	for _, layout := range []string{time.RFC3339, inputTime, strings.TrimSuffix(inputTime, ":05")} {
		if t, err := time.Parse(layout, text); err == nil {
			return iso(t), nil
		}
	}
	return "", errors.New("must be a time such as 2026-01-31T14:30:00Z")
}

// link returns the filter's address under a path, with pairs of a parameter
// and its new value.
func (f logFilter) link(path string, changes ...string) string {
	query := maps.Clone(f.Form.Values)
	for pair := range slices.Chunk(changes, 2) {
		query.Set(pair[0], pair[1])
	}
	return withQuery(path, query)
}

// Narrowed reports whether the filter leaves any line out.
func (f logFilter) Narrowed() bool { return f.link("", "mode", "", "fold", "") != "" }

// Options returns the choices of one of the filter's selects.
func (f logFilter) Options(input string) []option {
	switch input {
	case "mode":
		return []option{{"", "Words"}, {"text", "Text"}, {"regex", "Regex"}}
	case "stream":
		return []option{{"", "Both streams"}, {"stdout", "stdout"}, {"stderr", "stderr"}}
	}
	open := []option{{"", "All time"}}
	if cmp.Or(f.Form.text("from"), f.Form.text("to")) != "" {
		open = []option{{"", "This range"}, {allTime, "All time"}}
	}
	return append(open, []option{{"5m", "Last 5 minutes"}, {"1h", "Last hour"}, {"6h", "Last 6 hours"}, {"24h", "Last 24 hours"}, {"7d", "Last 7 days"}}...)
}

// timeInput is one end of the range: exactly, and as its input can hold it.
type timeInput struct{ Name, Exact, Value string }

// Time returns the input from or to.
func (f logFilter) Time(input string) timeInput {
	exact, _ := parseTime(f.Form.text(input))
	return timeInput{input, exact, exact[:min(len(exact), len(inputTime))]}
}

// lineID names a line in an address, as INSTANCE.ATTEMPT.LINE.
func lineID(line client.LogLine) string {
	return fmt.Sprintf("%s.%d.%d", line.Instance, line.Attempt, line.Line)
}

// contextAt asks for the line that an id names, and so many on each side.
func contextAt(id string, filter client.LogFilter, lines int) (client.LogContext, error) {
	if parts := strings.Split(id, "."); len(parts) == 3 {
		attempt, attemptErr := strconv.Atoi(parts[1])
		line, lineErr := strconv.ParseInt(parts[2], 10, 64)
		if attemptErr == nil && lineErr == nil {
			return client.LogContext{LogFilter: filter, AtInstance: parts[0], AtAttempt: attempt, AtLine: line, Lines: lines}, nil
		}
	}
	return client.LogContext{}, service.BadRequest("a line is named by its instance, attempt and number, such as worker-0.1.42")
}
