package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service/pools"
)

// @ID getGPUHours
// @Summary Report every workspace's GPU hours over time
// @Description For account admins.
// @Tags Pools
// @Param by query string false "The length of a period; day unless given" Enums(hour, day, month)
// @Param time_zone query string false "Such as Europe/Paris; UTC unless given"
// @Param from query string false "The first date, or a time"
// @Param to query string false "The last date, or a time"
// @Param user query string false "Only this user's hours"
// @Param pool query string false "Only this pool's hours"
// @Success 200 {object} client.GPUHours
// @Router /api/v1/gpu-hours [get]
func (a *api) getGPUHours(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.gpuHours(c))
}

// @ID getWorkspaceGPUHours
// @Summary Report a workspace's GPU hours over time
// @Tags Pools
// @Param workspace path string true "The workspace's name"
// @Param by query string false "The length of a period; day unless given" Enums(hour, day, month)
// @Param time_zone query string false "Such as Europe/Paris; UTC unless given"
// @Param from query string false "The first date, or a time"
// @Param to query string false "The last date, or a time"
// @Param user query string false "Only this user's hours"
// @Param pool query string false "Only this pool's hours"
// @Success 200 {object} client.GPUHours
// @Router /api/v1/workspaces/{workspace}/gpu-hours [get]
func (a *api) getWorkspaceGPUHours(c *gin.Context) error { return a.getGPUHours(c) }

// @ID exportGPUHours
// @Summary Export every workspace's GPU hours as CSV
// @Description For account admins.
// @Tags Pools
// @Produce text/csv
// @Param by query string false "The length of a period; day unless given" Enums(hour, day, month)
// @Param time_zone query string false "Such as Europe/Paris; UTC unless given"
// @Param from query string false "The first date, or a time"
// @Param to query string false "The last date, or a time"
// @Param user query string false "Only this user's hours"
// @Param pool query string false "Only this pool's hours"
// @Success 200 {string} string "A row for each period, workspace, user and pool"
// @Router /api/v1/gpu-hours/export [get]
func (a *api) exportGPUHours(c *gin.Context) error {
	report, err := a.gpuHours(c)
	if err == nil {
		pools.ServeCSV(c.Writer, report)
	}
	return err
}

// @ID exportWorkspaceGPUHours
// @Summary Export a workspace's GPU hours as CSV
// @Tags Pools
// @Produce text/csv
// @Param workspace path string true "The workspace's name"
// @Param by query string false "The length of a period; day unless given" Enums(hour, day, month)
// @Param time_zone query string false "Such as Europe/Paris; UTC unless given"
// @Param from query string false "The first date, or a time"
// @Param to query string false "The last date, or a time"
// @Param user query string false "Only this user's hours"
// @Param pool query string false "Only this pool's hours"
// @Success 200 {string} string "A row for each period, user and pool"
// @Router /api/v1/workspaces/{workspace}/gpu-hours/export [get]
func (a *api) exportWorkspaceGPUHours(c *gin.Context) error { return a.exportGPUHours(c) }

// gpuHours reports on the workspace in the path, or on all if there is none.
func (a *api) gpuHours(c *gin.Context) (client.GPUHours, error) {
	var filter client.GPUHoursFilter
	if err := bindQuery(c, &filter); err != nil {
		return client.GPUHours{}, err
	}
	if workspace, named := c.Params.Get("workspace"); named {
		return a.Pools.GPUHoursIn(c.Request.Context(), callerOf(c), workspace, filter)
	}
	return a.Pools.GPUHours(c.Request.Context(), callerOf(c), filter)
}
