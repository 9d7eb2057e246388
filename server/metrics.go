package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// @ID getJobMetrics
// @Summary Get a job's training values, and its instances' use of resources
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param kind query string false "Only this kind" Enums(training, resources)
// @Param name query []string false "Only series of these names" collectionFormat(multi)
// @Param instance query []string false "Only the resources of these instances" collectionFormat(multi)
// @Param points query int false "Merge each series into at most this many points"
// @Success 200 {object} client.Metrics
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/metrics [get]
func (a *api) getJobMetrics(c *gin.Context) error {
	var query client.MetricQuery
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Metrics.Read(ctx, caller, ref, query))
	})
}

// @ID getServerMetrics
// @Summary Scrape the server, queues and pools for Prometheus
// @Description For account admins. A read-only token will do.
// @Tags Server
// @Produce plain
// @Success 200 {string} string "Prometheus's text format"
// @Router /metrics [get]
func (a *api) getServerMetrics(c *gin.Context) error {
	gatherer, err := a.Monitor.Gather(c.Request.Context(), callerOf(c))
	if err != nil {
		return err
	}
	promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}).ServeHTTP(c.Writer, c.Request)
	return nil
}

func (a *api) countRequest(c *gin.Context) {
	start := time.Now()
	defer func() { a.Monitor.Answered(routeLabel(c), c.Writer.Status(), time.Since(start)) }()
	c.Next()
}

// routeLabel takes nothing from the request that the route table does not have.
func routeLabel(c *gin.Context) string {
	switch path := c.Request.URL.Path; {
	case c.FullPath() != "":
		return c.Request.Method + " " + c.FullPath()
	case strings.HasPrefix(path, "/runner/"):
		return "runner"
	case strings.HasPrefix(path, "/api/"):
		return "unknown"
	}
	return "console"
}
