package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listWorkspaces
// @Summary List the workspaces that you may see
// @Tags Workspaces
// @Success 200 {object} client.WorkspaceList
// @Router /api/v1/workspaces [get]
func (a *api) listWorkspaces(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.Workspaces(c.Request.Context(), callerOf(c)))
}

// @ID createWorkspace
// @Summary Create a workspace
// @Description For account admins. The caller becomes its owner, and it may use the pool local.
// @Tags Workspaces
// @Param body body client.NewWorkspace true "The workspace"
// @Success 201 {object} client.Workspace
// @Failure 409 {object} client.Problem "The name is taken"
// @Router /api/v1/workspaces [post]
func (a *api) createWorkspace(c *gin.Context) error {
	var request client.NewWorkspace
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Access.CreateWorkspace(c.Request.Context(), callerOf(c), request))
}

// @ID getWorkspace
// @Summary Get a workspace and your rights in it
// @Tags Workspaces
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.Workspace
// @Router /api/v1/workspaces/{workspace} [get]
func (a *api) getWorkspace(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.Workspace(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID deleteWorkspace
// @Summary Delete a workspace
// @Description For account admins.
// @Tags Workspaces
// @Param workspace path string true "The workspace's name"
// @Success 204
// @Failure 409 {object} client.Problem "The workspace still has jobs"
// @Router /api/v1/workspaces/{workspace} [delete]
func (a *api) deleteWorkspace(c *gin.Context) error {
	return replyEmpty(c, a.Access.DeleteWorkspace(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID listMembers
// @Summary List members
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.MemberList
// @Router /api/v1/workspaces/{workspace}/members [get]
func (a *api) listMembers(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.Members(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID setMember
// @Summary Add a member, or replace a member's roles
// @Description The roles are admin, operator, developer, labeler, visitor and the workspace's custom ones. You cannot give a right that you lack.
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Param username path string true "The user's name"
// @Param body body client.MemberRoles true "The roles"
// @Success 200 {object} client.Member
// @Failure 409 {object} client.Problem "The owner would lose the role admin"
// @Router /api/v1/workspaces/{workspace}/members/{username} [put]
func (a *api) setMember(c *gin.Context) error {
	var request client.MemberRoles
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Access.SetMember(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("username"), request.Roles))
}

// @ID removeMember
// @Summary Remove a member
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Param username path string true "The user's name"
// @Success 204
// @Failure 409 {object} client.Problem "The member is the owner"
// @Router /api/v1/workspaces/{workspace}/members/{username} [delete]
func (a *api) removeMember(c *gin.Context) error {
	return replyEmpty(c, a.Access.RemoveMember(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("username")))
}
