// Package blob keeps bytes by key. A blob is held in memory whole, so callers
// cut large content into chunks.
package blob

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
// one backup holds. If the database has a bucket, large blobs' bytes go there.
func InDatabase(db *models.DB) Store { return database{db} }

type database struct{ db *models.DB }

func (d database) Put(ctx context.Context, blobs map[string][]byte) error {
	var batch []models.Blob
	size, objects := 0, d.putLarge(ctx, blobs)
	for i, key := range slices.Sorted(maps.Keys(blobs)) {
		data := blobs[key]
		if data == nil || objects[key] != nil {
			data = []byte{} // nil would be NULL
		}
		batch, size = append(batch, models.Blob{Key: key, Data: data, Object: objects[key]}), size+len(data)
		if size >= bytesPerWrite || len(batch) == keysPerQuery || i == len(blobs)-1 {
			if err := d.db.Write(ctx, func(tx *models.Tx) error { return tx.PutBlobs(batch) }); err != nil {
				return fmt.Errorf("store blobs: %w", err)
			}
			batch, size = nil, 0
		}
	}
	return nil
}

// putLarge returns the objects of the blobs that it has put in the bucket. While
// that is away they go into the database, from where Tend moves them later.
func (d database) putLarge(ctx context.Context, blobs map[string][]byte) map[string]*string {
	var keys []string
	var contents [][]byte
	for key, data := range blobs {
		if d.db.HasBucket() && len(data) >= models.MinObjectBytes {
			keys, contents = append(keys, key), append(contents, data)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	names, err := d.db.PutObjects(ctx, "blobs", contents)
	if err != nil {
		slog.WarnContext(ctx, "could not put blobs in the bucket; the database keeps them for now", "error", err)
		return nil
	}
	objects := make(map[string]*string, len(keys))
	for i, key := range keys {
		objects[key] = &names[i]
	}
	return objects
}

func (d database) Get(ctx context.Context, keys []string) (map[string][]byte, error) {
	blobs := make(map[string][]byte, len(keys))
	for batch := range slices.Chunk(keys, keysPerQuery) {
		rows, err := d.db.Read(ctx).Blobs(batch)
		if err == nil {
			err = d.db.FetchBlobs(ctx, rows)
		}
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
