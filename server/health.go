package server

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

// readyTimeout answers a probe before the prober gives up.
const readyTimeout = 2 * time.Second

// @ID getHealth
// @Summary Check that the process is alive
// @Tags Server
// @Produce plain
// @Success 200 {string} string "ok"
// @x-public true
// @Router /healthz [get]
func (a *api) getHealth(c *gin.Context) error {
	c.String(http.StatusOK, "ok\n")
	return nil
}

// @ID getReadiness
// @Summary Check that the server can reach its database
// @Tags Server
// @Produce plain
// @Success 200 {string} string "ok"
// @Failure 503 {object} client.Problem "The database does not answer"
// @x-public true
// @Router /readyz [get]
func (a *api) getReadiness(c *gin.Context) error {
	ctx, cancel := context.WithTimeout(c.Request.Context(), readyTimeout)
	defer cancel()
	if err := a.Ready(ctx); err != nil {
		_ = c.Error(err) // for the access log
		return service.Refuse(http.StatusServiceUnavailable, "not_ready", "the server cannot reach its database; check that it runs, and see the server's log")
	}
	return a.getHealth(c)
}

// @ID getInfo
// @Summary Describe the server
// @Tags Server
// @Success 200 {object} client.ServerInfo
// @x-public true
// @Router /api/v1/info [get]
func (a *api) getInfo(c *gin.Context) error {
	c.JSON(http.StatusOK, client.ServerInfo{SSO: a.Access.HasSSO(), Version: a.Version, Machine: client.MachineMark()})
	return nil
}
