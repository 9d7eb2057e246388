package client

import (
	"context"
	"net/http"
	"net/url"
)

// Assets lists the assets of one kind that the user may read.
func (c *Client) Assets(ctx context.Context, workspace string, kind AssetKind) (AssetList, error) {
	return call[AssetList](ctx, c, request{method: http.MethodGet, path: assetsPath(workspace, kind)})
}

// Asset returns the asset that a name or an id stands for.
func (c *Client) Asset(ctx context.Context, workspace string, kind AssetKind, reference string) (Asset, error) {
	return call[Asset](ctx, c, request{method: http.MethodGet, path: assetPath(workspace, kind, reference)})
}

// CreateAsset adds an asset, which the user then owns.
func (c *Client) CreateAsset(ctx context.Context, workspace string, kind AssetKind, fields AssetFields) (Asset, error) {
	return call[Asset](ctx, c, request{method: http.MethodPost, path: assetsPath(workspace, kind), body: fields})
}

// ChangeAsset changes the fields that are set. With force, it is made private although others use it.
func (c *Client) ChangeAsset(ctx context.Context, workspace string, kind AssetKind, reference string, fields AssetFields, force bool) (Asset, error) {
	return call[Asset](ctx, c, request{method: http.MethodPatch, path: assetPath(workspace, kind, reference), query: forced(force), body: fields})
}

// DeleteAsset deletes an asset; with force, although it is in use.
func (c *Client) DeleteAsset(ctx context.Context, workspace string, kind AssetKind, reference string, force bool) error {
	return c.do(ctx, request{method: http.MethodDelete, path: assetPath(workspace, kind, reference), query: forced(force)})
}

// AddDatasetVersion gives a dataset its next version, and returns the dataset.
func (c *Client) AddDatasetVersion(ctx context.Context, workspace, reference string, version NewDatasetVersion) (Asset, error) {
	return call[Asset](ctx, c, request{method: http.MethodPost, path: assetPath(workspace, Datasets, reference) + "/versions", body: version})
}

// Defaults returns what fills in a workspace's jobs.
func (c *Client) Defaults(ctx context.Context, workspace string) (WorkspaceDefaults, error) {
	return call[WorkspaceDefaults](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/defaults"})
}

// ChangeDefaults changes the defaults that are set.
func (c *Client) ChangeDefaults(ctx context.Context, workspace string, change WorkspaceDefaultsChange) (WorkspaceDefaults, error) {
	return call[WorkspaceDefaults](ctx, c, request{method: http.MethodPatch, path: workspacePath(workspace) + "/defaults", body: change})
}

func assetsPath(workspace string, kind AssetKind) string {
	return workspacePath(workspace) + "/assets/" + url.PathEscape(string(kind))
}

func assetPath(workspace string, kind AssetKind, reference string) string {
	return assetsPath(workspace, kind) + "/" + url.PathEscape(reference)
}

func forced(force bool) url.Values {
	if !force {
		return nil
	}
	return url.Values{"force": {"true"}}
}
