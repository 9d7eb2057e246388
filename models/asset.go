package models

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// ErrAssetGone is for an asset that a job was given and has lost.
var ErrAssetGone = errors.New("was deleted or made private after the job was submitted, or the job's owner has left the workspace")

// Asset is a dataset, image, code source or secret.
type Asset struct {
	ID          int64
	WorkspaceID int64
	Kind        client.AssetKind
	Name        string
	OwnerID     int64
	Shared      bool
	Description string
	Details     client.AssetDetails `gorm:"serializer:json"`
	// Sealed is a secret's value, or a code source's token or deploy key, encrypted.
	Sealed    string
	CreatedAt time.Time
	UpdatedAt time.Time
}

// JobAsset lets a job use an asset. It is written at submit, once the rights are checked.
type JobAsset struct {
	JobID   int64 `gorm:"primaryKey"`
	AssetID int64 `gorm:"primaryKey"`
}

// Keys encrypt and decrypt, as an auth.Keyring does.
type Keys interface {
	Seal(value []byte, binding string) string
	Open(sealed, binding string) ([]byte, error)
}

// binding keeps a sealed value from opening in any other row.
func (a *Asset) binding() string {
	return fmt.Sprintf("workspace/%d/%s/%d", a.WorkspaceID, a.Kind, a.ID)
}

// Seal encrypts a value into an asset that has its id. An empty value removes the old one.
func (a *Asset) Seal(keys Keys, value string) {
	if a.Sealed = ""; value != "" {
		a.Sealed = keys.Seal([]byte(value), a.binding())
	}
}

// Open returns the secret's value, or the code source's token or deploy key,
// if there is one. It is for runners alone.
func (a *Asset) Open(keys Keys) (string, error) {
	if a.Sealed == "" {
		return "", nil
	}
	value, err := keys.Open(a.Sealed, a.binding())
	if err != nil {
		return "", fmt.Errorf("decrypt the %s %s: %w", a.Kind.Noun(), a.Name, err)
	}
	return string(value), nil
}

func (q Queries) assets(workspaceID int64, kind client.AssetKind, reach Reach) *gorm.DB {
	return reach.filter(q.orm.Where("workspace_id = ? AND kind = ?", workspaceID, kind))
}

// Assets returns a workspace's assets of one kind that are within reach, by name.
func (q Queries) Assets(workspaceID int64, kind client.AssetKind, reach Reach) ([]Asset, error) {
	return all[Asset](q.assets(workspaceID, kind, reach).Order("name, id"))
}

// CountAssets counts a member's assets in a workspace.
func (q Queries) CountAssets(workspaceID, ownerID int64) (count int64, err error) {
	err = q.orm.Model(&Asset{}).Where("workspace_id = ? AND owner_id = ?", workspaceID, ownerID).Count(&count).Error
	return count, err
}

// FindAsset returns the asset within reach that a name or an id stands for. A
// name means the user's private asset, or else the shared one. It never means
// another's private asset, which takes its id.
func (q Queries) FindAsset(workspaceID int64, kind client.AssetKind, reach Reach, reference string) (*Asset, error) {
	query := q.assets(workspaceID, kind, reach)
	if id, err := strconv.ParseInt(reference, 10, 64); err == nil {
		return one[Asset](query.Where("id = ?", id))
	}
	return one[Asset](query.Where("name = ? AND (shared OR owner_id = ?)", Storable(reference), reach.UserID).Order("shared"))
}

// PrivateAssetsNamed returns a user's private asset of another's kind and name, if there is one.
func (q Queries) PrivateAssetsNamed(other *Asset, userID int64) ([]Asset, error) {
	return all[Asset](q.assets(other.WorkspaceID, other.Kind, Reach{UserID: userID, Own: true}).Where("name = ? AND NOT shared", other.Name))
}

// Asset returns an asset by id, without regard to rights.
func (q Queries) Asset(id int64) (*Asset, error) { return one[Asset](q.orm.Where("id = ?", id)) }

// AssetOfJob returns an asset for one of a job's attempts, or ErrAssetGone.
func (q Queries) AssetOfJob(jobID, assetID int64) (*Asset, error) {
	asset, err := one[Asset](q.orm.Where("id = (SELECT asset_id FROM job_assets WHERE job_id = ? AND asset_id = ?)", jobID, assetID))
	if errors.Is(err, ErrNotFound) {
		return nil, ErrAssetGone
	}
	return asset, err
}

// GiveAssets lets a new job use the assets that were found for it. It returns
// ErrAssetGone if one has been deleted or made private since.
func (tx *Tx) GiveAssets(job *Job, assets []*Asset) error {
	var ids []int64
	for _, asset := range assets {
		ids = append(ids, asset.ID)
	}
	if len(ids) == 0 {
		return nil
	}
	held, err := all[Asset](tx.orm.Clauses(clause.Locking{Strength: "SHARE"}).Select("id", "shared", "owner_id").Where("id IN ?", ids).Order("id"))
	if err != nil {
		return err
	}
	for _, found := range assets {
		if !slices.ContainsFunc(held, func(now Asset) bool {
			return now.ID == found.ID && (now.Shared || !found.Shared || now.OwnerID == job.OwnerID)
		}) {
			return fmt.Errorf("the %s %s %w", found.Kind.Noun(), found.Name, ErrAssetGone)
		}
	}
	rows := make([]JobAsset, len(held))
	for i, asset := range held {
		rows[i] = JobAsset{JobID: job.ID, AssetID: asset.ID}
	}
	return tx.orm.Create(rows).Error
}

// JobsUsing returns the id, owner and visibility of each job that was given an
// asset and has not ended.
func (q Queries) JobsUsing(assetID int64) ([]Job, error) {
	return all[Job](q.orm.Select("id", "owner_id", "shared").
		Where("id IN (SELECT job_id FROM job_assets WHERE asset_id = ?) AND finished_at IS NULL", assetID).Order("id"))
}

// TakeFromOthers takes an asset away from every job but its owner's.
func (tx *Tx) TakeFromOthers(asset *Asset) error {
	return tx.orm.Where("asset_id = ? AND (SELECT owner_id FROM jobs WHERE id = job_id) <> ?", asset.ID, asset.OwnerID).Delete(&JobAsset{}).Error
}

// TakeFromJobsOf takes every asset away from a user's jobs in a workspace.
func (tx *Tx) TakeFromJobsOf(workspaceID, ownerID int64) error {
	return tx.orm.Where("job_id IN (SELECT id FROM jobs WHERE workspace_id = ? AND owner_id = ?)", workspaceID, ownerID).Delete(&JobAsset{}).Error
}

// CreateAsset stores a new asset, or returns ErrDuplicate.
func (tx *Tx) CreateAsset(asset *Asset) error { return tx.orm.Create(asset).Error }

// LockAsset returns an asset, which no job is given until the commit.
func (tx *Tx) LockAsset(id int64) (*Asset, error) { return one[Asset](tx.locked().Where("id = ?", id)) }

// SaveAsset stores a locked asset, or returns ErrDuplicate.
func (tx *Tx) SaveAsset(asset *Asset) error {
	return tx.orm.Model(asset).Select("owner_id", "shared", "description", "details", "sealed", "updated_at").Updates(asset).Error
}

// DeleteAsset deletes an asset, with its versions.
func (tx *Tx) DeleteAsset(id int64) error { return tx.orm.Delete(&Asset{ID: id}).Error }

// LockAssetsOf returns a member's assets of every kind, and holds them until the commit.
func (tx *Tx) LockAssetsOf(workspaceID, ownerID int64) ([]Asset, error) {
	return all[Asset](tx.locked().Where("workspace_id = ? AND owner_id = ?", workspaceID, ownerID).Order("id"))
}

// AssetsNotSealedWith returns the assets that hold a value under any other key than this one.
func (q Queries) AssetsNotSealedWith(keyID string) ([]Asset, error) {
	return all[Asset](q.orm.Where("sealed <> '' AND sealed NOT LIKE ?", keyID+".%").Order("id"))
}

// Reseal encrypts an asset's value again, with the newest key. A value that was
// replaced meanwhile stays as it is.
func (tx *Tx) Reseal(keys Keys, asset Asset) error {
	value, err := asset.Open(keys)
	if err != nil {
		return err
	}
	query := tx.orm.Model(&Asset{}).Where("id = ? AND sealed = ?", asset.ID, asset.Sealed)
	asset.Seal(keys, value)
	return query.UpdateColumn("sealed", asset.Sealed).Error
}
