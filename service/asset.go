package service

import (
	"errors"
	"fmt"
	"strings"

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
	if errors.Is(err, models.ErrNotFound) {
		if _, err := q.FindAsset(grant.Workspace.ID, kind, models.Reach{All: true}, reference); err == nil {
			return nil, Hidden(kind.Noun())
		}
	}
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

// AuditAsset records a change to an asset, as an action such as secrets.delete.
func AuditAsset(tx *models.Tx, grant *rbac.Grant, verb string, asset *models.Asset, detail string) error {
	return AuditIn(tx, grant, string(asset.Kind)+"."+verb, fmt.Sprintf("%s/%d", asset.Kind, asset.ID), strings.TrimSpace("name="+asset.Name+" "+detail))
}

// ReleaseAssets settles the assets of a user who leaves a locked workspace.
// The shared ones pass to its owner, since others rely on them. The private
// ones are deleted, so that no credential stays behind. A job of theirs that has
// yet to start gets none of the workspace's.
func ReleaseAssets(tx *models.Tx, grant *rbac.Grant, user *models.User) error {
	if user.Admin {
		return nil // an account admin needs no membership, and so has not left
	}
	if err := tx.TakeFromJobsOf(grant.Workspace.ID, user.ID); err != nil {
		return err
	}
	assets, err := tx.LockAssetsOf(grant.Workspace.ID, user.ID)
	if err != nil {
		return err
	}
	for _, asset := range assets {
		verb := "delete"
		if asset.Shared {
			verb, asset.OwnerID = "hand_over", grant.Workspace.OwnerID
			err = tx.SaveAsset(&asset)
		} else {
			err = tx.DeleteAsset(asset.ID)
		}
		if err == nil {
			err = AuditAsset(tx, grant, verb, &asset, "removed_member="+user.Username)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
