package files

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/service"
)

// The values here are written out, as in docs/limits.md, so that lowering a constant fails a test.

func TestLimitOfAnUploadsSize(t *testing.T) {
	t.Parallel()
	l, chunk := newLab(t, modelstest.SQLite(t)), noise(1, client.ChunkBytes)
	hash, crumb := client.ChunkHash([]byte(chunk)), client.ChunkHash([]byte("x"))
	check(t, l.PutChunks(t.Context(), l.author, "lab", bytes.NewReader(tarOf(t, file(hash, chunk), file(crumb, "x")))))
	full := client.NewUpload{Files: []client.UploadFile{{Path: "weights", Kind: client.KindFile, Size: 2 << 30, Chunks: slices.Repeat([]string{hash}, 2048)}}}
	if upload, err := l.CreateUpload(t.Context(), l.author, "lab", full); err != nil || upload.Size != 2<<30 {
		t.Errorf("at the edge: %+v, %v", upload, err)
	}
	full.Files = append(full.Files, client.UploadFile{Path: "x", Kind: client.KindFile, Size: 1, Chunks: []string{crumb}})
	_, err := l.CreateUpload(t.Context(), l.author, "lab", full)
	expectRefusal(t, err, 413, "2 GiB")
}

// Uploads and chunk requests are held to their sizes by this reader.
func TestLimitOfAStream(t *testing.T) {
	for text, want := range map[string]error{"1234": nil, "12345": io.ErrShortBuffer} {
		if got, err := io.ReadAll(limit(strings.NewReader(text), 4, io.ErrShortBuffer)); err != want || err == nil && string(got) != text {
			t.Errorf("%s gave %q, %v", text, got, err)
		}
	}
}

func TestLimitsOfOutputs(t *testing.T) {
	t.Parallel()
	l := newLab(t, modelstest.SQLite(t))
	ref := service.JobRef{Workspace: "lab", ID: l.newJob(l.author, "").ID}
	top := filepath.Join(l.outputDirs, fmt.Sprint(ref.ID))

	deepest := strings.Repeat("d/", 64)
	check(t, os.MkdirAll(filepath.Join(top, deepest, "d"), 0o755))
	for _, name := range []string{deepest + "kept", deepest + "d/deep"} {
		check(t, os.WriteFile(filepath.Join(top, name), []byte("x"), 0o644))
	}
	if got := l.archived(ref, ""); got[deepest+"kept"] != "644 x" || got[deepest+"d/deep"] != "" || !strings.Contains(got[client.LeftOutFile], "64 folders") {
		t.Errorf("the archive has %q and %q, and the notes %q", got[deepest+"kept"], got[deepest+"d/deep"], got[client.LeftOutFile])
	}
	if got := l.archived(ref, deepest+"d"); got["deep"] != "644 x" {
		t.Errorf("the deep folder's own archive has %q", got)
	}

	for entries := 2; entries <= 10_001; entries++ {
		check(t, os.Link(filepath.Join(top, deepest, "kept"), filepath.Join(top, fmt.Sprint(entries))))
		if entries >= 10_000 {
			if list, err := l.Outputs(t.Context(), l.author, ref, ""); err != nil || len(list.Entries) != 10_000 || list.Truncated != (entries > 10_000) {
				t.Errorf("of %d entries %d are listed, truncated %t: %v", entries, len(list.Entries), list.Truncated, err)
			}
		}
	}
}
