package models

import (
	"context"

	"gorm.io/gorm/clause"
)

// Blob is bytes under a key.
type Blob struct {
	Key  string `gorm:"primaryKey"`
	Data []byte
	// Object names the object that holds the data, if it is in the bucket.
	Object *string
}

// Blobs returns those of the keys that exist, in any order.
func (q Queries) Blobs(keys []string) ([]Blob, error) {
	return all[Blob](q.orm.Where("key IN ?", keys))
}

// FetchBlobs fills in the data of those blobs that are in the bucket.
func (db *DB) FetchBlobs(ctx context.Context, blobs []Blob) error {
	return inParallel(ctx, len(blobs), func(ctx context.Context, i int) (err error) {
		if blobs[i].Object != nil {
			blobs[i].Data, err = getObject(ctx, db.bucket, *blobs[i].Object)
		}
		return err
	})
}

// PutBlobs stores blobs, replacing any with the same keys, and claims their objects.
func (tx *Tx) PutBlobs(blobs []Blob) error {
	for _, blob := range blobs {
		if blob.Object != nil {
			if err := tx.claimObject(*blob.Object); err != nil {
				return err
			}
		}
	}
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).CreateInBatches(blobs, insertBatch).Error
}

// DeleteBlobs deletes those of the keys that exist.
func (tx *Tx) DeleteBlobs(keys []string) error {
	return tx.orm.Where("key IN ?", keys).Delete(&Blob{}).Error
}
