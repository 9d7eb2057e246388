package client

import (
	"context"
	"net/http"
	"strconv"
)

func maintenancePath(pool string, id int64) string {
	return poolPath(pool) + "/maintenance/" + strconv.FormatInt(id, 10)
}

// MaintenanceOf lists a pool's maintenance.
func (c *Client) MaintenanceOf(ctx context.Context, pool string) (MaintenanceList, error) {
	return call[MaintenanceList](ctx, c, request{method: http.MethodGet, path: poolPath(pool) + "/maintenance"})
}

// Maintenance returns one maintenance, with what still runs.
func (c *Client) Maintenance(ctx context.Context, pool string, id int64) (MaintenanceStatus, error) {
	return call[MaintenanceStatus](ctx, c, request{method: http.MethodGet, path: maintenancePath(pool, id)})
}

// PlanMaintenance cordons or drains nodes, now or later.
func (c *Client) PlanMaintenance(ctx context.Context, pool string, wanted NewMaintenance) (MaintenanceStatus, error) {
	return call[MaintenanceStatus](ctx, c, request{method: http.MethodPost, path: poolPath(pool) + "/maintenance", body: wanted})
}

// ChangeMaintenance changes the fields that are set.
func (c *Client) ChangeMaintenance(ctx context.Context, pool string, id int64, change MaintenanceChange) (MaintenanceStatus, error) {
	return call[MaintenanceStatus](ctx, c, request{method: http.MethodPatch, path: maintenancePath(pool, id), body: change})
}

// EndMaintenance has the nodes checked and, if they pass, resumed. It calls planned maintenance off.
func (c *Client) EndMaintenance(ctx context.Context, pool string, id int64, how Reopening) (MaintenanceStatus, error) {
	return call[MaintenanceStatus](ctx, c, request{method: http.MethodPost, path: maintenancePath(pool, id) + "/resume", body: how})
}
