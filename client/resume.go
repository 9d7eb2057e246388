package client

import (
	"context"
	"net/http"

	"github.com/trainyard/trainyard/jobspec"
)

// Resume queues a new job with an ended job's output folder. With no spec it
// runs the same again. The key is as for SubmitOnce.
func (c *Client) Resume(ctx context.Context, workspace string, id int64, spec *jobspec.Spec, key string) (Job, error) {
	return c.submitCopy(ctx, jobPath(workspace, id)+"/resume", spec, key)
}

// ResumeSpec returns the spec to change for Resume.
func (c *Client) ResumeSpec(ctx context.Context, workspace string, id int64) (jobspec.Spec, error) {
	return call[jobspec.Spec](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/resume"})
}

// CloneWith is Clone with a changed spec, unless that is nil. The key is as for SubmitOnce.
func (c *Client) CloneWith(ctx context.Context, workspace string, id int64, spec *jobspec.Spec, key string) (Job, error) {
	return c.submitCopy(ctx, jobPath(workspace, id)+"/clone", spec, key)
}

// CloneSpec returns the spec to change for CloneWith.
func (c *Client) CloneSpec(ctx context.Context, workspace string, id int64) (jobspec.Spec, error) {
	return call[jobspec.Spec](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/clone"})
}

func (c *Client) submitCopy(ctx context.Context, path string, spec *jobspec.Spec, key string) (Job, error) {
	submit := request{method: http.MethodPost, path: path, header: http.Header{"Idempotency-Key": {key}}, repeatable: key != ""}
	if spec != nil {
		submit.body = spec
	}
	return call[Job](ctx, c, submit)
}
