package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// feedSilence is how long a feed may be silent before its connection is taken
// for dead. A server sends something every 15 seconds.
const feedSilence = 45 * time.Second

// values returns the filter as a query, with more pairs of key and value.
func (f LogFilter) values(pairs ...string) url.Values {
	query := queryOf(append(pairs, "q", f.Query, "mode", f.Mode, "attempt", positive(f.Attempt),
		"stream", f.Stream, "from", f.From, "to", f.To)...)
	for _, instance := range f.Instances {
		query.Add("instance", instance)
	}
	return query
}

func (q LogQuery) values() url.Values {
	return q.LogFilter.values("order", q.Order, "limit", positive(q.Limit), "cursor", q.Cursor)
}

// Logs returns one page of a job's lines.
func (c *Client) Logs(ctx context.Context, workspace string, id int64, query LogQuery) (LogPage, error) {
	return call[LogPage](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/logs", query: query.values()})
}

// CountLogs counts a job's lines.
func (c *Client) CountLogs(ctx context.Context, workspace string, id int64, filter LogFilter) (LogCount, error) {
	return call[LogCount](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/logs/count", query: filter.values()})
}

// LogHistogram counts a job's lines over time.
func (c *Client) LogHistogram(ctx context.Context, workspace string, id int64, want LogHistogramQuery) (LogHistogram, error) {
	query := want.values("buckets", positive(want.Buckets))
	return call[LogHistogram](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/logs/histogram", query: query})
}

// LogsAround returns one line of a job between its neighbours.
func (c *Client) LogsAround(ctx context.Context, workspace string, id int64, want LogContext) (LogPage, error) {
	query := want.values("at_instance", want.AtInstance, "at_attempt", positive(want.AtAttempt),
		"at_line", strconv.FormatInt(want.AtLine, 10), "lines", positive(want.Lines))
	return call[LogPage](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/logs/context", query: query})
}

// DownloadLogs writes a job's lines as text, with their bytes as printed.
func (c *Client) DownloadLogs(ctx context.Context, workspace string, id int64, filter LogFilter, w io.Writer) error {
	response, err := c.open(ctx, request{method: http.MethodGet, path: jobPath(workspace, id) + "/logs/download", query: filter.values()})
	if err != nil {
		return err
	}
	_, err = io.Copy(w, response.Body)
	return errors.Join(err, response.Body.Close())
}

// SearchLogs returns one page of lines from every job that the user may read.
func (c *Client) SearchLogs(ctx context.Context, workspace string, query LogQuery) (LogPage, error) {
	return call[LogPage](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/logs", query: query.values()})
}

// CountWorkspaceLogs counts lines in every job that the user may read.
func (c *Client) CountWorkspaceLogs(ctx context.Context, workspace string, filter LogFilter) (LogCount, error) {
	return call[LogCount](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/logs/count", query: filter.values()})
}

// LogSettings returns how much output a workspace keeps.
func (c *Client) LogSettings(ctx context.Context, workspace string) (LogSettings, error) {
	return call[LogSettings](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/log-settings"})
}

// ChangeLogSettings changes how much output a workspace keeps.
func (c *Client) ChangeLogSettings(ctx context.Context, workspace string, change LogSettingsChange) (LogSettings, error) {
	return call[LogSettings](ctx, c, request{method: http.MethodPatch, path: workspacePath(workspace) + "/log-settings", body: change})
}

// FollowLogs passes each update to seen, until the job is final and its last
// line is passed. Once it has begun it outlasts a server that restarts or
// cannot be reached, and passes each line once.
func (c *Client) FollowLogs(ctx context.Context, workspace string, id int64, want LogFollow, seen func(LogUpdate) error) error {
	begun := false
	for failures := 0; ; failures++ {
		var seenErr error
		err := c.readFeed(ctx, jobPath(workspace, id)+"/logs/follow", want, func(update LogUpdate) bool {
			begun, failures, want.Cursor = true, 0, update.Cursor
			seenErr = seen(update)
			return seenErr == nil && !update.End
		})
		if err == nil {
			return seenErr
		}
		// A feed that outlived its token goes on with a new one, if the session still holds.
		if begun && failures == 0 && c.mayRenew(err) {
			continue
		}
		// A server that has lost its database for a moment answers 500.
		if !begun || !IsTemporary(err) && !HasStatus(err, http.StatusInternalServerError) {
			return err
		}
		if err := pause(ctx, failures); err != nil {
			return err
		}
	}
}

// readFeed reads one connection's events. It returns nil once more returns false.
func (c *Client) readFeed(ctx context.Context, path string, want LogFollow, more func(LogUpdate) bool) error {
	query := want.values("cursor", want.Cursor)
	if want.Tail != nil {
		query.Set("tail", strconv.Itoa(*want.Tail))
	}
	connection, hangUp := context.WithCancel(ctx)
	defer hangUp()
	response, err := c.open(connection, request{method: http.MethodGet, path: path, query: query})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	refused := false
	for events := bufio.NewReader(response.Body); ; {
		watchdog := time.AfterFunc(feedSilence, hangUp)
		line, err := events.ReadBytes('\n')
		if watchdog.Stop(); err != nil {
			return c.unreachable(ctx, err)
		}
		refused = refused || string(line) == "event: problem\n"
		data, isData := bytes.CutPrefix(line, []byte("data: "))
		if !isData {
			continue
		}
		if problem := new(Problem); refused && json.Unmarshal(data, problem) == nil {
			return problem
		}
		var update LogUpdate
		if err := json.Unmarshal(data, &update); err != nil {
			return fmt.Errorf("the feed from %s is not what a Trainyard server sends: %w", c.address, err)
		}
		if !more(update) {
			return nil
		}
	}
}
