package service

import (
	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// AssetRights are the rights over one kind of asset.
type AssetRights struct{ Create, Read, Use, Manage rbac.Right }

// RightsOver returns the rights over a kind of asset.
func RightsOver(kind client.AssetKind) AssetRights {
	module := rbac.Right(kind)
	return AssetRights{module + ".create", module + ".read", module + ".use", module + ".manage"}
}

// FindAsset returns an asset over which the caller has the right, by its name
// or its id. The caller's private asset wins over a shared one of its name. One
// that the caller may not read is reported exactly as a missing one.
func FindAsset(q models.Queries, grant *rbac.Grant, kind client.AssetKind, reference string, right rbac.Right) (*models.Asset, error) {
	asset, err := q.FindAsset(grant.Workspace.ID, kind, grant.Reach(RightsOver(kind).Read), reference)
	if err != nil {
		return nil, NotFoundAs(kind.Noun(), err)
	}
	if !grant.Reach(right).Includes(asset.OwnerID, asset.Shared) {
		return nil, MissingRight(right)
	}
	return asset, nil
}

// UsableAsset returns the asset that a job of the caller's means by a name or
// an id, or models.ErrNotFound. Pass it to GiveAssets along with the new job.
func UsableAsset(q models.Queries, grant *rbac.Grant, kind client.AssetKind, reference string) (*models.Asset, error) {
	return q.FindAsset(grant.Workspace.ID, kind, grant.Reach(RightsOver(kind).Use), reference)
}
