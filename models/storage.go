package models

import (
	"errors"
	"path"
	"strings"
	"time"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// ErrNotGranted is for a place that a workspace may not use, or no longer.
var ErrNotGranted = errors.New("is on storage that is no longer granted to the workspace; ask an account admin")

// Storage is a file system that the nodes have mounted.
type Storage struct {
	ID          int64
	Name        string
	Kind        client.StorageKind
	Source      string
	MountPath   string
	ReadOnly    bool
	Description string
	CreatedAt   time.Time
	// WriteSpeed is in MB/s, as last measured; 0 is never.
	WriteSpeed int64
	MeasuredAt *time.Time
}

// StorageGrant lets a workspace use one folder of a storage.
type StorageGrant struct {
	WorkspaceID int64 `gorm:"primaryKey"`
	StorageID   int64 `gorm:"primaryKey"`
	// Folder is clean and relative to the storage's top, which is ".".
	Folder   string
	ReadOnly bool
	// Open shows all of the folder to every job. Otherwise a job gets only its datasets and the cache.
	Open bool
}

// Place is a path on a storage.
type Place struct {
	StorageID int64 `json:"storage_id"`
	// Path is clean and relative to the storage's top, so that a new grant cannot move it.
	Path string `json:"path"`
}

// Location is a place, as a workspace may use it. Its parts hold no "..", but
// only a node can see links. There, Folder must be resolved without leaving the
// storage's MountPath, and Path without leaving Folder.
type Location struct {
	Storage Storage
	// Folder is what the workspace was granted, relative to the storage's top.
	Folder string
	// Path is relative to Folder. Either may be ".".
	Path string
	// ReadOnly is set if the storage or the grant forbids writing.
	ReadOnly bool
	// Open is the grant's.
	Open bool
}

// NodePath returns the whole path on the nodes.
func (l Location) NodePath() string { return path.Join(l.Storage.MountPath, l.Folder, l.Path) }

// Granted is the folders that a workspace was granted, by the storage's name.
type Granted []Location

// Locate returns where a place is, or ErrNotGranted.
func (g Granted) Locate(place Place) (Location, error) {
	for _, location := range g {
		if inside, ok := Below(location.Folder, place.Path); ok && location.Storage.ID == place.StorageID {
			location.Path = inside
			return location, nil
		}
	}
	return Location{}, ErrNotGranted
}

// Below returns a clean path relative to a clean folder, if it is the folder or lies inside.
func Below(folder, name string) (string, bool) {
	switch folder {
	case name:
		return ".", true
	case ".":
		return name, true
	}
	return strings.CutPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

// GrantedTo returns the storage that a workspace may use.
func (q Queries) GrantedTo(workspaceID int64) (Granted, error) {
	type row struct {
		Storage
		Folder              string
		GrantReadOnly, Open bool
	}
	rows, err := all[row](q.orm.Table("storages").Select("storages.*, folder, open, storage_grants.read_only AS grant_read_only").
		Joins("JOIN storage_grants ON storage_id = id").Where("workspace_id = ?", workspaceID).Order("name"))
	granted := make(Granted, len(rows))
	for i, row := range rows {
		granted[i] = Location{Storage: row.Storage, Folder: row.Folder, Path: ".", ReadOnly: row.ReadOnly || row.GrantReadOnly, Open: row.Open}
	}
	return granted, err
}

// Storages returns all registered storage, by name.
func (q Queries) Storages() ([]Storage, error) { return all[Storage](q.orm.Order("name")) }

// NamedGrant is a grant with its workspace's name.
type NamedGrant struct {
	StorageGrant
	Workspace string
}

// GrantsOf returns a storage's grants, by the workspace's name.
func (q Queries) GrantsOf(storageID int64) ([]NamedGrant, error) {
	return all[NamedGrant](q.orm.Table("storage_grants").Select("storage_grants.*, name AS workspace").
		Joins("JOIN workspaces ON id = workspace_id").Where("storage_id = ?", storageID).Order("name"))
}

// CreateStorage stores a new storage, or returns ErrDuplicate.
func (tx *Tx) CreateStorage(storage *Storage) error { return tx.orm.Create(storage).Error }

// LockStorage returns a storage, and holds it until the commit. Lock a workspace first.
func (tx *Tx) LockStorage(name string) (*Storage, error) {
	return one[Storage](tx.locked().Where("name = ?", Storable(name)))
}

// SaveStorage stores a locked storage.
func (tx *Tx) SaveStorage(storage *Storage) error {
	return tx.orm.Model(storage).Select("source", "mount_path", "read_only", "description").Updates(storage).Error
}

// DeleteStorage deletes a storage that holds no dataset.
func (tx *Tx) DeleteStorage(id int64) error { return tx.orm.Delete(&Storage{ID: id}).Error }

// SetStorageGrant adds or replaces a grant.
func (tx *Tx) SetStorageGrant(grant StorageGrant) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&grant).Error
}

// DeleteStorageGrant deletes a grant, or returns ErrNotFound.
func (tx *Tx) DeleteStorageGrant(workspaceID, storageID int64) error {
	result := tx.orm.Where("workspace_id = ? AND storage_id = ?", workspaceID, storageID).Delete(&StorageGrant{})
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	return result.Error
}

// SetStorageSpeed records how fast a storage has just been seen to write, in MB/s.
func (tx *Tx) SetStorageSpeed(id, speed int64) error {
	return tx.orm.Model(&Storage{ID: id}).Updates(Storage{WriteSpeed: max(speed, 1), MeasuredAt: new(Now())}).Error
}
