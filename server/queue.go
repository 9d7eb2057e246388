package server

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// @ID dryRunJob
// @Summary Say where a job would start, or why it would wait
// @Description The body is a spec, in JSON or YAML. It is checked as on submission, and nothing is stored.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param format query string false "By default, detected from the content" Enums(trainyard, vertex, lsf, slurm, dlc)
// @Param file_name query string false "Names a job whose file does not"
// @Param pool query string false "Beats the pool or queue in the file"
// @Param code query string false "The id of an upload"
// @Param command query string false "Replaces the command, or stands in for the entrypoint of an image"
// @Param ignore_image query bool false "Leave out the images that the file names"
// @Param body body jobspec.Spec true "The spec"
// @Success 200 {object} client.Forecast
// @Failure 422 {object} client.Problem "The spec is not valid, or its pool could never hold it"
// @Router /api/v1/workspaces/{workspace}/jobs/dry-run [post]
func (a *api) dryRunJob(c *gin.Context) error {
	file, err := a.readJobFile(c)
	if err != nil {
		return err
	}
	forecast, err := a.Jobs.DryRun(c.Request.Context(), callerOf(c), c.Param("workspace"), file.Spec)
	forecast.Notes = append(forecast.Notes, file.Warnings...)
	return reply(c, http.StatusOK)(forecast, file.located(err))
}

// @ID changeJob
// @Summary Change a queued job's priority, or any job's visibility
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param body body client.JobChange true "The fields to change"
// @Success 200 {object} client.Job
// @Failure 409 {object} client.Problem "The job is no longer queued"
// @Failure 422 {object} client.Problem "A value is not valid, or the priority is above what your roles allow"
// @Router /api/v1/workspaces/{workspace}/jobs/{id} [patch]
func (a *api) changeJob(c *gin.Context) error {
	var change client.JobChange
	if err := bindJSON(c, &change); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.Change(ctx, caller, ref, change))
	})
}

// @ID getArray
// @Summary Count an array's jobs by their state, or wait for all to end
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The array's id" format(int64)
// @Param wait query string false "Answer when every job has ended, or after this long, such as 30s; 55s at most"
// @Success 200 {object} client.Array
// @Router /api/v1/workspaces/{workspace}/arrays/{id} [get]
func (a *api) getArray(c *gin.Context) error {
	var query struct {
		Wait time.Duration `form:"wait"`
	}
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.Array(ctx, caller, ref, query.Wait))
	})
}

// @ID stopArray
// @Summary Stop every job of an array
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The array's id" format(int64)
// @Success 200 {object} client.Array
// @Router /api/v1/workspaces/{workspace}/arrays/{id}/stop [post]
func (a *api) stopArray(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.StopArray(ctx, caller, ref))
	})
}
