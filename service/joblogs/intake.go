package joblogs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
)

// Each batch is stored as a block at once, so it is durable and searchable
// when it is acknowledged. Small blocks at a source's end are loose: they are
// merged as more arrive, until they make a full one.
const (
	// A block is full at either of these.
	fullBytes = logs.FullBlockBytes
	fullLines = logs.FullBlockLines
	// maxLoose is how many loose blocks a source may have.
	maxLoose = 16
	// closeTimeout bounds the last merge, which is only tidying.
	closeTimeout = 5 * time.Second
)

func isFull(size, lines int) bool { return size >= fullBytes || lines >= fullLines }

// Intake stores the lines of one runner's connection. Another may be open for
// the same source, on any replica: each line is still stored once.
type Intake struct {
	service *Service
	source  models.LogSource
	// loose has no gap between its blocks, and ends at the source's last line.
	loose []logs.Extent
}

// Open starts taking in a source. It writes nothing until something is printed.
func (s *Service) Open(ctx context.Context, jobID int64, attempt int, instance string) (*Intake, error) {
	i := &Intake{service: s, source: models.LogSource{JobID: jobID, Attempt: attempt, Instance: instance}}
	if err := i.load(ctx); err != nil {
		return nil, err
	}
	return i, nil
}

// load may see newer blocks than its source, but then the next commit is stale.
func (i *Intake) load(ctx context.Context) error {
	q := i.service.db.Read(ctx)
	source, err := q.LogSource(i.source.JobID, i.source.Attempt, i.source.Instance)
	if errors.Is(err, models.ErrNotFound) {
		i.source = models.LogSource{JobID: i.source.JobID, Attempt: i.source.Attempt, Instance: i.source.Instance, NextLine: 1}
		i.loose = nil
		return nil
	} else if err != nil {
		return err
	}
	blocks, err := q.LastLogBlocks(source.ID, maxLoose)
	if err != nil {
		return err
	}
	i.source, i.loose = *source, nil
	for _, block := range slices.Backward(blocks) {
		i.track(block.Extent)
	}
	return nil
}

func (i *Intake) track(block logs.Extent) {
	i.loose = slices.DeleteFunc(i.loose, func(e logs.Extent) bool { return e.First >= block.First || block.MissingBefore > 0 })
	if i.loose = append(i.loose, block); isFull(block.Bytes, block.Lines) {
		i.loose = nil
	}
}

// Next returns the number of the first line that is not stored.
func (i *Intake) Next() int64 { return i.source.NextLine }

// Append stores an encoded logs.Batch, less the lines that are stored already,
// and returns Next. It keeps no part of frame. Calls must not overlap.
func (i *Intake) Append(ctx context.Context, frame []byte) (next int64, err error) {
	if len(frame) > logs.MaxBatchBytes {
		return 0, fmt.Errorf("a batch of %d bytes is over the limit of %d", len(frame), logs.MaxBatchBytes)
	}
	for {
		err := i.store(ctx, func() (*change, error) { return i.planBatch(ctx, frame) })
		if !errors.Is(err, models.ErrStale) {
			return i.Next(), err
		}
		if err := i.load(ctx); err != nil {
			return 0, err
		}
	}
}

// Close merges the loose blocks, so that a quiet source ends up as one.
func (i *Intake) Close() {
	if len(i.loose) < 2 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err := i.store(ctx, func() (*change, error) {
		c := &change{source: i.source}
		if err := i.encode(ctx, c, i.loose, logs.Batch{First: i.Next()}); err != nil || !c.replaces {
			return nil, err
		}
		return c, nil
	})
	if err != nil && !errors.Is(err, models.ErrStale) {
		slog.Debug("left a log's last blocks unmerged", "job", i.source.JobID, "error", err)
	}
}

// store commits what plan returns, unless that is nil.
func (i *Intake) store(ctx context.Context, plan func() (*change, error)) error {
	c, err := func() (*change, error) {
		select {
		case i.service.encoders <- struct{}{}:
			defer func() { <-i.service.encoders }()
			return plan()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}()
	if err != nil || c == nil {
		return err
	}
	if err := i.service.committer.commit(c); err != nil {
		return err
	}
	i.source = c.saved
	for _, block := range c.blocks {
		if i.track(block.Extent); len(i.loose) == 0 {
			i.service.noteGrown(i.source.JobID)
		}
	}
	return nil
}

func (i *Intake) planBatch(ctx context.Context, frame []byte) (*change, error) {
	batch, err := logs.DecodeBatch(frame)
	if err != nil || batch.Next() < i.Next() {
		return nil, err
	}
	if stored := i.Next() - batch.First; stored > 0 {
		batch.First, batch.Lines = i.Next(), batch.Lines[stored:]
	}
	c := &change{source: i.source}
	c.source.OpenLines = nil
	if len(batch.Open) > 0 {
		c.source.OpenLines = (&logs.Batch{First: batch.Next(), Open: batch.Open}).Append(nil)
	}
	if len(batch.Lines) == 0 {
		if bytes.Equal(c.source.OpenLines, i.source.OpenLines) {
			return nil, nil
		}
		return c, nil
	}

	// Searches rely on times that never run backward, whatever a runner sends.
	size := 0
	for k := range batch.Lines {
		line := &batch.Lines[k]
		line.Time = min(max(line.Time, c.source.LastTime), latestTime)
		c.source.LastTime = line.Time
		size += len(line.Text) + 1
	}
	if i.Next() == 1 {
		c.source.FirstTime = batch.Lines[0].Time
	}
	c.source.NextLine, c.source.Bytes = batch.Next(), c.source.Bytes+int64(size)

	if missing := batch.First - i.Next(); missing > 0 {
		c.source.Missing += missing
		err = i.encode(ctx, c, nil, batch)
		c.blocks[0].MissingBefore = missing
		return c, err
	}
	return c, i.encode(ctx, c, i.toMerge(size, len(batch.Lines)), batch)
}

// toMerge returns the loose blocks that new lines should be merged with.
func (i *Intake) toMerge(size, lines int) []logs.Extent {
	allSize, allLines := size, lines
	for _, block := range i.loose {
		allSize, allLines = allSize+block.Bytes, allLines+block.Lines
	}
	if isFull(allSize, allLines) {
		return i.loose
	}
	if len(i.loose) < maxLoose {
		return nil
	}
	// Merge the newest half, and older blocks while they are not much larger,
	// so that a line is encoded only a few times on its way into a full block.
	from := len(i.loose)
	for from > 0 && (from > maxLoose/2 || i.loose[from-1].Bytes <= 2*size) {
		from--
		size += i.loose[from].Bytes
	}
	return i.loose[from:]
}

// encode gives a change the blocks for a batch, merged with the loose blocks just before it.
func (i *Intake) encode(ctx context.Context, c *change, merged []logs.Extent, batch logs.Batch) error {
	if len(merged) > 0 {
		bodies, err := i.service.db.Read(ctx).LogBodies(i.source.ID, merged[0].First, len(merged))
		if err != nil {
			return err
		}
		if whole, ok := join(bodies, merged[0].First, batch); ok {
			batch, c.replaces = whole, true
		} else {
			i.loose = nil // a damaged block stays as it is, for searches to report
		}
	}
	first := batch.First
	for lines := range slices.Chunk(batch.Lines, logs.MaxBlockLines) {
		c.blocks = append(c.blocks, logs.Encode(first, lines))
		first += int64(len(lines))
	}
	if c.replaces {
		c.blocks[0].MissingBefore = merged[0].MissingBefore
	}
	return nil
}

// join fails unless the bodies hold just the lines from first up to the batch.
func join(bodies [][]byte, first int64, batch logs.Batch) (logs.Batch, bool) {
	whole := logs.Batch{First: first, Lines: make([]logs.Line, 0, batch.Next()-first)}
	for _, body := range bodies {
		part, err := logs.Decode(body)
		if err != nil || part.First != whole.Next() {
			return whole, false
		}
		whole.Lines = append(whole.Lines, part.Lines...)
	}
	whole.Lines = append(whole.Lines, batch.Lines...)
	return whole, whole.Next() == batch.Next()
}
