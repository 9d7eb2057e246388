package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

var made = time.Date(2025, 5, 6, 7, 8, 10, 0, time.UTC)

func file(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg} }

func link(kind byte, name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: kind, Linkname: target}
}

// tarOf gives each file its name as content, and the set-user-id bit.
func tarOf(t *testing.T, headers ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, header := range headers {
		content := map[byte]string{tar.TypeReg: header.Name}[header.Typeflag]
		header.Size, header.Mode, header.ModTime = int64(len(content)), 0o4755, made
		must(t, w.WriteHeader(&header))
		_, err := io.WriteString(w, content)
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

// formats returns the same tool, inside a folder, in each format that Go can write.
func formats(t *testing.T) map[string][]byte {
	const tool = "fabric-1/bin/tool"
	plain := tarOf(t, file("._fabric-1"), file(tool), link(tar.TypeSymlink, "fabric-1/alias", "bin/tool"), link(tar.TypeLink, "fabric-1/twin", tool))
	var zipped, gzipped bytes.Buffer
	g, z := gzip.NewWriter(&gzipped), zip.NewWriter(&zipped)
	_, err := g.Write(plain)
	must(t, cmp.Or(err, g.Close()))
	for _, entry := range []struct {
		name, content string
		mode          os.FileMode
	}{{tool, tool, 0o755}, {`fabric-1\alias`, "bin/tool", os.ModeSymlink}, {"fabric-1/twin", tool, 0o644}, {"__MACOSX/x", "", 0o644}} {
		header := &zip.FileHeader{Name: entry.name, Modified: made, Method: zip.Deflate}
		header.SetMode(entry.mode)
		w, err := z.CreateHeader(header)
		must(t, err)
		_, err = io.WriteString(w, entry.content)
		must(t, err)
	}
	must(t, z.Close())
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	return map[string][]byte{"tar": plain, "gzip": gzipped.Bytes(), "zstd": encoder.EncodeAll(plain, nil), "zip": zipped.Bytes()}
}

// install also holds Check to the same answer, and a failure to leaving nothing.
func install(t *testing.T, data []byte, checksum string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	target := filepath.Join(dir, "target")
	err := Install(bytes.NewReader(data), checksum, dir, target, false)
	if checked := Check(bytes.NewReader(data), checksum, dir); fmt.Sprint(checked) != fmt.Sprint(err) {
		t.Errorf("Check says %v, and Install %v", checked, err)
	}
	if left, _ := os.ReadDir(dir); err != nil && len(left) > 0 || len(left) > 1 {
		t.Errorf("after %v there is %v", err, left)
	}
	return target, err
}

func TestEachFormatUnpacks(t *testing.T) {
	for name, data := range formats(t) {
		dir, err := install(t, data, sum(data))
		must(t, err)
		for _, path := range []string{"bin/tool", "alias", "twin"} {
			if content, err := os.ReadFile(filepath.Join(dir, path)); string(content) != "fabric-1/bin/tool" {
				t.Errorf("%s: %s holds %q: %v", name, path, content, err)
			}
		}
		if info, err := os.Stat(filepath.Join(dir, "bin/tool")); err != nil || info.Mode()&^0o055 != 0o500 || !info.ModTime().Equal(made) {
			t.Errorf("%s: the tool is %v: %v", name, info, err)
		}
	}
	data := tarOf(t, file("./bin/tool"))
	dir, err := install(t, data, sum(data))
	if _, missing := os.Stat(filepath.Join(dir, "bin/tool")); cmp.Or(err, missing) != nil {
		t.Errorf("a lone bin was taken for wrapping: %v", cmp.Or(err, missing))
	}
}

func TestAHalfCopiedArchiveIsRefusedUnderEitherChecksum(t *testing.T) {
	for name, data := range formats(t) {
		cuts := []int{0, 3, len(data) / 2, len(data) - 5}
		if name == "tar" {
			cuts = []int{0, 3, 520, 1024, 2048} // also between two entries
		}
		for _, cut := range cuts {
			if _, err := install(t, data[:cut], sum(data)); !errors.Is(err, ErrChecksum) {
				t.Errorf("%s cut at %d, under the whole's checksum: %v", name, cut, err)
			}
			if _, err := install(t, data[:cut], sum(data[:cut])); !errors.As(err, new(Damage)) {
				t.Errorf("%s cut at %d, under its own checksum: %v", name, cut, err)
			}
		}
		broken := errors.New("the line broke")
		if err := Check(io.MultiReader(bytes.NewReader(data[:50]), iotest.ErrReader(broken)), sum(data), t.TempDir()); !errors.Is(err, broken) {
			t.Errorf("%s from a broken source: %v", name, err)
		}
	}
}

func TestEntriesThatWouldLeaveTheFolderAreRefused(t *testing.T) {
	outside := t.TempDir()
	for want, headers := range map[string][]tar.Header{
		`"../up" lies outside`:      {file("../up")},
		"lies outside the archive":  {file(outside + "/absolute")},
		"lies inside a link":        {link(tar.TypeSymlink, "door", outside), file("door/through")},
		"both a folder and a file":  {file("a/b"), link(tar.TypeSymlink, "a", outside)},
		"hard link to a file that":  {file("a"), link(tar.TypeLink, "b", "../elsewhere")},
		"device, pipe or other":     {{Name: "pipe", Typeflag: tar.TypeFifo}},
		"that Linux does not allow": {file(strings.Repeat("n", 256))},
		"holds no file":             {{Name: "empty/", Typeflag: tar.TypeDir}},
	} {
		data := tarOf(t, headers...)
		if _, err := install(t, data, sum(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("an archive wrote %v", left)
	}
}
