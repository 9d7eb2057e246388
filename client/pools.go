package client

import (
	"context"
	"net/http"
	"net/url"
)

// Pools lists every pool of the account, for account admins.
func (c *Client) Pools(ctx context.Context) (PoolList, error) {
	return call[PoolList](ctx, c, request{method: http.MethodGet, path: apiPath + "/pools"})
}

// WorkspacePools lists the pools that a workspace may use.
func (c *Client) WorkspacePools(ctx context.Context, workspace string) (PoolList, error) {
	return call[PoolList](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/pools"})
}

// ChangePool changes the fields that are set.
func (c *Client) ChangePool(ctx context.Context, name string, change PoolChange) (Pool, error) {
	return call[Pool](ctx, c, request{method: http.MethodPatch, path: poolPath(name), body: change})
}

// LabelNodes sets and removes admins' labels on some of a pool's nodes.
func (c *Client) LabelNodes(ctx context.Context, pool string, change LabelChange) (Pool, error) {
	return call[Pool](ctx, c, request{method: http.MethodPatch, path: poolPath(pool) + "/labels", body: change})
}

func poolPath(name string) string { return apiPath + "/pools/" + url.PathEscape(name) }
