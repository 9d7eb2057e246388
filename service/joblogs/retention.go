package joblogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
)

// blocksPerDelete keeps each deletion's hold on SQLite's writer short.
const blocksPerDelete = 64

// Kinds of the events that say why lines are gone.
const (
	eventExpired = "logs_expired"
	eventTrimmed = "logs_trimmed"
)

func expiry(settings *models.LogSettings) time.Time {
	return models.Now().AddDate(0, 0, -settings.RetentionDays)
}

func expiryMessage(settings *models.LogSettings) string {
	return fmt.Sprintf("The logs have expired: this workspace keeps them for %d days after a job's end.", settings.RetentionDays)
}

// expire deletes the logs that have outlasted their workspace's retention.
func (s *Service) expire(ctx context.Context) error {
	q := s.db.Read(ctx)
	retentions, err := q.LogRetentions()
	for _, settings := range retentions {
		jobs, listErr := q.JobsWithLogsEndedBefore(settings.WorkspaceID, expiry(&settings))
		err = errors.Join(err, listErr)
		for _, id := range jobs {
			err = errors.Join(err, s.expireJob(ctx, id, expiryMessage(&settings)))
		}
	}
	return err
}

func (s *Service) expireJob(ctx context.Context, jobID int64, message string) error {
	sources, err := s.db.Read(ctx).LogSources(jobID)
	if err != nil {
		return err
	}
	for _, source := range sources {
		if source.Bytes > blocksPerDelete*fullBytes {
			if err := s.trimSource(ctx, source.ID, 0); err != nil {
				return err
			}
		}
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if deleted, err := tx.DeleteLogSources(jobID); err != nil || !deleted {
			return err
		}
		return tx.AddEvent(models.Event{JobID: jobID, Kind: eventExpired, Message: message})
	})
}

// trimJobs holds the given jobs, or else all, to their workspaces' size limits.
func (s *Service) trimJobs(ctx context.Context, ids []int64) error {
	over, err := s.db.Read(ctx).JobsOverLogLimit(int64(defaultMaxJobSize), ids)
	for _, use := range over {
		err = errors.Join(err, s.trimJob(ctx, use))
	}
	return err
}

func (s *Service) trimJob(ctx context.Context, use models.LogUse) error {
	q := s.db.Read(ctx)
	settings, err := settingsOf(q, use.WorkspaceID)
	if err != nil {
		return err
	}
	sources, err := q.LogSources(use.JobID)
	if err != nil {
		return err
	}
	hasGap := func(source models.LogSource) bool { return source.Missing > 0 }
	announced := slices.ContainsFunc(sources, hasGap)

	// Each source gets an equal share, and what a quiet one leaves goes to the
	// others: one rank's flood costs no other rank a line.
	slices.SortFunc(sources, func(a, b models.LogSource) int { return cmp.Compare(a.Bytes, b.Bytes) })
	room := settings.MaxJobBytes
	for i, source := range sources {
		share := room / int64(len(sources)-i)
		if room -= min(share, source.Bytes); source.Bytes > share {
			if err := s.trimSource(ctx, source.ID, share); err != nil {
				return err
			}
		}
	}

	if sources, err = q.LogSources(use.JobID); err != nil || announced || !slices.ContainsFunc(sources, hasGap) {
		return err
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		return tx.AddEvent(models.Event{JobID: use.JobID, Kind: eventTrimmed, Message: fmt.Sprintf(
			"The job has printed more than the workspace's limit of %s. The start and the end of its logs are kept, and lines between them are dropped.",
			jobspec.Size(settings.MaxJobBytes))})
	})
}

// trimSource drops blocks from a source's middle, until about share bytes are left.
func (s *Service) trimSource(ctx context.Context, id, share int64) error {
	for more := true; more; {
		err := s.db.Write(ctx, func(tx *models.Tx) error {
			source, err := tx.LockLogSource(id)
			if err != nil {
				return err
			}
			blocks, err := tx.LastLogBlocks(id, math.MaxInt32)
			if err != nil {
				return err
			}
			slices.Reverse(blocks)
			from, to := middle(blocks, share)
			if more, to = to-from > blocksPerDelete, min(to, from+blocksPerDelete); from >= to {
				return nil
			}
			for _, block := range blocks[from:to] {
				source.Bytes, source.Missing = source.Bytes-int64(block.Bytes), source.Missing+int64(block.Lines)
			}
			if err := tx.SaveLogSource(source); err != nil {
				return err
			}
			if err := tx.DeleteLogBlocks(id, blocks[from].First, blocks[to].First); err != nil {
				return err
			}
			return tx.MarkLogGap(id, blocks[to].First, blocks[to].First-blocks[from-1].End())
		})
		if errors.Is(err, models.ErrNotFound) {
			return nil // the job was deleted
		} else if err != nil {
			return err
		}
	}
	return nil
}

// middle returns the range of blocks to drop. The first block stays, and so
// does the last full one with all after it, whatever the share.
func middle(blocks []logs.Block, share int64) (from, to int) {
	if len(blocks) == 0 {
		return 0, 0
	}
	kept := int64(blocks[0].Bytes)
	for from = 1; from < len(blocks) && blocks[from].MissingBefore == 0 && kept+int64(blocks[from].Bytes) <= share/2; from++ {
		kept += int64(blocks[from].Bytes)
	}
	for to = len(blocks); to > from; to-- {
		block := blocks[to-1]
		required := to == len(blocks) || len(blocks)-to <= maxLoose && !slices.ContainsFunc(blocks[to:], func(b logs.Block) bool { return isFull(b.Bytes, b.Lines) })
		if kept += int64(block.Bytes); kept > share && !required {
			break
		}
	}
	return from, to
}
