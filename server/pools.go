package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listWorkspacePools
// @Summary List the pools that a workspace may use, with their load
// @Tags Pools
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.PoolList
// @Router /api/v1/workspaces/{workspace}/pools [get]
func (a *api) listWorkspacePools(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.InWorkspace(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID listPools
// @Summary List every pool
// @Description For account admins.
// @Tags Pools
// @Success 200 {object} client.PoolList
// @Router /api/v1/pools [get]
func (a *api) listPools(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.List(c.Request.Context(), callerOf(c)))
}

// @ID changePool
// @Summary Change a pool's settings
// @Description For account admins.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param body body client.PoolChange true "The settings to change"
// @Success 200 {object} client.Pool
// @Router /api/v1/pools/{pool} [patch]
func (a *api) changePool(c *gin.Context) error {
	var change client.PoolChange
	if err := bindJSON(c, &change); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.Change(c.Request.Context(), callerOf(c), c.Param("pool"), change))
}

// @ID labelNodes
// @Summary Set and remove admins' labels on a pool's nodes
// @Description For account admins. These labels survive the engine's reports, and win over its own.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param body body client.LabelChange true "The nodes and their labels"
// @Success 200 {object} client.Pool
// @Router /api/v1/pools/{pool}/labels [patch]
func (a *api) labelNodes(c *gin.Context) error {
	var change client.LabelChange
	if err := bindJSON(c, &change); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.Label(c.Request.Context(), callerOf(c), c.Param("pool"), change))
}
