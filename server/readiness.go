package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listPoolChecks
// @Summary List a pool's readiness checks, with its settings for them
// @Description For account admins. The checks come without their findings.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Success 200 {object} client.Readiness
// @Router /api/v1/pools/{pool}/checks [get]
func (a *api) listPoolChecks(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Readiness.Of(c.Request.Context(), callerOf(c), c.Param("pool")))
}

// @ID getPoolCheck
// @Summary Get a readiness check, with its findings and links
// @Description For account admins. It has ended when ended_at is set.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param id path int true "The check's id"
// @Success 200 {object} client.Check
// @Router /api/v1/pools/{pool}/checks/{id} [get]
func (a *api) getPoolCheck(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Readiness.Get(c.Request.Context(), callerOf(c), c.Param("pool"), pathID(c, "id")))
}

// @ID checkPool
// @Summary Start a readiness check of a pool, or of some of its nodes
// @Description For account admins. It runs a job on each node.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param body body client.NewCheck true "Which nodes, and how"
// @Success 201 {object} client.Check
// @Router /api/v1/pools/{pool}/checks [post]
func (a *api) checkPool(c *gin.Context) error {
	var wanted client.NewCheck
	if err := bindJSON(c, &wanted); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Readiness.Start(c.Request.Context(), callerOf(c), c.Param("pool"), wanted))
}

// @ID setCheckSettings
// @Summary Replace a pool's settings for readiness checks
// @Description For account admins. They also hold for the check before nodes are resumed.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param body body client.CheckSettings true "All of the settings"
// @Success 200 {object} client.CheckSettings
// @Router /api/v1/pools/{pool}/check-settings [put]
func (a *api) setCheckSettings(c *gin.Context) error {
	var settings client.CheckSettings
	if err := bindJSON(c, &settings); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Readiness.Configure(c.Request.Context(), callerOf(c), c.Param("pool"), settings))
}
