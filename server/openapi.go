package server

import (
	"net/http"
	"sync"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/docs"
	"github.com/trainyard/trainyard/server/apidocs"
)

// After a change to the notes, on this or any handler, run: go generate ./docs
//
// @title Trainyard API
// @version 1
// @description Run distributed training jobs on shared GPUs.
// @description Sign in with POST /api/v1/login, and send the token as Authorization: Bearer TOKEN.
// @description Errors are RFC 9457 problem documents with a stable code. Replies may gain fields, and enums values.
// @accept json
// @produce json
// @tag.name Sessions
// @tag.name Jobs
// @tag.name Logs
// @tag.name Files
// @tag.name Assets
// @tag.name Storage
// @tag.name Pools
// @tag.name Workspaces
// @tag.name Members
// @tag.name Users
// @tag.name Audit
// @tag.name Server

var docsPage = sync.OnceValues(func() ([]byte, error) { return apidocs.Render(docs.OpenAPI) })

// @ID getOpenAPI
// @Summary Get this description in OpenAPI 3
// @Tags Server
// @Success 200 {object} object
// @x-public true
// @Router /openapi.json [get]
func (a *api) getOpenAPI(c *gin.Context) error {
	c.Data(http.StatusOK, gin.MIMEJSON, docs.OpenAPI)
	return nil
}

// @ID getAPIDocs
// @Summary Get this description as a page
// @Tags Server
// @Produce html
// @Success 200 {string} string "The page"
// @x-public true
// @Router /api/docs [get]
func (a *api) getAPIDocs(c *gin.Context) error {
	page, err := docsPage()
	if err != nil {
		return err
	}
	c.Header("Content-Security-Policy", apidocs.Policy())
	c.Data(http.StatusOK, "text/html; charset=utf-8", page)
	return nil
}
