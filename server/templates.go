package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listTemplates
// @Summary List the job templates that you may read
// @Tags Templates
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.TemplateList
// @Router /api/v1/workspaces/{workspace}/templates [get]
func (a *api) listTemplates(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Jobs.Templates(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID saveTemplate
// @Summary Save a job template, in place of any of yours by that name
// @Tags Templates
// @Param workspace path string true "The workspace's name"
// @Param body body client.NewTemplate true "The template"
// @Success 200 {object} client.Template
// @Failure 422 {object} client.Problem "The name or the spec is not valid"
// @Router /api/v1/workspaces/{workspace}/templates [post]
func (a *api) saveTemplate(c *gin.Context) error {
	var request client.NewTemplate
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Jobs.SaveTemplate(c.Request.Context(), callerOf(c), c.Param("workspace"), request))
}

// @ID getTemplate
// @Summary Get a job template, with its spec
// @Tags Templates
// @Param workspace path string true "The workspace's name"
// @Param template path int true "The template's id" format(int64)
// @Success 200 {object} client.Template
// @Router /api/v1/workspaces/{workspace}/templates/{template} [get]
func (a *api) getTemplate(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Jobs.Template(c.Request.Context(), callerOf(c), c.Param("workspace"), pathID(c, "template")))
}

// @ID deleteTemplate
// @Summary Delete a job template
// @Tags Templates
// @Param workspace path string true "The workspace's name"
// @Param template path int true "The template's id" format(int64)
// @Success 204
// @Router /api/v1/workspaces/{workspace}/templates/{template} [delete]
func (a *api) deleteTemplate(c *gin.Context) error {
	return replyEmpty(c, a.Jobs.DeleteTemplate(c.Request.Context(), callerOf(c), c.Param("workspace"), pathID(c, "template")))
}
