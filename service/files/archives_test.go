package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models/modelstest"
)

func TestEveryFormatKeepsContentModesAndLinks(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		weights, exact := noise(1, 5*client.ChunkBytes+7), noise(2, client.ChunkBytes)
		ids := map[string]bool{}
		for _, pack := range formats {
			upload, err := l.upload(pack(t, dir("./"), dir("./project/"), file("./project/weights", weights), file("project/exact", exact),
				program("project/bin/run", "#!/bin/sh"), file("project/empty", ""), dir("project/logs/"), link("project/bin/w", "../weights"),
				file("project/训练 \n.py", "old"), file("project/训练 \n.py", "new"), file("__MACOSX/._project", "x")))
			check(t, err)
			if want := int64(len(weights) + len(exact) + 12); upload.Files != 6 || upload.Size != want {
				t.Errorf("got %+v, want 6 files of %d bytes", upload, want)
			}
			l.expectCode(upload.ID, map[string]string{"weights": "644 " + weights, "exact": "644 " + exact, "bin/run": "755 #!/bin/sh",
				"empty": "644 ", "logs/": "", "bin/w": "-> ../weights", "训练 \n.py": "644 new"})
			ids[upload.ID] = true
		}
		if len(ids) != 1 {
			t.Errorf("the same files got the ids %v", ids)
		}
	})
}

func TestOnlyAFolderAroundEverythingIsDropped(t *testing.T) {
	l := newLab(t, modelstest.SQLite(t))
	l.expectCode(l.mustUpload(file("train.py", "a")), map[string]string{"train.py": "644 a"})
	l.expectCode(l.mustUpload(file("src/a", "a"), file("b", "b")), map[string]string{"src/a": "644 a", "b": "644 b"})
	l.expectCode(l.mustUpload(file("top/src/a", "a")), map[string]string{"src/a": "644 a"})
	hardLink := entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: "b", Linkname: "./a"}}
	l.expectCode(l.mustUpload(file("a", "same"), hardLink), map[string]string{"a": "644 same", "b": "644 same"})
}

func TestAnArchiveCannotLeaveItsFolder(t *testing.T) {
	l := newLab(t, modelstest.SQLite(t))
	for name, c := range map[string]struct {
		words   string
		entries []entry
	}{
		"climbing":          {"relative path", []entry{file("../x", "x")}},
		"climbing later":    {"relative path", []entry{file("a/../../x", "x")}},
		"absolute":          {"relative path", []entry{file("/x", "x")}},
		"absolute link":     {"leads outside", []entry{link("l", "/x")}},
		"climbing link":     {"leads outside", []entry{link("l", "..")}},
		"chain of links":    {"leads outside", []entry{link("here", "."), link("up", "here/..")}},
		"out of the top":    {"leads outside", []entry{link("top/l", "../x")}},
		"through a link":    {"below the link", []entry{link("l", "."), link("l/up", "..")}},
		"deep under a file": {"below the file", []entry{file("f", ""), file("f/a/b/c", "")}},
		"pipe":              {"special file", []entry{{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "p"}}}},
		"not text":          {"UTF-8", []entry{file("a\xff", "")}},
		"long name":         {"longer than 255", []entry{file(strings.Repeat("n", 256), "")}},
		"long path":         {"longer than 1024", []entry{file(strings.Repeat("n/", 512)+"n", "")}},
		"nothing in it":     {"no files", nil},
	} {
		for format, pack := range formats {
			t.Run(name+" in "+format, func(t *testing.T) {
				_, err := l.upload(pack(t, c.entries...))
				expectRefusal(t, err, 422, c.words)
			})
		}
	}
	_, err := l.upload(zipOf(t, file(`..\x`, "x")))
	expectRefusal(t, err, 422, "relative path")
	_, err = l.upload(tarOf(t, entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: "h", Linkname: "/x"}}))
	expectRefusal(t, err, 422, "hard link")
}

func TestADamagedArchiveIsTheSendersFault(t *testing.T) {
	l := newLab(t, modelstest.SQLite(t))
	for format, pack := range formats {
		whole := pack(t, file("a", noise(1, 9000)))
		_, err := l.upload(whole[:5000])
		expectRefusal(t, err, 400, "cut short")
		_, err = l.UploadArchive(t.Context(), l.author, "lab", io.MultiReader(bytes.NewReader(whole[:5000]), iotest.ErrReader(errors.New("reset"))))
		expectRefusal(t, err, 400, "cut short")
		if format != "tar" { // which has no checksum of content
			whole[5000]++
			_, err = l.upload(whole)
			expectRefusal(t, err, 400, "damaged")
		}
	}
	for _, text := range []string{"print(1)", noise(1, 2000)} {
		_, err := l.upload([]byte(text))
		expectRefusal(t, err, 400, "zip, tar or tar.gz")
	}
}

func TestLimitsHoldBeforeContentIsRead(t *testing.T) {
	l := newLab(t, modelstest.SQLite(t))
	var header bytes.Buffer
	check(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "huge", Size: client.MaxUploadBytes + 1}))
	_, err := l.upload(header.Bytes())
	expectRefusal(t, err, 413, "2 GiB unpacked")

	var bomb bytes.Buffer
	zipped := zip.NewWriter(&bomb)
	for _, name := range []string{"a", "b"} {
		_, err = zipped.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: client.MaxUploadBytes/2 + 1})
		check(t, err)
	}
	check(t, zipped.Close())
	_, err = l.upload(bomb.Bytes())
	expectRefusal(t, err, 413, "2 GiB unpacked")

	many := make([]entry, client.MaxUploadFiles+1)
	for i := range many {
		many[i] = file(fmt.Sprint(i), "")
	}
	_, err = l.upload(tarOf(t, many...))
	expectRefusal(t, err, 413, "100000 files")
	if upload, err := l.upload(zipOf(t, many[1:]...)); err != nil || upload.Files != client.MaxUploadFiles {
		t.Errorf("at the limit: %+v, %v", upload, err)
	}

	deep := make([]entry, 300)
	for i := range deep {
		deep[i] = file(fmt.Sprint(i, strings.Repeat("/d", 400)), "")
	}
	_, err = l.upload(tarOf(t, deep...))
	expectRefusal(t, err, 413, "100000 files")
}

func TestAFormJoinsFilesAndArchives(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		ctx := t.Context()
		draft, err := l.NewDraft(ctx, l.author, "lab")
		check(t, err)
		check(t, draft.AddFile(ctx, "run.sh", strings.NewReader("#!/bin/sh")))
		check(t, draft.AddFile(ctx, "lib/c", strings.NewReader("")))
		check(t, draft.AddArchive(ctx, "a.zip", bytes.NewReader(zipOf(t, dir("a/lib/"), file("a/lib/a", "a")))))
		check(t, draft.AddArchive(ctx, "b.tar", bytes.NewReader(tarOf(t, dir("b/lib/"), file("b/lib/b", "b")))))
		expectRefusal(t, draft.AddFile(ctx, "../x", strings.NewReader("")), 422, "relative path")
		expectRefusal(t, draft.AddFile(ctx, "nul\x00", strings.NewReader("")), 422, "UTF-8")
		expectRefusal(t, draft.AddFile(ctx, "cut", iotest.ErrReader(io.ErrUnexpectedEOF)), 400, "cut short")
		upload, err := draft.Commit(ctx)
		check(t, err)
		l.expectCode(upload.ID, map[string]string{"run.sh": "755 #!/bin/sh", "lib/": "", "lib/a": "644 a", "lib/b": "644 b", "lib/c": "644 "})

		check(t, draft.AddFile(ctx, "run.sh", strings.NewReader("another")))
		_, err = draft.Commit(ctx)
		expectRefusal(t, err, 422, "appears twice")
	})
}
