package models

import (
	"cmp"
	"slices"
	"strings"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// Mapping says what a name in job files stands for. One whose pool or storage is gone has no effect.
type Mapping struct {
	Kind   client.MappingKind `gorm:"primaryKey"`
	Name   string             `gorm:"primaryKey"`
	Target string
}

// Mappings returns all of them, by kind and name.
func (q Queries) Mappings() ([]Mapping, error) { return all[Mapping](q.orm.Order("kind, name")) }

// SetMapping adds or replaces a mapping.
func (tx *Tx) SetMapping(mapping Mapping) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&mapping).Error
}

// DeleteMapping deletes a mapping, or returns ErrNotFound.
func (tx *Tx) DeleteMapping(kind client.MappingKind, name string) error {
	result := tx.orm.Where("kind = ? AND name = ?", Storable(string(kind)), Storable(name)).Delete(&Mapping{})
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	return result.Error
}

// Buckets returns where each mapped prefix is, for a workspace with these grants.
// Only an open grant counts: under another, a job may see no more than its datasets.
func (g Granted) Buckets(mappings []Mapping) map[string]Location {
	buckets := map[string]Location{}
	for _, mapping := range mappings {
		storage, path, _ := strings.Cut(mapping.Target, "/")
		at := slices.IndexFunc(g, func(location Location) bool { return location.Open && location.Storage.Name == storage })
		if mapping.Kind != client.BucketMapping || at < 0 {
			continue
		}
		if location, err := g.Locate(Place{StorageID: g[at].Storage.ID, Path: cmp.Or(path, ".")}); err == nil {
			buckets[mapping.Name] = location
		}
	}
	return buckets
}
