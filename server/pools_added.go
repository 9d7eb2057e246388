package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listEngines
// @Summary List the sorts of pool that can be added, with their settings
// @Description For account admins.
// @Tags Pools
// @Success 200 {object} client.EngineList
// @Router /api/v1/engines [get]
func (a *api) listEngines(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.Engines(callerOf(c)))
}

// @ID addPool
// @Summary Add a pool
// @Description For account admins. Its cluster need not answer yet. A workspace can use the pool once it has a quota there.
// @Tags Pools
// @Param body body client.NewPool true "The pool"
// @Success 201 {object} client.Pool
// @Router /api/v1/pools [post]
func (a *api) addPool(c *gin.Context) error {
	var pool client.NewPool
	if err := bindJSON(c, &pool); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Pools.Add(c.Request.Context(), callerOf(c), pool))
}

// @ID removePool
// @Summary Remove a pool
// @Description For account admins. Its past jobs and their logs stay, and so does whatever is on its storage.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param force query bool false "Stop the jobs that have not ended, without the cluster's word that they are gone"
// @Success 204
// @Router /api/v1/pools/{pool} [delete]
func (a *api) removePool(c *gin.Context) error {
	var query struct {
		Force bool `form:"force"`
	}
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return replyEmpty(c, a.Pools.Remove(c.Request.Context(), callerOf(c), c.Param("pool"), query.Force))
}

// @ID testPool
// @Summary Test a pool's connection
// @Description For account admins. Nothing is saved. A test that fails is still answered with 200.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param body body client.PoolTrial true "Changes to try, or {}"
// @Success 200 {object} client.PoolTest
// @Router /api/v1/pools/{pool}/test [post]
func (a *api) testPool(c *gin.Context) error {
	var trial client.PoolTrial
	if err := bindJSON(c, &trial); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.Test(c.Request.Context(), callerOf(c), c.Param("pool"), trial))
}

// @ID testEngine
// @Summary Test the settings of a pool before adding it
// @Description For account admins. Nothing is saved. A test that fails is still answered with 200.
// @Tags Pools
// @Param engine path string true "The engine's name"
// @Param body body client.PoolTrial true "The settings to try"
// @Success 200 {object} client.PoolTest
// @Router /api/v1/engines/{engine}/test [post]
func (a *api) testEngine(c *gin.Context) error {
	var trial client.PoolTrial
	if err := bindJSON(c, &trial); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.TestEngine(c.Request.Context(), callerOf(c), c.Param("engine"), trial))
}
