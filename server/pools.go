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

// @ID getPool
// @Summary Get a pool that one of your workspaces may use
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Success 200 {object} client.Pool
// @Router /api/v1/pools/{pool} [get]
func (a *api) getPool(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.Get(c.Request.Context(), callerOf(c), c.Param("pool")))
}

// @ID getPoolMap
// @Summary See who holds what on a page of a pool's nodes
// @Description A job that you may not read has no id, name, owner or workspace.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param q query string false "Part of a node's name, its GPU type or a label as name=value"
// @Param state query string false "Only nodes in this state" Enums(idle, partly_used, full, reserved, unavailable)
// @Param offset query int false "How many to skip"
// @Param limit query int false "How many to return: 100 unless given, at most 1000"
// @Success 200 {object} client.PoolMap
// @Router /api/v1/pools/{pool}/map [get]
func (a *api) getPoolMap(c *gin.Context) error {
	var filter client.MapFilter
	if err := bindQuery(c, &filter); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.Map(c.Request.Context(), callerOf(c), c.Param("pool"), filter))
}

// @ID getPoolQueue
// @Summary List a pool's waiting jobs in order, with reasons and estimates
// @Description A job that you may not read has no id, name, owner or workspace, and only a general message.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param offset query int false "How many to skip"
// @Param limit query int false "How many to return: 100 unless given, at most 1000"
// @Success 200 {object} client.PoolQueue
// @Router /api/v1/pools/{pool}/queue [get]
func (a *api) getPoolQueue(c *gin.Context) error {
	var page client.PoolPage
	if err := bindQuery(c, &page); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.Queue(c.Request.Context(), callerOf(c), c.Param("pool"), page))
}
