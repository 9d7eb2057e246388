package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
)

const storagePath = apiPath + "/storage"

// Storage lists all registered storage, for account admins.
func (c *Client) Storage(ctx context.Context) (StorageList, error) {
	return call[StorageList](ctx, c, request{method: http.MethodGet, path: storagePath})
}

// CreateStorage registers storage that the nodes have mounted.
func (c *Client) CreateStorage(ctx context.Context, storage NewStorage) (Storage, error) {
	return call[Storage](ctx, c, request{method: http.MethodPost, path: storagePath, body: storage})
}

// ChangeStorage changes the fields that are set.
func (c *Client) ChangeStorage(ctx context.Context, name string, change StorageChange) (Storage, error) {
	return call[Storage](ctx, c, request{method: http.MethodPatch, path: storagePath + "/" + url.PathEscape(name), body: change})
}

// DeleteStorage forgets a storage, and leaves its files.
func (c *Client) DeleteStorage(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: storagePath + "/" + url.PathEscape(name)})
}

// GrantedStorage lists the storage that a workspace may use.
func (c *Client) GrantedStorage(ctx context.Context, workspace string) (GrantedStorageList, error) {
	return call[GrantedStorageList](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/storage"})
}

// GrantStorage lets a workspace use a storage, or replaces the terms; with force, although it loses datasets.
func (c *Client) GrantStorage(ctx context.Context, workspace, name string, terms StorageTerms, force bool) (Storage, error) {
	return call[Storage](ctx, c, request{method: http.MethodPut, path: storageGrantPath(workspace, name), query: forced(force), body: terms})
}

// RevokeStorage takes a storage from a workspace; with force, although it loses datasets.
func (c *Client) RevokeStorage(ctx context.Context, workspace, name string, force bool) error {
	return c.do(ctx, request{method: http.MethodDelete, path: storageGrantPath(workspace, name), query: forced(force)})
}

func storageGrantPath(workspace, name string) string {
	return workspacePath(workspace) + "/storage/" + url.PathEscape(name)
}

// PlanStorage sizes storage for checkpoints, and compares with all whose speed has been measured.
func (c *Client) PlanStorage(ctx context.Context, asked StorageQuestion) (StoragePlan, error) {
	query := queryOf("checkpoint", asked.Checkpoint, "within", asked.Within, "k", fmt.Sprint(asked.K), "measured", positive(int(asked.Measured)))
	for _, tier := range asked.Tiers {
		query.Add("tier", fmt.Sprint(tier))
	}
	return call[StoragePlan](ctx, c, request{method: http.MethodGet, path: apiPath + "/storage-plan", query: query})
}
