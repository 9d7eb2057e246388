package server

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/joblogs"
)

// @ID listLogLines
// @Summary List or search a job's lines
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Param order query string false "Oldest first, or newest first" Enums(asc, desc) default(asc)
// @Param limit query int false "Lines per page" default(100) maximum(1000)
// @Param cursor query string false "A page's next_cursor or prev_cursor, with the same filters"
// @Success 200 {object} client.LogPage
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/logs [get]
func (a *api) listLogLines(c *gin.Context) error { return askJob(c, a.Logs.Lines) }

// @ID countLogLines
// @Summary Count a job's lines
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Success 200 {object} client.LogCount
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/logs/count [get]
func (a *api) countLogLines(c *gin.Context) error { return askJob(c, a.Logs.Count) }

// @ID getLogHistogram
// @Summary Count a job's lines over time
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Param buckets query int false "The most buckets that are wanted" default(60) minimum(2) maximum(1000)
// @Success 200 {object} client.LogHistogram
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/logs/histogram [get]
func (a *api) getLogHistogram(c *gin.Context) error { return askJob(c, a.Logs.Histogram) }

// @ID getLogContext
// @Summary Get a line and those around it
// @Description The filters select the neighbours, and are those of the cursors.
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param at_instance query string true "The line's instance"
// @Param at_attempt query int false "The line's attempt, if it is not the latest"
// @Param at_line query int true "The line's number" format(int64)
// @Param lines query int false "Lines on each side" default(20) maximum(500)
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Success 200 {object} client.LogPage
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/logs/context [get]
func (a *api) getLogContext(c *gin.Context) error { return askJob(c, a.Logs.Around) }

// @ID downloadLogs
// @Summary Download a job's lines as text
// @Description With one instance, each line is just as it was printed. Otherwise it starts with its time and instance.
// @Tags Logs
// @Produce plain
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Success 200 {string} string
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/logs/download [get]
func (a *api) downloadLogs(c *gin.Context) error {
	var filter client.LogFilter
	if err := bindQuery(c, &filter); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		download, err := a.Logs.Download(ctx, caller, ref, filter)
		if err == nil {
			download.Serve(c.Writer, c.Request)
		}
		return err
	})
}

// @ID followLogs
// @Summary Follow a job's lines, as server-sent events
// @Description Each message is an update, and its id is the cursor to resume from. The last has end set. A refusal on the way is an event named problem.
// @Tags Logs
// @Produce text/event-stream
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Param tail query int false "Start this many lines before the end, not at the first line"
// @Param cursor query string false "An update's cursor or a page's follow_cursor"
// @Param Last-Event-ID header string false "Takes the place of cursor"
// @Success 200 {object} client.LogUpdate
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/logs/follow [get]
func (a *api) followLogs(c *gin.Context) (err error) {
	stream := joblogs.Stream{Authenticate: func(context.Context) (rbac.Caller, error) { return a.authenticate(c) }}
	if err := bindQuery(c, &stream.Follow); err != nil {
		return err
	}
	if stream.Job, err = jobRef(c); err != nil {
		return err
	}
	return a.Logs.ServeStream(c.Writer, c.Request, stream)
}

// @ID searchLogs
// @Summary Search the lines of every job that you may read
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Param order query string false "Oldest first, or newest first" Enums(asc, desc) default(asc)
// @Param limit query int false "Lines per page" default(100) maximum(1000)
// @Param cursor query string false "A page's next_cursor or prev_cursor, with the same filters"
// @Success 200 {object} client.LogPage
// @Router /api/v1/workspaces/{workspace}/logs [get]
func (a *api) searchLogs(c *gin.Context) error { return askWorkspace(c, a.Logs.Search) }

// @ID countWorkspaceLogLines
// @Summary Count lines in every job that you may read
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Param q query string false "What to search for"
// @Param mode query string false "How q is read" Enums(words, text, regex) default(words)
// @Param instance query []string false "Only these instances" collectionFormat(multi)
// @Param attempt query int false "Only this attempt"
// @Param stream query string false "Only this stream" Enums(stdout, stderr)
// @Param from query string false "Only lines from this time on" format(date-time)
// @Param to query string false "Only lines before this time" format(date-time)
// @Success 200 {object} client.LogCount
// @Router /api/v1/workspaces/{workspace}/logs/count [get]
func (a *api) countWorkspaceLogLines(c *gin.Context) error { return askWorkspace(c, a.Logs.CountAll) }

// @ID getLogSettings
// @Summary Get how much output a workspace keeps
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.LogSettings
// @Router /api/v1/workspaces/{workspace}/log-settings [get]
func (a *api) getLogSettings(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Logs.Settings(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID changeLogSettings
// @Summary Change how much output a workspace keeps
// @Description The new limits also apply at once to jobs that have ended.
// @Tags Logs
// @Param workspace path string true "The workspace's name"
// @Param body body client.LogSettingsChange true "What to change"
// @Success 200 {object} client.LogSettings
// @Router /api/v1/workspaces/{workspace}/log-settings [patch]
func (a *api) changeLogSettings(c *gin.Context) error {
	var change client.LogSettingsChange
	if err := bindJSON(c, &change); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Logs.ChangeSettings(c.Request.Context(), callerOf(c), c.Param("workspace"), change))
}

// askJob answers a query about the job that the path names.
func askJob[Q, A any](c *gin.Context, ask func(context.Context, rbac.Caller, service.JobRef, Q) (A, error)) error {
	var query Q
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return withJob(c, func(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
		return reply(c, http.StatusOK)(ask(ctx, caller, ref, query))
	})
}

// askWorkspace answers a query about the workspace that the path names.
func askWorkspace[Q, A any](c *gin.Context, ask func(context.Context, rbac.Caller, string, Q) (A, error)) error {
	var query Q
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(ask(c.Request.Context(), callerOf(c), c.Param("workspace"), query))
}
