package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/assets"
)

func assetScope(c *gin.Context) assets.Scope {
	return assets.Scope{Workspace: c.Param("workspace"), Kind: client.AssetKind(c.Param("kind"))}
}

// @ID listAssets
// @Summary List the datasets, images, code sources or secrets that you may read
// @Tags Assets
// @Param workspace path string true "The workspace's name"
// @Param kind path string true "The kind of asset" Enums(datasets, images, code, secrets)
// @Success 200 {object} client.AssetList
// @Router /api/v1/workspaces/{workspace}/assets/{kind} [get]
func (a *api) listAssets(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Assets.List(c.Request.Context(), callerOf(c), assetScope(c)))
}

// @ID createAsset
// @Summary Create an asset
// @Description A dataset needs path, an image needs image, a code source needs url, and a secret needs value.
// @Tags Assets
// @Param workspace path string true "The workspace's name"
// @Param kind path string true "The kind of asset" Enums(datasets, images, code, secrets)
// @Param body body client.AssetFields true "The asset"
// @Success 201 {object} client.Asset
// @Failure 409 {object} client.Problem "The name is taken"
// @Router /api/v1/workspaces/{workspace}/assets/{kind} [post]
func (a *api) createAsset(c *gin.Context) error {
	var request client.AssetFields
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Assets.Create(c.Request.Context(), callerOf(c), assetScope(c), request))
}

// @ID getAsset
// @Summary Get an asset
// @Description No reply ever has a secret's value, a token or a deploy key.
// @Tags Assets
// @Param workspace path string true "The workspace's name"
// @Param kind path string true "The kind of asset" Enums(datasets, images, code, secrets)
// @Param asset path string true "The asset's id, or its name: your private one, or else the shared one"
// @Success 200 {object} client.Asset
// @Router /api/v1/workspaces/{workspace}/assets/{kind}/{asset} [get]
func (a *api) getAsset(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Assets.Get(c.Request.Context(), callerOf(c), assetScope(c), c.Param("asset")))
}

// @ID changeAsset
// @Summary Change or share an asset
// @Tags Assets
// @Param workspace path string true "The workspace's name"
// @Param kind path string true "The kind of asset" Enums(datasets, images, code, secrets)
// @Param asset path string true "The asset's id, or its name: your private one, or else the shared one"
// @Param force query bool false "Go ahead although it is in use"
// @Param body body client.AssetFields true "The fields to change"
// @Success 200 {object} client.Asset
// @Failure 409 {object} client.Problem "The name is taken, or others use what would become private"
// @Router /api/v1/workspaces/{workspace}/assets/{kind}/{asset} [patch]
func (a *api) changeAsset(c *gin.Context) error {
	var query client.Force
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	var request client.AssetFields
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Assets.Change(c.Request.Context(), callerOf(c), assetScope(c), c.Param("asset"), request, query.Force))
}

// @ID deleteAsset
// @Summary Delete an asset
// @Description A dataset's files stay.
// @Tags Assets
// @Param workspace path string true "The workspace's name"
// @Param kind path string true "The kind of asset" Enums(datasets, images, code, secrets)
// @Param asset path string true "The asset's id, or its name: your private one, or else the shared one"
// @Param force query bool false "Go ahead although it is in use"
// @Success 204
// @Failure 409 {object} client.Problem "It is in use"
// @Router /api/v1/workspaces/{workspace}/assets/{kind}/{asset} [delete]
func (a *api) deleteAsset(c *gin.Context) error {
	var query client.Force
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return replyEmpty(c, a.Assets.Delete(c.Request.Context(), callerOf(c), assetScope(c), c.Param("asset"), query.Force))
}

// @ID addDatasetVersion
// @Summary Add a version to a dataset
// @Tags Assets
// @Param workspace path string true "The workspace's name"
// @Param kind path string true "The kind of asset" Enums(datasets)
// @Param asset path string true "The asset's id, or its name: your private one, or else the shared one"
// @Param body body client.NewDatasetVersion true "The version"
// @Success 201 {object} client.Asset
// @Failure 409 {object} client.Problem "The dataset has too many versions"
// @Router /api/v1/workspaces/{workspace}/assets/{kind}/{asset}/versions [post]
func (a *api) addDatasetVersion(c *gin.Context) error {
	if assetScope(c).Kind != client.Datasets {
		return service.NotFound("dataset")
	}
	var request client.NewDatasetVersion
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Assets.AddVersion(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("asset"), request))
}

// @ID getDefaults
// @Summary Get the defaults of a workspace's jobs
// @Tags Workspaces
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.WorkspaceDefaults
// @Router /api/v1/workspaces/{workspace}/defaults [get]
func (a *api) getDefaults(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Assets.Defaults(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID changeDefaults
// @Summary Change the defaults of a workspace's jobs
// @Tags Workspaces
// @Param workspace path string true "The workspace's name"
// @Param body body client.WorkspaceDefaultsChange true "The defaults to change"
// @Success 200 {object} client.WorkspaceDefaults
// @Router /api/v1/workspaces/{workspace}/defaults [patch]
func (a *api) changeDefaults(c *gin.Context) error {
	var request client.WorkspaceDefaultsChange
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Assets.ChangeDefaults(c.Request.Context(), callerOf(c), c.Param("workspace"), request))
}
