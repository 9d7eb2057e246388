package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob"
	"github.com/trainyard/trainyard/rbac"
)

func hashOf(content string) string { return client.ChunkHash([]byte(content)) }

func listed(name, content string) client.NewUpload {
	return client.NewUpload{Files: []client.UploadFile{{Path: name, Kind: client.KindFile, Size: int64(len(content)), Chunks: []string{hashOf(content)}}}}
}

func (l *lab) send(who rbac.Caller, chunks ...entry) error {
	return l.PutChunks(l.t.Context(), who, "lab", bytes.NewReader(tarGzOf(l.t, chunks...)))
}

func (l *lab) lacks(who rbac.Caller, content string) bool {
	l.t.Helper()
	missing, err := l.MissingChunks(l.t.Context(), who, "lab", client.ChunkList{Chunks: []string{hashOf(content)}})
	check(l.t, err)
	return len(missing.Chunks) == 1
}

func (l *lab) maySubmit(who rbac.Caller, id string) bool {
	l.t.Helper()
	has, err := l.db.Read(l.t.Context()).HasUpload(l.workspace.ID, who.UserID, id)
	check(l.t, err)
	return has
}

func (l *lab) storedKeys() []string {
	who := models.Uploader{WorkspaceID: l.workspace.ID, OwnerID: l.author.UserID}
	chunks, err := l.db.Read(l.t.Context()).OldChunks(who, models.Now().AddDate(1, 0, 0), 10_000)
	check(l.t, err)
	return blobKeys(chunks)
}

func TestAHashOrAnIDGivesNoOneElseTheCode(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		ctx := t.Context()
		id := l.mustUpload(file("train.py", "private"))
		if l.lacks(l.author, "private") || !l.lacks(l.colleague, "private") {
			t.Error("only the author should be told that the chunk is there")
		}
		_, err := l.CreateUpload(ctx, l.colleague, "lab", listed("train.py", "private"))
		expectRefusal(t, err, 409, "have not sent")
		l.newJob(l.author, id)
		if !l.maySubmit(l.author, id) || l.maySubmit(l.colleague, id) || l.maySubmit(l.author, "\x00\xff") {
			t.Error("only the author should be able to submit the upload")
		}
		l.newJob(l.colleague, id)
		if !l.maySubmit(l.colleague, id) {
			t.Error("the owner of a clone should be able to submit its code again")
		}
		expectRefusal(t, l.WriteCode(ctx, l.workspace.ID+1, id, io.Discard), 404, "upload")
		expectRefusal(t, l.send(l.visitor, file(hashOf("x"), "x")), 403, "jobs.create")
		expectRefusal(t, l.send(l.other, file(hashOf("x"), "x")), 404, "workspace")
	})
}

func TestChunksAreVerified(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		ctx := t.Context()
		expectRefusal(t, l.send(l.author, file(hashOf("good"), "evil")), 400, "hash of its content")
		large := noise(1, client.ChunkBytes+1)
		expectRefusal(t, l.send(l.author, file(hashOf(large), large)), 400, "from 1 to")
		_, err := l.MissingChunks(ctx, l.author, "lab", client.ChunkList{Chunks: []string{"\x00"}})
		expectRefusal(t, err, 422, "chunks[0]")
		if !l.lacks(l.author, "good") {
			t.Fatal("a refused chunk was stored")
		}

		check(t, l.send(l.author, file(hashOf("good"), "good")))
		check(t, l.send(l.author, file(hashOf("good"), "good")))
		if keys := l.storedKeys(); len(keys) != 1 {
			t.Fatalf("one chunk is stored as %v", keys)
		}
		key := l.storedKeys()[0]
		for words, change := range map[string]func(*client.UploadFile){
			"do not add up":    func(f *client.UploadFile) { f.Size++ },
			"each started MiB": func(f *client.UploadFile) { f.Size = -1 },
			"SHA-256":          func(f *client.UploadFile) { f.Chunks = []string{"\x00"} },
			"the kind":         func(f *client.UploadFile) { f.Kind = "" },
		} {
			wrong := listed("a", "good")
			change(&wrong.Files[0])
			_, err := l.CreateUpload(ctx, l.author, "lab", wrong)
			expectRefusal(t, err, 422, words)
		}
		upload, err := l.CreateUpload(ctx, l.author, "lab", listed("a", "good"))
		check(t, err)
		l.expectCode(upload.ID, map[string]string{"a": "644 good"})

		packer, err := encoder()
		check(t, errors.Join(err, l.blobs.Put(ctx, map[string][]byte{key: packer.EncodeAll([]byte("evil"), nil)})))
		if err := l.WriteCode(ctx, l.workspace.ID, upload.ID, io.Discard); err == nil {
			t.Error("a damaged chunk was served")
		}
	})
}

func TestManySmallFilesComeBack(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		var entries []entry
		want := map[string]string{}
		for i := range 1300 {
			name, content := fmt.Sprintf("%d/%d", i%7, i), fmt.Sprint(i%1100)
			entries, want[name] = append(entries, file(name, content)), "644 "+content
		}
		l.expectCode(l.mustUpload(entries...), want)
	})
}

func TestOnlyUnusedCodeIsCollected(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		ctx := t.Context()
		used := l.mustUpload(file("a", "shared"), file("b", "used"))
		unused := l.mustUpload(file("a", "shared"), file("b", "unused"))
		check(t, l.send(l.author, file(hashOf("abandoned"), "abandoned")))
		job, keys := l.newJob(l.author, used), l.storedKeys()

		check(t, l.collect(ctx, models.Now().Add(models.UploadLife)))
		if !l.maySubmit(l.author, unused) || len(l.storedKeys()) != len(keys) {
			t.Fatal("something was collected within its life")
		}
		check(t, l.collect(ctx, models.Now().Add(2*models.UploadLife)))
		if l.maySubmit(l.author, unused) || !l.lacks(l.author, "unused") || !l.lacks(l.author, "abandoned") {
			t.Error("unused code was kept")
		}
		l.expectCode(used, map[string]string{"a": "644 shared", "b": "644 used"})

		check(t, l.db.Write(ctx, func(tx *models.Tx) error { return tx.DeleteJob(job.ID) }))
		check(t, l.collect(ctx, models.Now().Add(4*models.UploadLife)))
		if blobs, err := l.db.Read(ctx).Blobs(keys); err != nil || len(blobs)+len(l.storedKeys()) > 0 {
			t.Errorf("%d blobs and %d chunks outlived the job, %v", len(blobs), len(l.storedKeys()), err)
		}
	})
}

func TestAnOldUploadNeedsAJob(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		id := l.mustUpload(file("a", "a"))
		check(t, l.db.Write(t.Context(), func(tx *models.Tx) error { return tx.RenewUpload(id, models.Now().Add(-models.UploadLife)) }))
		if l.maySubmit(l.author, id) {
			t.Error("an upload that is about to be collected can be submitted")
		}
		job := l.newJob(l.author, id)
		if !l.maySubmit(l.author, id) {
			t.Error("a job's upload cannot be submitted")
		}
		check(t, l.db.Write(t.Context(), func(tx *models.Tx) error { return tx.DeleteJob(job.ID) }))
		check(t, l.JobDeleted(t.Context(), job))
		if !l.maySubmit(l.author, id) {
			t.Error("the job's deletion did not renew its upload")
		}
	})
}

// hookedStore runs something before a read, or fails a write.
type hookedStore struct {
	blob.Store
	beforeGet func()
	putError  error
}

func (h hookedStore) Get(ctx context.Context, keys []string) (map[string][]byte, error) {
	h.beforeGet()
	return h.Store.Get(ctx, keys)
}

func (h hookedStore) Put(ctx context.Context, blobs map[string][]byte) error {
	return errors.Join(h.Store.Put(ctx, blobs), h.putError)
}

func TestAnUploadDuringACollectionKeepsItsChunks(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		ctx := t.Context()
		l.newJob(l.author, l.mustUpload(file("a", "used")))
		check(t, l.send(l.author, file(hashOf("old"), "old")))
		keys := l.storedKeys()
		check(t, l.db.Write(ctx, func(tx *models.Tx) error { return tx.RenewChunks(keys, models.Now().Add(-48*time.Hour)) }))

		// The collector has listed the old chunks and is reading a manifest when the client is told that it need not send one.
		collector, told := *l.Service, false
		collector.blobs = hookedStore{Store: l.blobs, beforeGet: func() { told = !l.lacks(l.author, "old") }}
		check(t, collector.collect(ctx, models.Now()))
		upload, err := l.CreateUpload(ctx, l.author, "lab", listed("a", "old"))
		if !told || err != nil {
			t.Fatalf("told %v, then %v", told, err)
		}
		l.expectCode(upload.ID, map[string]string{"a": "644 old"})
	})
}

func TestAFailedWriteLeaksNoBlob(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		store := l.blobs
		l.blobs = hookedStore{Store: store, putError: errors.New("no answer")}
		expectRefusal(t, l.send(l.author, file(hashOf("a"), "a")), 500, "server failed")
		l.blobs = store
		leaked := l.storedKeys()
		if len(leaked) != 1 || !l.lacks(l.author, "a") {
			t.Fatal("the chunk should be recorded, and not count as stored")
		}
		id := l.mustUpload(file("a", "a"))
		l.newJob(l.author, id)
		check(t, l.collect(t.Context(), models.Now().Add(2*models.UploadLife)))
		if _, err := store.Get(t.Context(), leaked); !errors.Is(err, blob.ErrNotFound) || slices.Contains(l.storedKeys(), leaked[0]) {
			t.Errorf("the half-written chunk was kept: %v", err)
		}
		l.expectCode(id, map[string]string{"a": "644 a"})
	})
}
