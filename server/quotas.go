package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listQuotas
// @Summary List a workspace's quotas, with its present use
// @Tags Pools
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.QuotaList
// @Router /api/v1/workspaces/{workspace}/quotas [get]
func (a *api) listQuotas(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.Quotas(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID listPoolQuotas
// @Summary List every workspace's quota on a pool
// @Description For account admins.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Success 200 {object} client.QuotaList
// @Router /api/v1/pools/{pool}/quotas [get]
func (a *api) listPoolQuotas(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.PoolQuotas(c.Request.Context(), callerOf(c), c.Param("pool")))
}

// @ID setQuota
// @Summary Open a pool to a workspace, or replace its limits there
// @Description For account admins. An absent limit is no limit. Guarantees beyond what the pool has are accepted with a warning.
// @Tags Pools
// @Param workspace path string true "The workspace's name"
// @Param pool path string true "The pool's name"
// @Param body body client.QuotaLimits true "All the limits"
// @Success 200 {object} client.Quota
// @Router /api/v1/workspaces/{workspace}/quotas/{pool} [put]
func (a *api) setQuota(c *gin.Context) error {
	var limits client.QuotaLimits
	if err := bindJSON(c, &limits); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.SetQuota(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("pool"), limits))
}

// @ID deleteQuota
// @Summary Close a pool to a workspace
// @Description For account admins. Running jobs go on; queued ones wait until the pool is opened again.
// @Tags Pools
// @Param workspace path string true "The workspace's name"
// @Param pool path string true "The pool's name"
// @Success 204
// @Router /api/v1/workspaces/{workspace}/quotas/{pool} [delete]
func (a *api) deleteQuota(c *gin.Context) error {
	return replyEmpty(c, a.Pools.DeleteQuota(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("pool")))
}
