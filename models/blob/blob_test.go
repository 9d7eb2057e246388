package blob_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob"
	"github.com/trainyard/trainyard/models/modelstest"
)

func TestBlobsComeBackUntilDeleted(t *testing.T) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		store, ctx := blob.InDatabase(db), t.Context()
		want := map[string][]byte{"empty": nil, "large": bytes.Repeat([]byte{0, 0xff}, 2<<20), "replaced": []byte("new")}
		for i := range 1200 {
			want[fmt.Sprint("small/", i)] = fmt.Append(nil, i)
		}
		keys := slices.Collect(maps.Keys(want))
		if err := errors.Join(store.Put(ctx, map[string][]byte{"replaced": []byte("old"), "kept": {1}}), store.Put(ctx, want)); err != nil {
			t.Fatal(err)
		}
		if got, err := store.Get(ctx, keys); err != nil || !maps.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %d other blobs, %v", len(got), err)
		}
		if err := store.Delete(ctx, append(keys, "never there")); err != nil {
			t.Fatal(err)
		}
		if left, err := db.Read(ctx).Blobs(append(keys, "kept")); err != nil || len(left) != 1 || left[0].Key != "kept" {
			t.Errorf("%d blobs are left, %v", len(left), err)
		}
		if _, err := store.Get(ctx, []string{"kept", "large"}); !errors.Is(err, blob.ErrNotFound) {
			t.Errorf("a deleted blob gives %v", err)
		}
	})
}
