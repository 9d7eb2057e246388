package server

import (
	"bytes"
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// @ID resumeJob
// @Summary Submit a job of your own that takes over an ended job's output folder
// @Description With no body it has the same spec and code. A body is a whole spec, in JSON or YAML; getResumeSpec gives one to start from.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param Idempotency-Key header string false "Any text of up to 255 bytes that is new for each job"
// @Param body body jobspec.Spec false "The new job's spec"
// @Success 201 {object} client.Job
// @Failure 409 {object} client.Problem "The job, or another with its output folder, has not ended"
// @Failure 422 {object} client.Problem "The spec is not valid, names another pool, or the key was used for another request"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/resume [post]
func (a *api) resumeJob(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		spec, err := a.specOfCopy(c, ref)
		if err != nil {
			return err
		}
		job, err := a.Jobs.Resume(ctx, caller, ref, spec, c.GetHeader("Idempotency-Key"))
		return replyCreatedJob(c, job, err)
	})
}

// specOfCopy returns nil for no body, or for the {} that some clients send in its place.
func (a *api) specOfCopy(c *gin.Context, ref service.JobRef) (*jobspec.Spec, error) {
	body, err := readBody(c)
	if text := string(bytes.TrimSpace(body)); err != nil || text == "" || text == "{}" {
		return nil, err
	}
	spec, err := a.Jobs.ReadSpec(c.Request.Context(), callerOf(c), ref.Workspace, body)
	return &spec, err
}

// @ID getResumeSpec
// @Summary Get the spec with which you would resume a job, to change it
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 200 {object} jobspec.Spec
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/resume [get]
func (a *api) getResumeSpec(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.ResumeSpec(ctx, caller, ref))
	})
}

// @ID saveOutput
// @Summary Copy an ended job's output to storage, as a dataset or a new version of one
// @Description The answer comes when the copy is whole. The copy goes on if the caller leaves.
// @Tags Assets
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param body body client.OutputDataset true "The dataset"
// @Success 201 {object} client.SavedOutput
// @Failure 409 {object} client.Problem "The folder is in use or empty, the name is taken, or the server cannot write to the storage"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/outputs/dataset [post]
func (a *api) saveOutput(c *gin.Context) error {
	var wanted client.OutputDataset
	if err := bindJSON(c, &wanted); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusCreated)(a.Assets.SaveOutput(ctx, caller, a.Files, ref, wanted))
	})
}

// @ID clearSuspicion
// @Summary Take the flag off a node that has failed several users' jobs
// @Description For account admins. It forgets the node's faults so far.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param node path string true "The node's name"
// @Success 200 {object} client.Pool
// @Router /api/v1/pools/{pool}/nodes/{node}/suspicion [delete]
func (a *api) clearSuspicion(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.ClearSuspicion(c.Request.Context(), callerOf(c), c.Param("pool"), c.Param("node")))
}
