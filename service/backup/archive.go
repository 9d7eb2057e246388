// Package backup writes a whole installation to one stream, and restores it,
// on either kind of database.
//
// A backup is a tar archive in zstd. It has, in this order: manifest.json; pages
// of rows as tables/NAME/N; the local pool's outputs/; and end.sha256, with the
// digest of all of the archive before it.
package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/trainyard/trainyard/models"
)

const (
	format       = 1
	manifestName = "manifest.json"
	tablesFolder = "tables"
	// outputsFolder has the same name in the data folder.
	outputsFolder = "outputs"
	endName       = "end.sha256"
	// maxPageBytes is far above a page of rows, and keeps a damaged size from taking all memory.
	maxPageBytes = 1 << 30
)

// ErrDamaged is a backup that cannot be trusted.
var ErrDamaged = errors.New("the backup is damaged or cut short")

// Manifest describes a backup.
type Manifest struct {
	Format  int           `json:"format"`
	Program string        `json:"program"`
	Time    time.Time     `json:"time"`
	Schema  models.Schema `json:"schema"`
	// KeyID names the current secret key, even if Keys, that one and the previous ones, are left out.
	KeyID string   `json:"key_id"`
	Keys  []string `json:"keys,omitempty"`
}

// Summary says what a backup holds.
type Summary struct {
	Manifest
	Jobs, Rows               int64
	OutputFiles, OutputBytes int64
	// Notes are what its owner should know, and Faults what it lacks that it should have.
	Notes, Faults []string
}

func (s *Summary) countRows(table string, rows int) {
	if s.Rows += int64(rows); table == "jobs" {
		s.Jobs += int64(rows)
	}
}

type writer struct {
	*tar.Writer
	packer *zstd.Encoder
	digest hash.Hash
	time   time.Time
}

func newWriter(out io.Writer, at time.Time) (*writer, error) {
	// Most bytes are log blocks and checkpoints, which more effort would not shrink.
	packer, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2))
	digest := sha256.New()
	return &writer{tar.NewWriter(io.MultiWriter(packer, digest)), packer, digest, at}, err
}

func (w *writer) add(name string, data []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600, ModTime: w.time}); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}

// finish is for a whole backup only: one without its end is refused.
func (w *writer) finish() error {
	// The digest covers the end's own header, since a reader has had that by then.
	if err := w.WriteHeader(&tar.Header{Name: endName, Size: 2 * sha256.Size, Mode: 0o600, ModTime: w.time}); err != nil {
		return err
	}
	if _, err := w.Write(hex.AppendEncode(nil, w.digest.Sum(nil))); err != nil {
		return err
	}
	return errors.Join(w.Close(), w.packer.Close())
}

type reader struct {
	entries  *tar.Reader
	unpacker *zstd.Decoder
	digest   hash.Hash
	manifest Manifest
}

func damaged(err error) error { return fmt.Errorf("%w (%v)", ErrDamaged, err) } // an EOF must not pass for the end

// newReader reads up to the manifest. The caller closes the unpacker.
func newReader(in io.Reader) (*reader, error) {
	unpacker, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	r := &reader{unpacker: unpacker, digest: sha256.New()}
	r.entries = tar.NewReader(io.TeeReader(unpacker, r.digest))
	header, err := r.entries.Next()
	if err != nil || header.Name != manifestName {
		return nil, errors.New("this is not a file that `trainyard backup` wrote, or its start is damaged; give the file as it was, not unpacked")
	}
	data, err := r.content(header)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &r.manifest); err != nil {
		return nil, damaged(err)
	}
	if r.manifest.Format != format {
		return nil, fmt.Errorf("the backup has format %d, from Trainyard %s: restore it with that version or a newer one", r.manifest.Format, r.manifest.Program)
	}
	return r, nil
}

// Read reads the current entry.
func (r *reader) Read(into []byte) (int, error) {
	n, err := r.entries.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func (r *reader) content(header *tar.Header) ([]byte, error) {
	if header.Size > maxPageBytes {
		return nil, damaged(fmt.Errorf("%q has %d bytes", header.Name, header.Size))
	}
	return io.ReadAll(r)
}

// next returns the next entry, or nil once the whole backup has proved sound.
func (r *reader) next() (*tar.Header, error) {
	header, err := r.entries.Next()
	if err != nil {
		return nil, damaged(err)
	}
	if header.Name != endName {
		return header, nil
	}
	want := hex.AppendEncode(nil, r.digest.Sum(nil))
	got, err := r.content(header)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(got, want) {
		return nil, damaged(errors.New("its checksum is wrong"))
	}
	if _, err := r.entries.Next(); !errors.Is(err, io.EOF) {
		return nil, damaged(errors.New("its end is wrong"))
	}
	if rest, err := io.Copy(io.Discard, r.unpacker); err != nil || rest > 0 {
		return nil, damaged(errors.New("its end is wrong, or something follows it"))
	}
	return nil, nil
}
