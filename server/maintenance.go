package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listMaintenance
// @Summary List a pool's maintenance, with what still runs
// @Description A job that you may not read has no id, name, owner or workspace.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Success 200 {object} client.MaintenanceList
// @Router /api/v1/pools/{pool}/maintenance [get]
func (a *api) listMaintenance(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.MaintenanceOf(c.Request.Context(), callerOf(c), c.Param("pool")))
}

// @ID getMaintenance
// @Summary Get one maintenance, with what still runs
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param id path int true "The maintenance's id"
// @Success 200 {object} client.MaintenanceStatus
// @Router /api/v1/pools/{pool}/maintenance/{id} [get]
func (a *api) getMaintenance(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Pools.Maintenance(c.Request.Context(), callerOf(c), c.Param("pool"), pathID(c, "id")))
}

// @ID planMaintenance
// @Summary Cordon or drain nodes or a whole pool, now or in a window
// @Description For account admins.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param body body client.NewMaintenance true "What, where and when"
// @Success 201 {object} client.MaintenanceStatus
// @Router /api/v1/pools/{pool}/maintenance [post]
func (a *api) planMaintenance(c *gin.Context) error {
	var wanted client.NewMaintenance
	if err := bindJSON(c, &wanted); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Pools.PlanMaintenance(c.Request.Context(), callerOf(c), c.Param("pool"), wanted))
}

// @ID changeMaintenance
// @Summary Change a maintenance's reason, deadline or end
// @Description For account admins.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param id path int true "The maintenance's id"
// @Param body body client.MaintenanceChange true "The fields to change"
// @Success 200 {object} client.MaintenanceStatus
// @Failure 409 {object} client.Problem "It has ended"
// @Router /api/v1/pools/{pool}/maintenance/{id} [patch]
func (a *api) changeMaintenance(c *gin.Context) error {
	var change client.MaintenanceChange
	if err := bindJSON(c, &change); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.ChangeMaintenance(c.Request.Context(), callerOf(c), c.Param("pool"), pathID(c, "id"), change))
}

// @ID endMaintenance
// @Summary Check the nodes and resume them, or call planned maintenance off
// @Description For account admins. The state is checking until the check is over. If that fails, the nodes stay closed and check_error says why.
// @Tags Pools
// @Param pool path string true "The pool's name"
// @Param id path int true "The maintenance's id"
// @Param body body client.Reopening true "Which nodes, and whether to skip the check"
// @Success 200 {object} client.MaintenanceStatus
// @Failure 409 {object} client.Problem "It has ended"
// @Router /api/v1/pools/{pool}/maintenance/{id}/resume [post]
func (a *api) endMaintenance(c *gin.Context) error {
	var how client.Reopening
	if err := bindJSON(c, &how); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Pools.EndMaintenance(c.Request.Context(), callerOf(c), c.Param("pool"), pathID(c, "id"), how))
}
