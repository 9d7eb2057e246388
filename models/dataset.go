package models

import (
	"time"

	"github.com/trainyard/trainyard/client"
)

// DatasetVersion is where one version of a dataset is. It never changes.
type DatasetVersion struct {
	AssetID   int64 `gorm:"primaryKey"`
	Number    int   `gorm:"primaryKey"`
	Place     `gorm:"embedded"`
	Note      string
	CreatedAt time.Time
}

// DatasetVersion returns a version of a dataset; with the number 0, the newest.
func (q Queries) DatasetVersion(assetID int64, number int) (*DatasetVersion, error) {
	query := q.orm.Where("asset_id = ?", assetID)
	if number != 0 {
		query = query.Where("number = CAST(? AS BIGINT)", number)
	}
	return one[DatasetVersion](query.Order("number DESC"))
}

// DatasetVersions returns a dataset's versions, newest first.
func (q Queries) DatasetVersions(assetID int64) ([]DatasetVersion, error) {
	return all[DatasetVersion](q.orm.Where("asset_id = ?", assetID).Order("number DESC"))
}

// NewestVersions returns the newest version of each of a workspace's datasets.
func (q Queries) NewestVersions(workspaceID int64) ([]DatasetVersion, error) {
	return all[DatasetVersion](q.orm.Where(`(asset_id, number) IN (SELECT asset_id, MAX(number) FROM dataset_versions
		JOIN assets ON id = asset_id WHERE workspace_id = ? AND kind = ? GROUP BY asset_id)`, workspaceID, client.Datasets))
}

// AddDatasetVersion stores the next version of a locked dataset, and sets its number.
func (tx *Tx) AddDatasetVersion(version *DatasetVersion) error {
	err := tx.orm.Model(&DatasetVersion{}).Where("asset_id = ?", version.AssetID).Select("COALESCE(MAX(number), 0) + 1").Scan(&version.Number).Error
	if err != nil {
		return err
	}
	return tx.orm.Create(version).Error
}

// StoredDataset is a dataset with a path that it has on some storage.
type StoredDataset struct {
	WorkspaceID int64
	Workspace   string
	Name        string
	Path        string
}

// DatasetsOn returns the datasets of every workspace that have a version on a storage.
func (q Queries) DatasetsOn(storageID int64) ([]StoredDataset, error) {
	return all[StoredDataset](q.orm.Table("dataset_versions").Select("workspace_id, workspaces.name AS workspace, assets.name, path").
		Joins("JOIN assets ON assets.id = asset_id JOIN workspaces ON workspaces.id = workspace_id").
		Where("storage_id = ?", storageID).Order("workspaces.name, assets.name"))
}

// DatasetPlace is where some version of a dataset is, with whose it is.
type DatasetPlace struct {
	Place   `gorm:"embedded"`
	Name    string
	OwnerID int64
	Shared  bool
}

// DatasetPlaces returns the places of all of a workspace's datasets.
func (q Queries) DatasetPlaces(workspaceID int64) ([]DatasetPlace, error) {
	return all[DatasetPlace](q.orm.Table("dataset_versions").Select("storage_id, path, name, owner_id, shared").
		Joins("JOIN assets ON id = asset_id").Where("workspace_id = ?", workspaceID).Order("id, number"))
}
