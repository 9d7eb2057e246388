package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID refreshSession
// @Summary Get a new token of a session
// @Description The refresh token stays the same, so several processes may share it.
// @Tags Sessions
// @Param body body client.Refresh true "The refresh token from signing in"
// @Success 200 {object} client.Session
// @Failure 401 {object} client.Problem "The session has ended"
// @x-public true
// @Router /api/v1/refresh [post]
func (a *api) refreshSession(c *gin.Context) error {
	var request client.Refresh
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Access.Refresh(c.Request.Context(), request.RefreshToken))
}

// @ID listTokens
// @Summary List your API tokens
// @Description An API token sees only itself and the tokens that it made.
// @Tags Tokens
// @Success 200 {object} client.APITokenList
// @Router /api/v1/tokens [get]
func (a *api) listTokens(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.APITokens(c.Request.Context(), callerOf(c)))
}

// @ID createToken
// @Summary Make a personal API token
// @Description Only this reply holds the token.
// @Tags Tokens
// @Param body body client.NewAPIToken true "Its name, scope and expiry"
// @Success 201 {object} client.CreatedAPIToken
// @Failure 404 {object} client.Problem "There is no such workspace"
// @Failure 409 {object} client.Problem "The user has too many tokens"
// @Router /api/v1/tokens [post]
func (a *api) createToken(c *gin.Context) error {
	var request client.NewAPIToken
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Access.CreateAPIToken(c.Request.Context(), callerOf(c), request))
}

// @ID revokeToken
// @Summary Revoke a personal API token, and those that it made
// @Tags Tokens
// @Param token path int true "The token's id"
// @Success 204
// @Router /api/v1/tokens/{token} [delete]
func (a *api) revokeToken(c *gin.Context) error {
	return replyEmpty(c, a.Access.RevokeAPIToken(c.Request.Context(), callerOf(c), pathID(c, "token")))
}

// @ID listServiceAccounts
// @Summary List a workspace's service accounts, with their tokens
// @Tags Tokens
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.ServiceAccountList
// @Router /api/v1/workspaces/{workspace}/service-accounts [get]
func (a *api) listServiceAccounts(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Access.ServiceAccounts(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID createServiceAccount
// @Summary Create a service account
// @Description It becomes a member, under the username WORKSPACE:NAME.
// @Tags Tokens
// @Param workspace path string true "The workspace's name"
// @Param body body client.NewServiceAccount true "Its name and roles"
// @Success 201 {object} client.ServiceAccount
// @Failure 409 {object} client.Problem "The name is taken"
// @Router /api/v1/workspaces/{workspace}/service-accounts [post]
func (a *api) createServiceAccount(c *gin.Context) error {
	var request client.NewServiceAccount
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Access.CreateServiceAccount(c.Request.Context(), callerOf(c), c.Param("workspace"), request))
}

// @ID deleteServiceAccount
// @Summary Delete a service account and its tokens
// @Tags Tokens
// @Param workspace path string true "The workspace's name"
// @Param account path string true "The service account's name"
// @Success 204
// @Router /api/v1/workspaces/{workspace}/service-accounts/{account} [delete]
func (a *api) deleteServiceAccount(c *gin.Context) error {
	return replyEmpty(c, a.Access.DeleteServiceAccount(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("account")))
}

// @ID createServiceToken
// @Summary Make a token for a service account
// @Description Only this reply holds the token.
// @Tags Tokens
// @Param workspace path string true "The workspace's name"
// @Param account path string true "The service account's name"
// @Param body body client.NewAPIToken true "Its name, scope and expiry"
// @Success 201 {object} client.CreatedAPIToken
// @Failure 409 {object} client.Problem "The service account has too many tokens"
// @Router /api/v1/workspaces/{workspace}/service-accounts/{account}/tokens [post]
func (a *api) createServiceToken(c *gin.Context) error {
	var request client.NewAPIToken
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Access.CreateServiceToken(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("account"), request))
}

// @ID revokeServiceToken
// @Summary Revoke a service account's token
// @Tags Tokens
// @Param workspace path string true "The workspace's name"
// @Param account path string true "The service account's name"
// @Param token path int true "The token's id"
// @Success 204
// @Router /api/v1/workspaces/{workspace}/service-accounts/{account}/tokens/{token} [delete]
func (a *api) revokeServiceToken(c *gin.Context) error {
	return replyEmpty(c, a.Access.RevokeServiceToken(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("account"), pathID(c, "token")))
}
