package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

const (
	// waitStep is one long poll, short enough for proxies that cut idle requests.
	waitStep = 30 * time.Second
	// watchStep is how late Watch may see a change other than the job's end.
	watchStep = time.Second
)

// Submit queues a job. It sends a new idempotency key, so that its own retries
// cannot queue the job twice.
func (c *Client) Submit(ctx context.Context, workspace string, spec jobspec.Spec) (Job, error) {
	return c.SubmitOnce(ctx, workspace, spec, rand.Text())
}

// SubmitOnce queues a job, unless the user has submitted one under the same
// key in this workspace; then it returns that job.
func (c *Client) SubmitOnce(ctx context.Context, workspace string, spec jobspec.Spec, key string) (Job, error) {
	return call[Job](ctx, c, request{
		method: http.MethodPost, path: workspacePath(workspace) + "/jobs", body: spec,
		header: http.Header{"Idempotency-Key": {key}}, repeatable: key != "",
	})
}

// Jobs returns one page of a workspace's jobs, newest first.
func (c *Client) Jobs(ctx context.Context, workspace string, filter JobFilter) (JobList, error) {
	query := queryOf("name", filter.Name, "owner", filter.Owner, "pool", filter.Pool,
		"array", positive(int(filter.Array)), "limit", positive(filter.Limit), "cursor", filter.Cursor)
	query["tag"] = filter.Tags
	for _, state := range filter.States {
		query.Add("state", string(state))
	}
	return call[JobList](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/jobs", query: query})
}

// Job returns a job as it is now.
func (c *Client) Job(ctx context.Context, workspace string, id int64) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id)})
}

// Wait returns a job once it is in a final state. It outlasts a server that
// restarts or cannot be reached: only the context or a refusal ends it sooner.
func (c *Client) Wait(ctx context.Context, workspace string, id int64) (Job, error) {
	return c.pollJob(ctx, workspace, id, waitStep, func(Job, error) {})
}

// Watch is Wait that calls seen about once a second, with the job or with the
// reason why the server cannot be reached at the moment.
func (c *Client) Watch(ctx context.Context, workspace string, id int64, seen func(Job, error)) (Job, error) {
	return c.pollJob(ctx, workspace, id, watchStep, seen)
}

func (c *Client) pollJob(ctx context.Context, workspace string, id int64, step time.Duration, seen func(Job, error)) (Job, error) {
	await := request{method: http.MethodGet, path: jobPath(workspace, id)}
	return poll(ctx, c, await, step, seen, func(job Job) bool { return job.State.Final() })
}

// poll repeats a request that takes wait, until what it returns has ended.
func poll[T any](ctx context.Context, c *Client, await request, step time.Duration, seen func(T, error), ended func(T) bool) (none T, err error) {
	await.query = queryOf("wait", step.String())
	for early := 0; ; {
		asked := time.Now()
		result, err := call[T](ctx, c, await)
		if err != nil && !IsTemporary(err) {
			return none, err
		}
		seen(result, err)
		if err == nil && ended(result) {
			return result, nil
		}
		// A server that is shutting down answers at once, and must not be flooded.
		if time.Since(asked) >= step {
			early = 0
			continue
		}
		if err := pause(ctx, early); err != nil {
			return none, err
		}
		early++
	}
}

// Stop asks for a job to be stopped. Wait tells when it has.
func (c *Client) Stop(ctx context.Context, workspace string, id int64) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(workspace, id) + "/stop", repeatable: true})
}

// ForceEnd ends a job's attempt without its pool's word that it is gone.
func (c *Client) ForceEnd(ctx context.Context, workspace string, id int64) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(workspace, id) + "/force-end"})
}

// Clone queues a new job with another's spec and code.
func (c *Client) Clone(ctx context.Context, workspace string, id int64) (Job, error) {
	return c.CloneWith(ctx, workspace, id, nil, "")
}

// DeleteJob deletes a job that has ended, with its logs and outputs.
func (c *Client) DeleteJob(ctx context.Context, workspace string, id int64) error {
	return c.do(ctx, request{method: http.MethodDelete, path: jobPath(workspace, id)})
}

// Events returns one page of a job's events, oldest first.
func (c *Client) Events(ctx context.Context, workspace string, id int64, filter EventFilter) (EventList, error) {
	query := queryOf("q", filter.Query, "mode", filter.Mode, "limit", positive(filter.Limit), "cursor", filter.Cursor)
	return call[EventList](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/events", query: query})
}
