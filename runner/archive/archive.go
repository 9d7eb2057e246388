// Package archive checks and unpacks runtime archives. The server and the runners
// read them by the same rules, so one that the server has accepted also unpacks.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	// MaxEntries and MaxUnpackedBytes are several times CUDA with PyTorch, and stop an archive that would fill a disk.
	MaxEntries       = 2_000_000
	MaxUnpackedBytes = 256 << 30
	// maxPathBytes and maxNameBytes are Linux's limits.
	maxPathBytes, maxNameBytes = 4095, 255
	// maxZstdWindow is that of zstd --long, and bounds the memory that reading takes.
	maxZstdWindow = 128 << 20
)

// ErrChecksum says that an archive is not the one that its checksum names.
var ErrChecksum = errors.New("the archive does not match its checksum")

// Damage is a fault in an archive's own bytes.
type Damage struct{ error }

func (d Damage) Unwrap() error { return d.error }

// visitor is given each entry, under a clean name inside the archive's top.
type visitor func(header *tar.Header, content io.Reader) error

// Check reads a whole archive, and returns what would keep it from unpacking.
// A zip is first copied into the folder spool, since its index is at its end.
func Check(source io.Reader, checksum, spool string) error {
	return walk(source, checksum, spool, func(_ *tar.Header, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

// walk blames first the source, then the checksum, and only then the content.
func walk(source io.Reader, checksum, spool string, visit visitor) error {
	hash := sha256.New()
	watched := &watchedReader{Reader: io.TeeReader(source, hash)}
	rules := &rules{visit: visit, seed: maphash.MakeSeed(), kinds: map[uint64]byte{}}
	err := readEntries(bufio.NewReaderSize(watched, 1<<20), spool, rules.admit)
	if _, ofDisk := errors.AsType[*fs.PathError](err); ofDisk && watched.err == nil {
		return err
	}
	if watched.err == nil {
		_, _ = io.Copy(io.Discard, watched) // a failure is kept in watched
	}
	switch sum := hex.EncodeToString(hash.Sum(nil)); {
	case watched.err != nil:
		return watched.err
	case sum != checksum:
		return fmt.Errorf("%w: its %d bytes have the SHA-256 %s", ErrChecksum, watched.size, sum)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Damage{errors.New("it ends too soon, as a half-copied file does")}
	case err != nil:
		return Damage{err}
	case rules.files == 0:
		return Damage{errors.New("it holds no file")}
	}
	return nil
}

type watchedReader struct {
	io.Reader
	size int64
	err  error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.size += int64(n); err != nil && err != io.EOF { //nolint:errorlint // a wrapped one is a broken source
		r.err = err
	}
	return n, err
}

func readEntries(source *bufio.Reader, spool string, visit visitor) error {
	magic, _ := source.Peek(10) // a shorter file is refused as a tar
	switch {
	case bytes.HasPrefix(magic, []byte("PK\x03\x04")):
		return readZip(source, spool, visit)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		plain, err := gzip.NewReader(source)
		if err != nil {
			return err
		}
		return readTar(plain, visit)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(magic, []byte("\x50\x2a\x4d\x18")):
		plain, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		defer plain.Close()
		return readTar(plain, visit)
	case bytes.HasPrefix(magic, []byte("BZh")) && bytes.HasSuffix(magic, []byte("1AY&SY")):
		return readTar(bzip2.NewReader(source), visit)
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ")):
		return errors.New("it is compressed with xz; pack it with gzip, zstd or bzip2")
	}
	return readTar(source, visit)
}

func readTar(source io.Reader, visit visitor) error {
	counted := &watchedReader{Reader: source}
	entries := tar.NewReader(counted)
	for first := true; ; first = false {
		before := counted.size
		header, err := entries.Next()
		switch {
		case err == io.EOF && counted.size-before < 512 && !first: //nolint:errorlint // as in the tar package
			return io.ErrUnexpectedEOF // it was cut between two entries, and lacks its end mark
		case err == io.EOF: //nolint:errorlint // as in the tar package
			_, err = io.Copy(io.Discard, io.LimitReader(source, MaxUnpackedBytes)) // to the compression's own checksum
			return err
		case first && (errors.Is(err, tar.ErrHeader) || counted.size < 512 && counted.err == nil):
			return errors.New("it is no tar, tar.gz, tar.zst, tar.bz2 or zip")
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return err
		case header.Typeflag != tar.TypeXGlobalHeader:
			if err := visit(header, entries); err != nil {
				return err
			}
		}
	}
}

func readZip(source io.Reader, spool string, visit visitor) error {
	file, err := os.CreateTemp(spool, "zip-")
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	removal := os.Remove(file.Name()) // without a name, a crash leaves nothing
	size, err := io.Copy(file, source)
	if err = cmp.Or(removal, err); err != nil {
		return err
	}
	index, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("its index cannot be read, as with a half-copied file: %w", err)
	}
	for _, entry := range index.File {
		if err := visitZipEntry(entry, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZipEntry(entry *zip.File, visit visitor) error {
	const encrypted = 1
	if entry.Flags&encrypted != 0 {
		return fmt.Errorf("%.200q is encrypted; pack it without a password", entry.Name)
	}
	content, err := entry.Open()
	if err != nil {
		return fmt.Errorf("%.200q: %w", entry.Name, err)
	}
	defer func() { _ = content.Close() }() // reads report the checksum
	// Some Windows tools write backslashes.
	header := &tar.Header{Name: strings.ReplaceAll(entry.Name, `\`, "/"), Mode: int64(entry.Mode().Perm()), ModTime: entry.Modified, Typeflag: tar.TypeFifo}
	switch mode := entry.Mode(); {
	case mode.IsDir() || strings.HasSuffix(header.Name, "/"):
		header.Typeflag = tar.TypeDir
	case mode.IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, int64(min(entry.UncompressedSize64, MaxUnpackedBytes+1))
	case mode&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(content, maxPathBytes+1))
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	}
	return visit(header, content)
}

// rules admit only entries that stay inside the archive's top, and that no earlier one is in the way of.
type rules struct {
	visit visitor
	seed  maphash.Seed
	// kinds has the type of each path so far, by its hash, which keeps millions of them small.
	kinds                map[uint64]byte
	entries, files, size int64
}

func (r *rules) admit(header *tar.Header, content io.Reader) error {
	refuse := func(why string) error { return fmt.Errorf("%.200q %s", header.Name, why) }
	parts := strings.Split(header.Name, "/")
	name := path.Clean(header.Name)
	if header.Typeflag == tar.TypeGNUSparse {
		header.Typeflag = tar.TypeReg
	}
	switch r.entries, r.size = r.entries+1, r.size+min(header.Size, MaxUnpackedBytes+1); {
	case r.entries > MaxEntries || r.size > MaxUnpackedBytes:
		return fmt.Errorf("it unpacks to more than %d entries or %d GiB", MaxEntries, MaxUnpackedBytes>>30)
	case path.IsAbs(name) || slices.Contains(parts, ".."):
		return refuse("lies outside the archive's folder; pack it with relative paths, as tar -C FOLDER . does")
	case len(name) > maxPathBytes || len(header.Linkname) > maxPathBytes || strings.ContainsRune(name+header.Linkname, 0) ||
		slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxNameBytes }):
		return refuse(fmt.Sprintf("has a name or a target that Linux does not allow: it takes %d bytes in a name, %d in a path, and no NUL", maxNameBytes, maxPathBytes))
	case name == "." && header.Typeflag == tar.TypeDir, parts[0] == "__MACOSX", strings.HasPrefix(name, "._") && !strings.Contains(name, "/"):
		_, err := io.Copy(io.Discard, content) // the top itself, and what macOS puts beside it
		return err
	}
	for parent := name; parent != "."; {
		parent = path.Dir(parent)
		if key := maphash.String(r.seed, parent); cmp.Or(r.kinds[key], tar.TypeDir) == tar.TypeDir {
			r.kinds[key] = tar.TypeDir
		} else {
			return refuse("lies inside a link or a file")
		}
	}
	kind, key := header.Typeflag, maphash.String(r.seed, name)
	switch earlier := r.kinds[key]; {
	case name == "." || earlier != 0 && (earlier == tar.TypeDir) != (kind == tar.TypeDir):
		return refuse("is both a folder and a file")
	case kind == tar.TypeLink:
		header.Linkname = path.Clean(header.Linkname)
		if kind = r.kinds[maphash.String(r.seed, header.Linkname)]; kind != tar.TypeReg && kind != tar.TypeSymlink {
			return refuse("is a hard link to a file that the archive does not have")
		}
		if header.Linkname == name {
			return nil // tar writes this for a file that it was given twice
		}
	case kind == tar.TypeSymlink && header.Linkname == "":
		return refuse("is a link to nothing")
	case kind == tar.TypeReg:
		r.files++
	case kind != tar.TypeDir && kind != tar.TypeSymlink:
		return refuse("is a device, pipe or other special file")
	}
	r.kinds[key], header.Name = kind, name
	return r.visit(header, content)
}
