package server

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// @ID listAttempts
// @Summary List a job's attempts, each with its verdict
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 200 {object} client.AttemptList
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/attempts [get]
func (a *api) listAttempts(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.Attempts(ctx, caller, ref))
	})
}

// @ID getStacks
// @Summary Get the stacks that were last taken of a job
// @Description They are taken on request, and when a job hangs or seems to. If none were, the answer is 404 with the code no_stacks.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 200 {object} client.Stacks
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/stacks [get]
func (a *api) getStacks(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.Stacks(ctx, caller, ref))
	})
}

// @ID takeStacks
// @Summary Take the stacks of a running job
// @Description For those who may stop it. The job goes on.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 200 {object} client.Stacks
// @Failure 409 {object} client.Problem "The job is not running"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/stacks [post]
func (a *api) takeStacks(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.TakeStacks(ctx, caller, ref))
	})
}
