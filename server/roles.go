package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listRoles
// @Summary List the built-in and custom roles
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.RoleList
// @Router /api/v1/workspaces/{workspace}/roles [get]
func (a *api) listRoles(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.Roles(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID createRole
// @Summary Create a custom role
// @Description It may have no right, and no priority, that you lack.
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Param body body client.NewRole true "The role"
// @Success 201 {object} client.Role
// @Failure 409 {object} client.Problem "The name is taken, or the workspace has too many roles"
// @Router /api/v1/workspaces/{workspace}/roles [post]
func (a *api) createRole(c *gin.Context) error {
	var request client.NewRole
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Access.CreateRole(c.Request.Context(), callerOf(c), c.Param("workspace"), request))
}

// @ID changeRole
// @Summary Change a custom role, or a built-in role's highest priority
// @Description Before and after, the role may have no right, and no priority, that you lack.
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Param role path string true "The role's name"
// @Param body body client.RoleChange true "What changes"
// @Success 200 {object} client.Role
// @Router /api/v1/workspaces/{workspace}/roles/{role} [patch]
func (a *api) changeRole(c *gin.Context) error {
	var change client.RoleChange
	if err := bindJSON(c, &change); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Access.ChangeRole(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("role"), change))
}

// @ID deleteRole
// @Summary Delete a custom role
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Param role path string true "The role's name"
// @Success 204
// @Failure 409 {object} client.Problem "The role is built in, or someone holds it"
// @Router /api/v1/workspaces/{workspace}/roles/{role} [delete]
func (a *api) deleteRole(c *gin.Context) error {
	return replyEmpty(c, a.Access.DeleteRole(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("role")))
}

// @ID getMemberRights
// @Summary Get what a user may do here, and through which role
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Param username path string true "The user's name"
// @Success 200 {object} client.MemberRights
// @Router /api/v1/workspaces/{workspace}/members/{username}/rights [get]
func (a *api) getMemberRights(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.MemberRights(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("username")))
}

// @ID handOverWorkspace
// @Summary Make a member the owner
// @Description For the owner and account admins. The new owner gets the role admin, and the former one keeps it.
// @Tags Members
// @Param workspace path string true "The workspace's name"
// @Param body body client.NewOwner true "The new owner"
// @Success 200 {object} client.Member
// @Failure 409 {object} client.Problem "The user is no member, or cannot sign in"
// @Router /api/v1/workspaces/{workspace}/owner [put]
func (a *api) handOverWorkspace(c *gin.Context) error {
	var request client.NewOwner
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Access.HandOver(c.Request.Context(), callerOf(c), c.Param("workspace"), request.Username))
}
