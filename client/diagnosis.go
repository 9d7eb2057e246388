package client

import (
	"context"
	"net/http"
)

// Attempts returns every attempt of a job, each with its verdict.
func (c *Client) Attempts(ctx context.Context, workspace string, id int64) (AttemptList, error) {
	return call[AttemptList](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/attempts"})
}

// TakeStacks asks where each process of a running job is now.
func (c *Client) TakeStacks(ctx context.Context, workspace string, id int64) (Stacks, error) {
	return call[Stacks](ctx, c, request{method: http.MethodPost, path: jobPath(workspace, id) + "/stacks"})
}

// Stacks returns those that were last taken of a job, on request or at a hang.
func (c *Client) Stacks(ctx context.Context, workspace string, id int64) (Stacks, error) {
	return call[Stacks](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/stacks"})
}
