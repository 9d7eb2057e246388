package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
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

// ClearSuspicion takes the flag off a node, for account admins.
func (c *Client) ClearSuspicion(ctx context.Context, pool, node string) (Pool, error) {
	return call[Pool](ctx, c, request{method: http.MethodDelete, path: poolPath(pool) + "/nodes/" + url.PathEscape(node) + "/suspicion"})
}

func poolPath(name string) string { return apiPath + "/pools/" + url.PathEscape(name) }

// Pool returns a pool that one of the user's workspaces may use.
func (c *Client) Pool(ctx context.Context, name string) (Pool, error) {
	return call[Pool](ctx, c, request{method: http.MethodGet, path: poolPath(name)})
}

// PoolMap says who holds what on a page of a pool's nodes.
func (c *Client) PoolMap(ctx context.Context, pool string, filter MapFilter) (PoolMap, error) {
	query := queryOf("q", filter.Query, "state", string(filter.State), "offset", positive(filter.Offset), "limit", positive(filter.Limit))
	return call[PoolMap](ctx, c, request{method: http.MethodGet, path: poolPath(pool) + "/map", query: query})
}

// PoolQueue returns a page of a pool's waiting jobs, in order.
func (c *Client) PoolQueue(ctx context.Context, pool string, page PoolPage) (PoolQueue, error) {
	query := queryOf("offset", positive(page.Offset), "limit", positive(page.Limit))
	return call[PoolQueue](ctx, c, request{method: http.MethodGet, path: poolPath(pool) + "/queue", query: query})
}

// GPUHours reports on a workspace. With no name it reports on all, for account admins.
func (c *Client) GPUHours(ctx context.Context, workspace string, filter GPUHoursFilter) (GPUHours, error) {
	path := apiPath
	if workspace != "" {
		path = workspacePath(workspace)
	}
	query := queryOf("by", filter.By, "time_zone", filter.TimeZone, "from", filter.From, "to", filter.To, "user", filter.User, "pool", filter.Pool)
	return call[GPUHours](ctx, c, request{method: http.MethodGet, path: path + "/gpu-hours", query: query})
}

// Engines lists the sorts of pool that can be added, with their settings.
func (c *Client) Engines(ctx context.Context) (EngineList, error) {
	return call[EngineList](ctx, c, request{method: http.MethodGet, path: apiPath + "/engines"})
}

// AddPool adds a pool, for account admins. A workspace can use it once it has a quota there.
func (c *Client) AddPool(ctx context.Context, pool NewPool) (Pool, error) {
	return call[Pool](ctx, c, request{method: http.MethodPost, path: apiPath + "/pools", body: pool})
}

// RemovePool removes a pool without unfinished jobs. With force it gives those up.
func (c *Client) RemovePool(ctx context.Context, name string, force bool) error {
	return c.do(ctx, request{method: http.MethodDelete, path: poolPath(name), query: url.Values{"force": {strconv.FormatBool(force)}}})
}

// TestPool tests a pool's connection, with any changes to its settings.
func (c *Client) TestPool(ctx context.Context, name string, trial PoolTrial) (PoolTest, error) {
	return call[PoolTest](ctx, c, request{method: http.MethodPost, path: poolPath(name) + "/test", body: trial})
}

// TestEngine tests the settings of a pool that is yet to be added.
func (c *Client) TestEngine(ctx context.Context, engine string, trial PoolTrial) (PoolTest, error) {
	return call[PoolTest](ctx, c, request{method: http.MethodPost, path: apiPath + "/engines/" + url.PathEscape(engine) + "/test", body: trial})
}
