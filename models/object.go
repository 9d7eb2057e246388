package models

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/logs"
)

// A bucket joins no transaction, so the table objects is its ledger. An object
// is recorded as unused, put, and then claimed by the row that comes to name it.
// Whatever no row names, after a failure or a delete, is swept away later.
const (
	// MinObjectBytes keeps in the database what costs less there than a request
	// would. The indexes of what is to be moved have the same number.
	MinObjectBytes = 4096
	// ObjectGrace is how long an unused object stays, for a backup that began
	// while it was in use.
	ObjectGrace = 24 * time.Hour
	// claimWindow ends long before ObjectGrace, so that a claim cannot meet a sweep.
	claimWindow = time.Hour
	// parallelObjects is how many requests one call makes at once.
	parallelObjects = 8
)

// Errors of objects.
var (
	ErrObjectLost = errors.New("the bucket has lost or damaged an object")
	ErrNoBucket   = errors.New("this installation keeps logs and code in S3 storage; give its --s3-url and keys")
)

// Bucket is an object store.
type Bucket interface {
	Put(ctx context.Context, name string, data []byte) error
	// Get returns ErrObjectLost for a name that has no object.
	Get(ctx context.Context, name string) ([]byte, error)
	// Delete takes a name that has no object as deleted.
	Delete(ctx context.Context, name string) error
}

type object struct {
	Name        string `gorm:"primaryKey"`
	UnusedSince *time.Time
}

// UseBucket gives large blobs and log blocks a place outside the database.
// Call it before any other use.
func (db *DB) UseBucket(bucket Bucket) { db.bucket = bucket }

// HasBucket reports whether UseBucket was called.
func (db *DB) HasBucket() bool { return db.bucket != nil }

// An object's name ends with its checksum, and is never used twice.
func checksumSuffix(data []byte) string { return fmt.Sprintf("-%08x", crc32.ChecksumIEEE(data)) }

// PutObjects stores contents in the bucket, and returns their names. A
// transaction must then claim them.
func (db *DB) PutObjects(ctx context.Context, folder string, contents [][]byte) ([]string, error) {
	names, rows := make([]string, len(contents)), make([]object, len(contents))
	for i, data := range contents {
		names[i] = folder + "/" + rand.Text() + checksumSuffix(data)
		rows[i] = object{Name: names[i], UnusedSince: new(Now())}
	}
	if err := db.Write(ctx, func(tx *Tx) error { return tx.orm.CreateInBatches(rows, insertBatch).Error }); err != nil {
		return nil, err
	}
	return names, inParallel(ctx, len(names), func(ctx context.Context, i int) error { return db.bucket.Put(ctx, names[i], contents[i]) })
}

func (tx *Tx) claimObject(name string) error {
	result := tx.orm.Exec("UPDATE objects SET unused_since = NULL WHERE name = ? AND unused_since > ?", name, Now().Add(-claimWindow))
	if result.Error == nil && result.RowsAffected == 0 {
		return fmt.Errorf("the object %s was put too long ago to be used", name)
	}
	return result.Error
}

func getObject(ctx context.Context, bucket Bucket, name string) ([]byte, error) {
	if bucket == nil {
		return nil, ErrNoBucket
	}
	data, err := bucket.Get(ctx, name)
	if err == nil && !strings.HasSuffix(name, checksumSuffix(data)) {
		return nil, fmt.Errorf("%w: %s", ErrObjectLost, name)
	}
	return data, err
}

func inParallel(ctx context.Context, count int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelObjects)
	for i := range count {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

const objectIsNamed = `(EXISTS (SELECT 1 FROM blobs WHERE object = objects.name)
	OR EXISTS (SELECT 1 FROM log_bodies WHERE object = objects.name))`

// CheckBucket tells whether the objects in use can be read: ErrNoBucket without
// a bucket, and ErrObjectLost if it has none of a few, so is likely the wrong one.
func (db *DB) CheckBucket(ctx context.Context) error {
	const samples = 5
	var names []string
	err := db.reader.WithContext(ctx).Model(&object{}).Where(objectIsNamed).Limit(samples).Pluck("name", &names).Error
	for _, name := range names {
		if _, err = getObject(ctx, db.bucket, name); !errors.Is(err, ErrObjectLost) {
			break
		}
	}
	return err
}

// TryBucket puts an object, reads it and deletes it.
func (db *DB) TryBucket(ctx context.Context) error {
	names, err := db.PutObjects(ctx, "probes", [][]byte{[]byte("trainyard")})
	if err == nil {
		_, err = getObject(ctx, db.bucket, names[0])
	}
	if err != nil {
		return err
	}
	return db.deleteObjects(ctx, names)
}

// SweepObjects notes which objects have lost their rows, and deletes those
// that have been unused for ObjectGrace. Replicas may run it at once.
func (db *DB) SweepObjects(ctx context.Context, now time.Time) error {
	for after := ""; ; {
		var names []string
		err := db.reader.WithContext(ctx).Model(&object{}).Where("name > ? AND unused_since IS NULL AND NOT "+objectIsNamed, after).
			Order("name").Limit(insertBatch).Pluck("name", &names).Error
		if err != nil {
			return err
		}
		if len(names) == 0 {
			break
		}
		// No row comes to name an object that has lost one.
		err = db.Write(ctx, func(tx *Tx) error {
			return tx.orm.Model(&object{}).Where("name IN ?", names).Update("unused_since", now).Error
		})
		if err != nil {
			return err
		}
		after = names[len(names)-1]
	}
	for {
		var names []string
		err := db.reader.WithContext(ctx).Model(&object{}).Where("unused_since < ?", now.Add(-ObjectGrace)).
			Limit(insertBatch).Pluck("name", &names).Error
		if err != nil || len(names) == 0 {
			return err
		}
		if err := db.deleteObjects(ctx, names); err != nil {
			return err
		}
	}
}

func (db *DB) deleteObjects(ctx context.Context, names []string) error {
	if err := inParallel(ctx, len(names), func(ctx context.Context, i int) error { return db.bucket.Delete(ctx, names[i]) }); err != nil {
		return err
	}
	return db.Write(ctx, func(tx *Tx) error { return tx.orm.Where("name IN ?", names).Delete(&object{}).Error })
}

// movable is a row whose data may go to the bucket.
type movable struct {
	Key                 string
	SourceID, FirstLine int64
	Data                []byte
}

// MoveToBucket moves some large blobs and log blocks out of the database, and
// returns how many it found. A block that may yet be merged stays.
func (db *DB) MoveToBucket(ctx context.Context) (found int, err error) {
	const blobsPerMove, blocksPerMove = 8, 32 // a few megabytes of each
	large := fmt.Sprintf("length(data) >= %d", MinObjectBytes)
	orm := db.reader.WithContext(ctx)
	blobs, err := all[movable](orm.Table("blobs").Select("key, data").Where(large).Order("key").Limit(blobsPerMove))
	if err != nil {
		return 0, err
	}
	blocks, err := all[movable](orm.Table("log_bodies").Select("source_id, first_line, data").
		Joins("JOIN log_blocks USING (source_id, first_line) JOIN log_sources ON log_sources.id = source_id JOIN jobs ON jobs.id = job_id").
		Where(large).Where("log_blocks.bytes >= ? OR log_blocks.lines >= ? OR jobs.finished_at IS NOT NULL", logs.FullBlockBytes, logs.FullBlockLines).
		Order("source_id, first_line").Limit(blocksPerMove))
	if err != nil {
		return 0, err
	}
	return len(blobs) + len(blocks), errors.Join(db.move(ctx, "blobs", blobs), db.move(ctx, "log_bodies", blocks))
}

func (db *DB) move(ctx context.Context, table string, rows []movable) error {
	if len(rows) == 0 {
		return nil
	}
	contents := make([][]byte, len(rows))
	for i, row := range rows {
		contents[i] = row.Data
	}
	names, err := db.PutObjects(ctx, table, contents)
	if err != nil {
		return err
	}
	// A transaction for each row holds one lock, so it cannot deadlock with a delete of many.
	for i, row := range rows {
		err := db.Write(ctx, func(tx *Tx) error {
			// The row may have been replaced since it was read.
			same := tx.orm.Table(table).Where("data = ?", row.Data)
			if table == "blobs" {
				same = same.Where("key = ?", row.Key)
			} else {
				same = same.Where("source_id = ? AND first_line = ?", row.SourceID, row.FirstLine)
			}
			result := same.Updates(map[string]any{"data": []byte{}, "object": names[i]})
			if result.Error != nil || result.RowsAffected == 0 {
				return result.Error
			}
			return tx.claimObject(names[i])
		})
		if err != nil {
			return err
		}
	}
	return nil
}
