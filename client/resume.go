package client

import (
	"context"
	"net/http"

	"github.com/trainyard/trainyard/jobspec"
)

// Resume queues a new job with an ended job's output folder. With no spec it
// runs the same again. The key is as for SubmitOnce.
func (c *Client) Resume(ctx context.Context, workspace string, id int64, spec *jobspec.Spec, key string) (Job, error) {
	resume := request{
		method: http.MethodPost, path: jobPath(workspace, id) + "/resume",
		header: http.Header{"Idempotency-Key": {key}}, repeatable: key != "",
	}
	if spec != nil {
		resume.body = spec
	}
	return call[Job](ctx, c, resume)
}

// ResumeSpec returns the spec to change for Resume.
func (c *Client) ResumeSpec(ctx context.Context, workspace string, id int64) (jobspec.Spec, error) {
	return call[jobspec.Spec](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/resume"})
}
