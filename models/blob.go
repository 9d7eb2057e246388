package models

import "gorm.io/gorm/clause"

// Blob is bytes under a key.
type Blob struct {
	Key  string `gorm:"primaryKey"`
	Data []byte
}

// Blobs returns those of the keys that exist, in any order.
func (q Queries) Blobs(keys []string) ([]Blob, error) {
	return all[Blob](q.orm.Where("key IN ?", keys))
}

// PutBlobs stores blobs, replacing any with the same keys.
func (tx *Tx) PutBlobs(blobs []Blob) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).CreateInBatches(blobs, insertBatch).Error
}

// DeleteBlobs deletes those of the keys that exist.
func (tx *Tx) DeleteBlobs(keys []string) error {
	return tx.orm.Where("key IN ?", keys).Delete(&Blob{}).Error
}
