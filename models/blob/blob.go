// Package blob keeps bytes by key. A blob is held in memory whole, so callers
// cut large content into chunks.
package blob

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trainyard/trainyard/models"
)

// ErrNotFound is a key that has no blob.
var ErrNotFound = errors.New("no such blob")

// Store keeps blobs. It promises only what an object store can: each blob is
// written whole and is durable on return, a call that fails may have done part
// of its work, and nothing joins a database transaction. A caller therefore
// records a key before it puts the blob, and forgets it after the delete.
type Store interface {
	// Put stores blobs by key, replacing any that exist.
	Put(ctx context.Context, blobs map[string][]byte) error
	// Get returns every blob asked for, or ErrNotFound.
	Get(ctx context.Context, keys []string) (map[string][]byte, error)
	// Delete deletes blobs. A key that has none is no error.
	Delete(ctx context.Context, keys []string) error
}

const (
	// bytesPerWrite keeps a transaction to some tens of milliseconds, since the
	// scheduler and the logs wait behind it for SQLite's one writer.
	bytesPerWrite = 2 << 20
	// keysPerQuery stays under both databases' limits on parameters.
	keysPerQuery = 500
	// keysPerDelete is lower, since SQLite visits each page of a blob to free it.
	keysPerDelete = 32
)

// InDatabase returns the store in the blobs table, which replicas share and
// one backup holds.
func InDatabase(db *models.DB) Store { return database{db} }

type database struct{ db *models.DB }

func (d database) Put(ctx context.Context, blobs map[string][]byte) error {
	var batch []models.Blob
	size := 0
	for i, key := range slices.Sorted(maps.Keys(blobs)) {
		data := blobs[key]
		if data == nil {
			data = []byte{} // nil would be NULL
		}
		batch, size = append(batch, models.Blob{Key: key, Data: data}), size+len(data)
		if size >= bytesPerWrite || len(batch) == keysPerQuery || i == len(blobs)-1 {
			if err := d.db.Write(ctx, func(tx *models.Tx) error { return tx.PutBlobs(batch) }); err != nil {
				return fmt.Errorf("store blobs: %w", err)
			}
			batch, size = nil, 0
		}
	}
	return nil
}

func (d database) Get(ctx context.Context, keys []string) (map[string][]byte, error) {
	blobs := make(map[string][]byte, len(keys))
	for batch := range slices.Chunk(keys, keysPerQuery) {
		rows, err := d.db.Read(ctx).Blobs(batch)
		if err != nil {
			return nil, fmt.Errorf("read blobs: %w", err)
		}
		for _, row := range rows {
			blobs[row.Key] = row.Data
		}
	}
	for _, key := range keys {
		if _, ok := blobs[key]; !ok {
			return nil, fmt.Errorf("%w: %s", ErrNotFound, key)
		}
	}
	return blobs, nil
}

func (d database) Delete(ctx context.Context, keys []string) error {
	for batch := range slices.Chunk(keys, keysPerDelete) {
		if err := d.db.Write(ctx, func(tx *models.Tx) error { return tx.DeleteBlobs(batch) }); err != nil {
			return fmt.Errorf("delete blobs: %w", err)
		}
	}
	return nil
}
