package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/trainyard/trainyard/jobspec"
)

// DryRun says what would become of a job, or refuses it as Submit would. It stores nothing.
func (c *Client) DryRun(ctx context.Context, workspace string, spec jobspec.Spec) (Forecast, error) {
	return call[Forecast](ctx, c, request{method: http.MethodPost, path: workspacePath(workspace) + "/jobs/dry-run", body: spec, repeatable: true})
}

// ChangeJob changes a queued job's priority, or any job's visibility.
func (c *Client) ChangeJob(ctx context.Context, workspace string, id int64, change JobChange) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPatch, path: jobPath(workspace, id), body: change, repeatable: true})
}

func arrayPath(workspace string, id int64) string {
	return workspacePath(workspace) + "/arrays/" + strconv.FormatInt(id, 10)
}

// Array counts an array's jobs by their state. JobFilter.Array lists them.
func (c *Client) Array(ctx context.Context, workspace string, id int64) (Array, error) {
	return call[Array](ctx, c, request{method: http.MethodGet, path: arrayPath(workspace, id)})
}

// StopArray asks for every job of an array to be stopped.
func (c *Client) StopArray(ctx context.Context, workspace string, id int64) (Array, error) {
	return call[Array](ctx, c, request{method: http.MethodPost, path: arrayPath(workspace, id) + "/stop", repeatable: true})
}

// WatchArray returns an array once all its jobs have ended. Like Watch, it calls
// seen about once a second and outlasts a server that cannot be reached.
func (c *Client) WatchArray(ctx context.Context, workspace string, id int64, seen func(Array, error)) (Array, error) {
	await := request{method: http.MethodGet, path: arrayPath(workspace, id)}
	return poll(ctx, c, await, watchStep, seen, func(array Array) bool { return array.Ended })
}
