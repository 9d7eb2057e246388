package client

import (
	"context"
	"net/http"
	"strconv"
)

// Readiness returns a pool's settings for checks, and its latest checks.
func (c *Client) Readiness(ctx context.Context, pool string) (Readiness, error) {
	return call[Readiness](ctx, c, request{method: http.MethodGet, path: poolPath(pool) + "/checks"})
}

// SetCheckSettings replaces a pool's settings for checks.
func (c *Client) SetCheckSettings(ctx context.Context, pool string, settings CheckSettings) (CheckSettings, error) {
	return call[CheckSettings](ctx, c, request{method: http.MethodPut, path: poolPath(pool) + "/check-settings", body: settings})
}

// CheckPool starts a readiness check.
func (c *Client) CheckPool(ctx context.Context, pool string, wanted NewCheck) (Check, error) {
	return call[Check](ctx, c, request{method: http.MethodPost, path: poolPath(pool) + "/checks", body: wanted})
}

// PoolCheck returns one readiness check.
func (c *Client) PoolCheck(ctx context.Context, pool string, id int64) (Check, error) {
	return call[Check](ctx, c, request{method: http.MethodGet, path: poolPath(pool) + "/checks/" + strconv.FormatInt(id, 10)})
}
