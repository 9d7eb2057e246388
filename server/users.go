package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID login
// @Summary Sign in
// @Description The token lasts 2 hours by default, and the refresh token gets new ones. Logout, a change of password and the disabling of the user end both.
// @Tags Sessions
// @Param body body client.Credentials true "Who signs in"
// @Success 200 {object} client.Session
// @Failure 401 {object} client.Problem "The username or password is wrong, or the user is disabled"
// @Failure 429 {object} client.Problem "Too many wrong passwords, or sign-ins at once; Retry-After says how long to wait"
// @x-public true
// @Router /api/v1/login [post]
func (a *api) login(c *gin.Context) error {
	var request client.Credentials
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Access.Login(c.Request.Context(), request, c.ClientIP()))
}

// @ID logout
// @Summary Revoke the token of this request
// @Tags Sessions
// @Success 204
// @Router /api/v1/logout [post]
func (a *api) logout(c *gin.Context) error {
	return replyEmpty(c, a.Access.Logout(c.Request.Context(), bearerToken(c), c.ClientIP()))
}

// @ID getMe
// @Summary Get the signed-in user
// @Tags Sessions
// @Success 200 {object} client.User
// @Router /api/v1/me [get]
func (a *api) getMe(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.Me(c.Request.Context(), callerOf(c)))
}

// @ID listUsers
// @Summary List users
// @Description For account admins.
// @Tags Users
// @Success 200 {object} client.UserList
// @Router /api/v1/users [get]
func (a *api) listUsers(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.Users(c.Request.Context(), callerOf(c)))
}

// @ID createUser
// @Summary Create a user
// @Description For account admins. A password has at least 8 characters.
// @Tags Users
// @Param body body client.NewUser true "The user"
// @Success 201 {object} client.User
// @Failure 409 {object} client.Problem "The name is taken"
// @Router /api/v1/users [post]
func (a *api) createUser(c *gin.Context) error {
	var request client.NewUser
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Access.CreateUser(c.Request.Context(), callerOf(c), request))
}

// @ID changeUser
// @Summary Change a user
// @Description An account admin may change anyone. Others may change their own password.
// @Tags Users
// @Param username path string true "The user's name"
// @Param body body client.UserChange true "The fields to change"
// @Success 200 {object} client.User
// @Failure 409 {object} client.Problem "No account admin would remain"
// @Router /api/v1/users/{username} [patch]
func (a *api) changeUser(c *gin.Context) error {
	var request client.UserChange
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Access.ChangeUser(c.Request.Context(), callerOf(c), c.Param("username"), request))
}
