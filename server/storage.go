package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listStorage
// @Summary List all registered storage and its grants
// @Description For account admins.
// @Tags Storage
// @Success 200 {object} client.StorageList
// @Router /api/v1/storage [get]
func (a *api) listStorage(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Assets.Storage(c.Request.Context(), callerOf(c)))
}

// @ID createStorage
// @Summary Register storage that the nodes have mounted
// @Description For account admins.
// @Tags Storage
// @Param body body client.NewStorage true "The storage"
// @Success 201 {object} client.Storage
// @Failure 409 {object} client.Problem "The name is taken"
// @Router /api/v1/storage [post]
func (a *api) createStorage(c *gin.Context) error {
	var request client.NewStorage
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Assets.CreateStorage(c.Request.Context(), callerOf(c), request))
}

// @ID changeStorage
// @Summary Change a storage
// @Description For account admins.
// @Tags Storage
// @Param storage path string true "The storage's name"
// @Param body body client.StorageChange true "The fields to change"
// @Success 200 {object} client.Storage
// @Router /api/v1/storage/{storage} [patch]
func (a *api) changeStorage(c *gin.Context) error {
	var request client.StorageChange
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Assets.ChangeStorage(c.Request.Context(), callerOf(c), c.Param("storage"), request))
}

// @ID deleteStorage
// @Summary Forget a storage
// @Description For account admins. Its files stay.
// @Tags Storage
// @Param storage path string true "The storage's name"
// @Success 204
// @Failure 409 {object} client.Problem "It is still granted, or holds datasets"
// @Router /api/v1/storage/{storage} [delete]
func (a *api) deleteStorage(c *gin.Context) error {
	return replyEmpty(c, a.Assets.DeleteStorage(c.Request.Context(), callerOf(c), c.Param("storage")))
}

// @ID listGrantedStorage
// @Summary List the storage that a workspace may use
// @Tags Storage
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.GrantedStorageList
// @Router /api/v1/workspaces/{workspace}/storage [get]
func (a *api) listGrantedStorage(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Assets.GrantedStorage(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID grantStorage
// @Summary Grant a storage to a workspace, or replace the terms
// @Description For account admins.
// @Tags Storage
// @Param workspace path string true "The workspace's name"
// @Param storage path string true "The storage's name"
// @Param force query bool false "Go ahead although it is in use"
// @Param body body client.StorageTerms true "The terms"
// @Success 200 {object} client.Storage
// @Failure 409 {object} client.Problem "The workspace would lose a dataset or its cache"
// @Router /api/v1/workspaces/{workspace}/storage/{storage} [put]
func (a *api) grantStorage(c *gin.Context) error {
	var query client.Force
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	var request client.StorageTerms
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Assets.GrantStorage(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("storage"), request, query.Force))
}

// @ID revokeStorage
// @Summary Take a storage from a workspace
// @Description For account admins.
// @Tags Storage
// @Param workspace path string true "The workspace's name"
// @Param storage path string true "The storage's name"
// @Param force query bool false "Go ahead although it is in use"
// @Success 204
// @Failure 409 {object} client.Problem "The workspace would lose a dataset or its cache"
// @Router /api/v1/workspaces/{workspace}/storage/{storage} [delete]
func (a *api) revokeStorage(c *gin.Context) error {
	var query client.Force
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return replyEmpty(c, a.Assets.RevokeStorage(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("storage"), query.Force))
}

// @ID planStorage
// @Summary Work out the bandwidth and capacity that checkpoints need
// @Description For account admins. MB/s = checkpoint GB × 1024 × k ÷ seconds. It is compared with all storage whose speed has been measured.
// @Tags Storage
// @Param checkpoint query string true "The size of a checkpoint, such as 200GB"
// @Param within query string true "The time that saving or loading it may take, such as 20m"
// @Param k query number false "From 6 to 8; 8 unless given"
// @Param tier query []int false "Tiers in MB/s per TiB, besides 500 and 1000" collectionFormat(multi)
// @Param measured query int false "A speed in MB/s to compare with"
// @Success 200 {object} client.StoragePlan
// @Router /api/v1/storage-plan [get]
func (a *api) planStorage(c *gin.Context) error {
	var asked client.StorageQuestion
	if err := bindQuery(c, &asked); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Assets.PlanStorage(c.Request.Context(), callerOf(c), asked))
}
