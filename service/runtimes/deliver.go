package runtimes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob"
	"github.com/trainyard/trainyard/runner/archive"
	"github.com/trainyard/trainyard/runner/wire"
)

// How runtimes reach runners, and how what is left of deleted ones goes.

const (
	sweepTopic    = "runtimes"
	sweepInterval = 10 * time.Minute
	// uploadPatience is how long an upload may be silent before it counts as cut off.
	uploadPatience = time.Hour
)

// ErrLost says that the server no longer has an archive whole.
var ErrLost = errors.New("the server has lost the runtime's archive")

// ForRunner describes a version. With shared, it first unpacks an archive on this machine, unless that has been done.
func (s *Service) ForRunner(ctx context.Context, version *models.RuntimeVersion, shared bool) (wire.Runtime, error) {
	shown := wire.Runtime{
		ID: version.ID, Name: version.Name, Version: version.Version, Env: version.Env,
		Path: version.Path, Conda: version.Kind == client.RuntimeConda, SHA256: version.SHA256,
	}
	if !shared || version.Kind != client.RuntimeArchive {
		return shown, nil
	}
	// It goes on for the next job even if this one is stopped.
	done := s.unpacking.DoChan(version.SHA256, func() (any, error) { return nil, s.unpack(context.WithoutCancel(ctx), version) })
	select {
	case <-ctx.Done():
		return shown, ctx.Err()
	case result := <-done:
		ofDisk, isOfDisk := errors.AsType[*fs.PathError](result.Err)
		switch {
		case isOfDisk:
			shown.Problem = "the server cannot unpack it: " + ofDisk.Err.Error()
		case errors.Is(result.Err, ErrLost) || errors.Is(result.Err, archive.ErrChecksum):
			shown.Problem = result.Err.Error()
		default:
			shown.Unpacked = true
			return shown, result.Err
		}
		return shown, nil
	}
}

func (s *Service) unpack(ctx context.Context, version *models.RuntimeVersion) error {
	target := filepath.Join(s.Unpacked, version.SHA256)
	if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return archive.Install(&chunkReader{ctx: ctx, blobs: s.blobs, version: version}, version.SHA256, s.Staging, target, true)
}

// Archive returns, from an offset, the archive of a version that a job has loaded.
func (s *Service) Archive(ctx context.Context, job *models.Job, id, offset int64) (io.Reader, error) {
	version, err := s.DB.Read(ctx).RuntimeVersion(id)
	if errors.Is(err, models.ErrNotFound) || err == nil && (offset < 0 || !slices.Contains(job.Runtimes, version.Reference())) {
		return nil, ErrLost
	}
	return &chunkReader{ctx: ctx, blobs: s.blobs, version: version, offset: offset}, err
}

// chunkReader holds one blob of an archive at a time.
type chunkReader struct {
	ctx     context.Context
	blobs   blob.Store
	version *models.RuntimeVersion
	offset  int64
	rest    []byte
}

func (r *chunkReader) Read(into []byte) (int, error) {
	if r.offset >= r.version.Size {
		return 0, io.EOF
	}
	if len(r.rest) == 0 {
		key, skip := chunkKey(r.version.ID, int(r.offset/chunkBytes)), int(r.offset%chunkBytes)
		found, err := r.blobs.Get(r.ctx, []string{key})
		if errors.Is(err, blob.ErrNotFound) || err == nil && len(found[key]) <= skip {
			return 0, fmt.Errorf("%w, from byte %d on; upload it as a new version", ErrLost, r.offset)
		} else if err != nil {
			return 0, err
		}
		r.rest = found[key][skip:]
	}
	n := copy(into, r.rest)
	r.rest, r.offset = r.rest[n:], r.offset+int64(n)
	return n, nil
}

// Run sweeps until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	asked, cancel := s.DB.Subscribe(sweepTopic)
	defer cancel()
	for {
		if err := cmp.Or(s.sweepBlobs(ctx), s.sweepFolders(ctx)); err != nil && ctx.Err() == nil {
			slog.Warn("could not clear away deleted runtimes", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-asked:
		case <-time.After(sweepInterval):
		}
	}
}

func (s *Service) sweepBlobs(ctx context.Context) error {
	discarded, uploads, err := s.DB.Read(ctx).UnreadyRuntimeVersions()
	if err == nil && uploads {
		// The next sweep finds them.
		err = s.DB.Write(ctx, func(tx *models.Tx) error { return tx.DiscardStaleUploads(models.Now().Add(-uploadPatience)) })
	}
	if err != nil {
		return err
	}
	for _, version := range discarded {
		keys := make([]string, version.Chunks)
		for i := range keys {
			keys[i] = chunkKey(version.ID, i)
		}
		if err := s.blobs.Delete(ctx, keys); err != nil {
			return err
		}
		if err := s.DB.Write(ctx, func(tx *models.Tx) error { return tx.DeleteRuntimeVersion(version.ID) }); err != nil {
			return err
		}
	}
	return nil
}

// sweepFolders removes what was unpacked of versions that are gone.
func (s *Service) sweepFolders(ctx context.Context) error {
	entries, err := os.ReadDir(s.Unpacked)
	for _, entry := range entries {
		versions, err := s.DB.Read(ctx).RuntimeVersions()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(versions, func(v models.RuntimeVersion) bool { return v.SHA256 == entry.Name() }) {
			continue
		}
		// It leaves whole, so that no half of it is taken for the same archive uploaded again.
		trash := filepath.Join(s.Staging, "deleted-"+entry.Name())
		if err := cmp.Or(os.RemoveAll(trash), os.Rename(filepath.Join(s.Unpacked, entry.Name()), trash), os.RemoveAll(trash)); err != nil {
			return err
		}
	}
	return err
}
