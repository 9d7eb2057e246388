package files

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/models"
)

const (
	// firstCollection lets a server start in peace, and still collects on one that is restarted daily.
	firstCollection = time.Minute
	collectEvery    = 6 * time.Hour
	// collectAfter is longer than an upload's life by more than any request lasts
	// or any two replicas' clocks differ: what a submit has accepted is not collected under it.
	collectAfter = models.UploadLife + time.Hour
	// chunksPerSweep bounds the collector's memory to about 20 MB.
	chunksPerSweep = 50_000
)

// Run collects unused code until the context ends. Replicas may all run it.
func (s *Service) Run(ctx context.Context) error {
	for wait := firstCollection; pace.Sleep(ctx, wait); wait = collectEvery {
		if err := s.collect(ctx, models.Now()); err != nil && ctx.Err() == nil {
			slog.Error("could not collect unused code", "error", err)
		}
	}
	return nil
}

// collect deletes the old uploads that no job refers to, and then the old
// chunks that no upload does. It needs no lock, because a new upload renews its
// chunks before it is stored, and only a chunk that is still old is retired.
func (s *Service) collect(ctx context.Context, now time.Time) error {
	before := now.Add(-collectAfter)
	for {
		ids, err := s.db.Read(ctx).UnusedUploads(before, batchChunks)
		if err != nil {
			return err
		}
		if len(ids) == 0 {
			break
		}
		if err := s.db.Write(ctx, func(tx *models.Tx) error { return tx.DeleteUnusedUploads(ids, before) }); err != nil {
			return err
		}
	}
	uploaders, err := s.db.Read(ctx).UploadersWithOldChunks(before)
	for _, who := range uploaders {
		// One damaged manifest must not keep everyone's garbage.
		err = errors.Join(err, s.sweep(ctx, who, now, before))
	}
	return err
}

// sweep renews an uploader's old chunks that are in use, and deletes the rest.
func (s *Service) sweep(ctx context.Context, who models.Uploader, now, before time.Time) error {
	for {
		old, err := s.db.Read(ctx).OldChunks(who, before, chunksPerSweep)
		if err != nil || len(old) == 0 {
			return err
		}
		unused, err := s.unusedAmong(ctx, who, old)
		if err != nil {
			return err
		}
		for batch := range slices.Chunk(old, batchChunks) {
			var keep, drop []string
			for _, chunk := range batch {
				if chunk.Ready && !unused[chunk.Hash] {
					keep = append(keep, chunk.BlobKey)
				} else {
					drop = append(drop, chunk.BlobKey)
				}
			}
			err := s.db.Write(ctx, func(tx *models.Tx) (err error) {
				if err = tx.RenewChunks(keep, now); err == nil {
					drop, err = tx.RetireChunks(drop, before)
				}
				return err
			})
			if err == nil {
				err = s.blobs.Delete(ctx, drop)
			}
			if err == nil {
				err = s.db.Write(ctx, func(tx *models.Tx) error { return tx.DeleteChunks(drop) })
			}
			if err != nil {
				return err
			}
		}
	}
}

// unusedAmong returns the hashes of the chunks that none of the uploader's uploads has.
func (s *Service) unusedAmong(ctx context.Context, who models.Uploader, chunks []models.UploadChunk) (map[string]bool, error) {
	unused := make(map[string]bool, len(chunks))
	for _, chunk := range chunks {
		unused[chunk.Hash] = true
	}
	for after := ""; len(unused) > 0; {
		uploads, err := s.db.Read(ctx).Uploads(who, after, batchChunks)
		if err != nil || len(uploads) == 0 {
			return unused, err
		}
		for _, upload := range uploads {
			files, err := s.readManifest(ctx, &upload)
			if err != nil {
				return nil, err
			}
			for _, hash := range append(chunksOf(files), upload.Manifest...) {
				delete(unused, hash)
			}
			after = upload.ID
		}
	}
	return unused, nil
}
