package s3_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob"
	"github.com/trainyard/trainyard/models/blob/s3"
	"github.com/trainyard/trainyard/models/blob/s3/s3test"
	"github.com/trainyard/trainyard/models/modelstest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadSettingsAreExplained(t *testing.T) {
	for address, want := range map[string]string{
		"s3://bucket/folder": "must be https://HOST/BUCKET", "127.0.0.1:9000/bucket": "must be https://HOST/BUCKET",
		"http://127.0.0.1": "must name the bucket", "http://id:hunter2@127.0.0.1/bucket": "must hold no keys",
		"http://127.0.0.1/bucket": "needs TRAINYARD_S3_ACCESS_KEY",
	} {
		if _, err := s3.New(s3.Config{URL: address}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", address, err)
		}
	}
}

// hooked is the real bucket, with something done after each put.
type hooked struct {
	models.Bucket
	afterPut func() error
}

func (h *hooked) Put(ctx context.Context, name string, data []byte) error {
	if err := h.Bucket.Put(ctx, name, data); err != nil || h.afterPut == nil {
		return err
	}
	return h.afterPut()
}

type rig struct {
	*testing.T
	db      *models.DB
	store   blob.Store
	bucket  *hooked
	objects func() []string
}

func large(fill byte) []byte { return bytes.Repeat([]byte{fill}, 1<<20) }

func (r rig) expectBlobs(want map[string][]byte, objects int) {
	r.Helper()
	if got, err := r.store.Get(r.Context(), slices.Collect(maps.Keys(want))); err != nil || !maps.EqualFunc(got, want, bytes.Equal) {
		r.Errorf("got other blobs, %v", err)
	}
	if got := r.objects(); len(got) != objects {
		r.Errorf("the bucket has %q, want %d objects", got, objects)
	}
}

func (r rig) move() {
	r.Helper()
	_, err := r.db.MoveToBucket(r.Context())
	check(r.T, err)
}

// sweep does what the sweeps of so long would.
func (r rig) sweep(length time.Duration) {
	check(r.T, errors.Join(r.db.SweepObjects(r.Context(), models.Now()), r.db.SweepObjects(r.Context(), models.Now().Add(length))))
}

const pastGrace = models.ObjectGrace + time.Minute

func TestSeaweedFS(t *testing.T) {
	server := s3test.Start(t)
	for name, test := range map[string]func(rig){"blobs": blobsMoveAndGo, "failures": failuresLeaveNothing, "logs": logBlocksMove} {
		t.Run(name, func(t *testing.T) {
			modelstest.Each(t, func(t *testing.T, db *models.DB) {
				folder := server.NewFolder()
				bucket, err := s3.New(folder)
				check(t, err)
				r := rig{t, db, blob.InDatabase(db), &hooked{Bucket: bucket}, func() []string { return server.Objects(t, folder) }}
				db.UseBucket(r.bucket)
				test(r)
			})
		})
	}
	t.Run("refusals", func(t *testing.T) {
		wrongKey, wrongBucket := server.NewFolder(), server.NewFolder()
		wrongKey.SecretKey, wrongBucket.URL = "wrong", strings.Replace(wrongBucket.URL, "/trainyard/", "/missing/", 1)
		for _, config := range []s3.Config{wrongKey, wrongBucket} {
			bucket, err := s3.New(config)
			check(t, err)
			if _, err := bucket.Get(t.Context(), "name"); !errors.Is(err, s3.ErrRefused) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func blobsMoveAndGo(r rig) {
	ctx := r.Context()
	r.db.UseBucket(nil)
	check(r.T, r.store.Put(ctx, map[string][]byte{"old": large(1)}))
	r.db.UseBucket(r.bucket)
	check(r.T, r.db.TryBucket(ctx))
	check(r.T, r.store.Put(ctx, map[string][]byte{"new": large(2), "small": {3}}))
	want := map[string][]byte{"old": large(1), "new": large(2), "small": {3}}
	r.expectBlobs(want, 1)
	r.move()
	r.sweep(pastGrace)
	r.expectBlobs(want, 2)

	want = map[string][]byte{"new": large(4)}
	check(r.T, errors.Join(r.store.Delete(ctx, []string{"old"}), r.store.Put(ctx, want)))
	r.sweep(models.ObjectGrace - time.Minute)
	r.expectBlobs(want, 3)
	r.sweep(pastGrace)
	r.expectBlobs(want, 1)

	check(r.T, r.db.CheckBucket(ctx))
	check(r.T, r.bucket.Put(ctx, r.objects()[0], large(5)))
	if _, err := r.store.Get(ctx, []string{"new"}); !errors.Is(err, models.ErrObjectLost) {
		r.Errorf("a changed object gives %v", err)
	}
	if r.db.UseBucket(nil); !errors.Is(r.db.CheckBucket(ctx), models.ErrNoBucket) {
		r.Error("the bucket is not missed")
	}
}

func failuresLeaveNothing(r rig) {
	// The answer to a put is lost.
	want := map[string][]byte{"kept": large(1)}
	r.bucket.afterPut = func() error { return errors.New("no answer") }
	check(r.T, r.store.Put(r.Context(), want))
	if _, err := r.db.MoveToBucket(r.Context()); err == nil {
		r.Error("a failed move passed for done")
	}
	// The transaction after a put fails.
	ctx, cancel := context.WithCancel(r.Context())
	r.bucket.afterPut = func() error { cancel(); return nil }
	if err := r.store.Put(ctx, map[string][]byte{"failed": large(2)}); err == nil {
		r.Error("a canceled put passed for done")
	}
	r.expectBlobs(want, 3)
	r.sweep(pastGrace)
	r.expectBlobs(want, 0)
}

func logBlocksMove(r rig) {
	ctx, store := r.Context(), r.db.LogStore()
	user, pool, source := &models.User{}, &models.Pool{}, &models.LogSource{}
	write := func(change func(*models.Tx) error) { check(r.T, r.db.Write(ctx, change)) }
	block := func(first int64, size int, fill byte) logs.Block {
		return logs.Block{Extent: logs.Extent{First: first, Lines: 1, Bytes: size}, Body: large(fill)}
	}
	expect := func(line int64, want []byte) {
		r.Helper()
		if got, found, err := store.Body(ctx, nil, source.ID, line); err != nil || !found || !bytes.Equal(got, want) {
			r.Errorf("line %d has %d other bytes, %v", line, len(got), err)
		}
	}
	job := &models.Job{WorkspaceID: 1, OwnerID: 1, PoolID: 1}
	write(func(tx *models.Tx) error {
		err := errors.Join(tx.CreateUser(user), tx.CreateWorkspace(&models.Workspace{OwnerID: 1}), tx.CreatePool(pool), tx.CreateJob(job))
		source.JobID = job.ID
		return errors.Join(err, tx.SaveLogSource(source), tx.AddLogBlock(source.ID, block(1, logs.FullBlockBytes, 1)), tx.AddLogBlock(source.ID, block(2, 9, 2)))
	})
	r.move()
	r.expectBlobs(nil, 1) // the loose block stays while its job runs
	expect(1, large(1))

	// It is merged while it is on its way.
	job.FinishedAt = new(models.Now())
	write(func(tx *models.Tx) error { return tx.SaveJob(job) })
	r.bucket.afterPut = func() error {
		return r.db.Write(ctx, func(tx *models.Tx) error {
			return errors.Join(tx.DeleteLogBlocks(source.ID, 2, 3), tx.AddLogBlock(source.ID, block(2, 9, 3)))
		})
	}
	r.move()
	r.bucket.afterPut = nil
	expect(2, large(3))
	r.move()
	r.sweep(pastGrace)
	r.expectBlobs(nil, 2)
	expect(2, large(3))

	for _, name := range r.objects()[:1] {
		check(r.T, r.bucket.Delete(ctx, name))
	}
	first, _, firstErr := store.Body(ctx, nil, source.ID, 1)
	second, _, secondErr := store.Body(ctx, nil, source.ID, 2)
	if check(r.T, errors.Join(firstErr, secondErr)); len(first)+len(second) != len(large(0)) {
		r.Error("a lost object must read as an empty block")
	}
	write(func(tx *models.Tx) error { return tx.DeleteJob(job.ID) })
	r.sweep(pastGrace)
	r.expectBlobs(nil, 0)
}
