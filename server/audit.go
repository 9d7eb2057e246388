package server

import (
	"io"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service/files"
)

// @ID listAudit
// @Summary List the whole account's audit log, newest first
// @Description For account admins.
// @Tags Audit
// @Param workspace query string false "A workspace's name"
// @Param actor query string false "A user's name"
// @Param action query string false "An action such as job.stop, or its part before the dot"
// @Param text query string false "Part of the target or the detail, in any case"
// @Param outcome query string false "Only changes, or only refusals" Enums(done, refused)
// @Param from query string false "From this time on, in RFC 3339 or as a date in UTC"
// @Param to query string false "Before this time"
// @Param limit query int false "Entries per page" default(100) maximum(1000)
// @Param cursor query string false "The next_cursor of the page before"
// @Success 200 {object} client.AuditPage
// @Failure 403 {object} client.Problem "The caller lacks the right"
// @Router /api/v1/audit [get]
func (a *api) listAudit(c *gin.Context) error {
	var filter client.AuditFilter
	if err := bindQuery(c, &filter); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Access.Audit(c.Request.Context(), callerOf(c), c.Param("workspace"), filter))
}

// @ID listWorkspaceAudit
// @Summary List a workspace's audit log, newest first
// @Description Takes the right audit.read.
// @Tags Audit
// @Param workspace path string true "The workspace's name"
// @Param actor query string false "A user's name"
// @Param action query string false "An action such as job.stop, or its part before the dot"
// @Param text query string false "Part of the target or the detail, in any case"
// @Param outcome query string false "Only changes, or only refusals" Enums(done, refused)
// @Param from query string false "From this time on, in RFC 3339 or as a date in UTC"
// @Param to query string false "Before this time"
// @Param limit query int false "Entries per page" default(100) maximum(1000)
// @Param cursor query string false "The next_cursor of the page before"
// @Success 200 {object} client.AuditPage
// @Failure 403 {object} client.Problem "The caller lacks the right"
// @Router /api/v1/workspaces/{workspace}/audit [get]
func (a *api) listWorkspaceAudit(c *gin.Context) error { return a.listAudit(c) }

// @ID exportAudit
// @Summary Export the whole account's audit log
// @Description For account admins.
// @Tags Audit
// @Param workspace query string false "A workspace's name"
// @Param actor query string false "A user's name"
// @Param action query string false "An action such as job.stop, or its part before the dot"
// @Param text query string false "Part of the target or the detail, in any case"
// @Param outcome query string false "Only changes, or only refusals" Enums(done, refused)
// @Param from query string false "From this time on, in RFC 3339 or as a date in UTC"
// @Param to query string false "Before this time"
// @Param format query string false "The file's format" Enums(csv, json) default(csv)
// @Produce text/csv,json
// @Success 200 {array} client.AuditEntry
// @Failure 403 {object} client.Problem "The caller lacks the right"
// @Router /api/v1/audit/export [get]
func (a *api) exportAudit(c *gin.Context) error {
	var query struct {
		client.AuditFilter
		Format string `form:"format"`
	}
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return a.Access.ExportAudit(c.Request.Context(), callerOf(c), c.Param("workspace"), query.AuditFilter, query.Format,
		func(name, mediaType string) io.Writer {
			files.SetAttachment(c.Writer.Header(), name)
			c.Header("Content-Type", mediaType)
			return c.Writer
		})
}

// @ID exportWorkspaceAudit
// @Summary Export a workspace's audit log
// @Description Takes the right audit.read.
// @Tags Audit
// @Param workspace path string true "The workspace's name"
// @Param actor query string false "A user's name"
// @Param action query string false "An action such as job.stop, or its part before the dot"
// @Param text query string false "Part of the target or the detail, in any case"
// @Param outcome query string false "Only changes, or only refusals" Enums(done, refused)
// @Param from query string false "From this time on, in RFC 3339 or as a date in UTC"
// @Param to query string false "Before this time"
// @Param format query string false "The file's format" Enums(csv, json) default(csv)
// @Produce text/csv,json
// @Success 200 {array} client.AuditEntry
// @Failure 403 {object} client.Problem "The caller lacks the right"
// @Router /api/v1/workspaces/{workspace}/audit/export [get]
func (a *api) exportWorkspaceAudit(c *gin.Context) error { return a.exportAudit(c) }
