package client

import (
	"context"
	"net/http"
	"net/url"
)

func quotaPath(workspace, pool string) string {
	return workspacePath(workspace) + "/quotas/" + url.PathEscape(pool)
}

// Quotas lists a workspace's quotas, with its present use.
func (c *Client) Quotas(ctx context.Context, workspace string) (QuotaList, error) {
	return call[QuotaList](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/quotas"})
}

// PoolQuotas lists every workspace's quota on a pool, for account admins.
func (c *Client) PoolQuotas(ctx context.Context, pool string) (QuotaList, error) {
	return call[QuotaList](ctx, c, request{method: http.MethodGet, path: poolPath(pool) + "/quotas"})
}

// SetQuota opens a pool to a workspace, or replaces all its limits there.
func (c *Client) SetQuota(ctx context.Context, workspace, pool string, limits QuotaLimits) (Quota, error) {
	return call[Quota](ctx, c, request{method: http.MethodPut, path: quotaPath(workspace, pool), body: limits})
}

// DeleteQuota closes a pool to a workspace. Jobs that run there go on.
func (c *Client) DeleteQuota(ctx context.Context, workspace, pool string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: quotaPath(workspace, pool)})
}
