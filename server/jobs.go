package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// @ID submitJob
// @Summary Submit a job
// @Description The body is a spec, in JSON or YAML, or the text of a Vertex AI, LSF, Slurm or dlc file. A repeat with the same Idempotency-Key and spec returns the first job. With array, one job is queued for each index, and the first is returned.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param Idempotency-Key header string false "Any text of up to 255 bytes that is new for each job"
// @Param format query string false "By default, detected from the content" Enums(trainyard, vertex, lsf, slurm, dlc)
// @Param file_name query string false "Names a job whose file does not"
// @Param pool query string false "Beats the pool or queue in the file"
// @Param code query string false "The id of an upload"
// @Param command query string false "Replaces the command, or stands in for the entrypoint of an image"
// @Param ignore_image query bool false "Leave out the images that the file names"
// @Param body body jobspec.Spec true "The spec"
// @Success 201 {object} client.Job
// @Failure 422 {object} client.Problem "The spec is not valid, its pool could never hold it, or the key was used with another spec"
// @Router /api/v1/workspaces/{workspace}/jobs [post]
func (a *api) submitJob(c *gin.Context) error {
	file, err := a.readJobFile(c)
	if err != nil {
		return err
	}
	job, err := a.Jobs.Submit(c.Request.Context(), callerOf(c), c.Param("workspace"), file.Spec, c.GetHeader("Idempotency-Key"))
	if file.Format != reading.Trainyard || len(file.Warnings) > 0 {
		job.Read = &client.FileReading{Format: file.Format, Warnings: file.Warnings}
	}
	return replyCreatedJob(c, job, file.located(err))
}

func replyCreatedJob(c *gin.Context, job client.Job, err error) error {
	if err == nil {
		c.Header("Location", fmt.Sprintf("%s/workspaces/%s/jobs/%d", v1, job.Workspace, job.ID))
	}
	return reply(c, http.StatusCreated)(job, err)
}

// @ID listJobs
// @Summary List the jobs that you may read, newest first
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param state query []string false "Only jobs in one of these states" collectionFormat(multi) Enums(queued, starting, running, stopping, succeeded, failed, stopped)
// @Param name query string false "Part of the name, in any case"
// @Param tag query []string false "Only jobs with all of these tags" collectionFormat(multi)
// @Param owner query string false "The owner's name"
// @Param pool query string false "The pool's name"
// @Param array query int false "An array's id" format(int64)
// @Param limit query int false "Jobs per page" default(50) maximum(1000)
// @Param cursor query string false "The next_cursor of the page before"
// @Success 200 {object} client.JobList
// @Router /api/v1/workspaces/{workspace}/jobs [get]
func (a *api) listJobs(c *gin.Context) error {
	var filter client.JobFilter
	if err := bindQuery(c, &filter); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Jobs.List(c.Request.Context(), callerOf(c), c.Param("workspace"), filter))
}

// @ID getJob
// @Summary Get a job, or wait for its end
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param wait query string false "Answer when the job has ended, or after this long, such as 30s; 55s at most"
// @Success 200 {object} client.Job
// @Router /api/v1/workspaces/{workspace}/jobs/{id} [get]
func (a *api) getJob(c *gin.Context) error {
	var query struct {
		Wait time.Duration `form:"wait"`
	}
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.Await(ctx, caller, ref, query.Wait))
	})
}

// @ID stopJob
// @Summary Stop a job
// @Description Its processes get SIGTERM, and SIGKILL after its stop_grace. A job that has ended stays as it is.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 200 {object} client.Job
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/stop [post]
func (a *api) stopJob(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.Stop(ctx, caller, ref))
	})
}

// @ID forceEndJob
// @Summary End a job's attempt without its pool's word that it is gone
// @Description For account admins. Its devices are freed, and the job ends or runs again as it would have. A job without a live attempt stays as it is.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 200 {object} client.Job
// @Failure 409 {object} client.Problem "Nothing has asked the attempt to end"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/force-end [post]
func (a *api) forceEndJob(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.ForceEnd(ctx, caller, ref))
	})
}

// @ID cloneJob
// @Summary Submit a copy of a job, as your own
// @Description With no body it has the same spec and code. A body is a whole spec, in JSON or YAML; getCloneSpec gives one to start from.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param Idempotency-Key header string false "Any text of up to 255 bytes that is new for each job"
// @Param body body jobspec.Spec false "The copy's spec"
// @Success 201 {object} client.Job
// @Failure 422 {object} client.Problem "The spec is not valid, or the pool can no longer hold it"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/clone [post]
func (a *api) cloneJob(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		spec, err := a.specOfCopy(c, ref)
		if err != nil {
			return err
		}
		job, err := a.Jobs.Clone(ctx, caller, ref, spec, c.GetHeader("Idempotency-Key"))
		return replyCreatedJob(c, job, err)
	})
}

// @ID getCloneSpec
// @Summary Get the spec with which you would clone a job, to change it
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 200 {object} jobspec.Spec
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/clone [get]
func (a *api) getCloneSpec(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.CloneSpec(ctx, caller, ref))
	})
}

// @ID deleteJob
// @Summary Delete a job with its events, logs and outputs
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Success 204
// @Failure 409 {object} client.Problem "The job has not ended"
// @Router /api/v1/workspaces/{workspace}/jobs/{id} [delete]
func (a *api) deleteJob(c *gin.Context) error {
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return replyEmpty(c, a.Jobs.Delete(ctx, caller, ref))
	})
}

// @ID listEvents
// @Summary List what the platform did and saw about a job, oldest first
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param q query string false "A search as for logs, over each event's kind, instance and message"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param limit query int false "Events per page" default(500) maximum(1000)
// @Param cursor query string false "The next_cursor of the page before"
// @Success 200 {object} client.EventList
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/events [get]
func (a *api) listEvents(c *gin.Context) error {
	var filter client.EventFilter
	if err := bindQuery(c, &filter); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(a.Jobs.Events(ctx, caller, ref, filter))
	})
}

// withJob calls a handler with the caller and the job that the path names.
func withJob(c *gin.Context, handle func(context.Context, rbac.Caller, service.JobRef) error) error {
	ref, err := jobRef(c)
	if err != nil {
		return err
	}
	return handle(c.Request.Context(), callerOf(c), ref)
}
