package models

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/trainyard/trainyard/logs"
)

// Searches read blocks by the thousand, so these queries do without GORM's reflection.

// LogStore returns the blocks of all sources, for searches.
func (db *DB) LogStore() logs.Store { return logStore{db} }

type logStore struct{ db *DB }

func (s logStore) Blocks(ctx context.Context, want logs.BlockRange) ([]logs.Block, error) {
	parts, order := ", summary, NULL", ""
	if want.Filters {
		parts = ", summary, bloom"
	}
	if want.Backward {
		order = " DESC"
	}
	return s.db.Read(ctx).logBlocks(parts, `source_id = @source AND first_line < @end AND first_line >= COALESCE(
			(SELECT MAX(first_line) FROM log_blocks WHERE source_id = @source AND first_line <= @first), 0)
		AND first_line + lines > @first AND last_time >= @from AND first_time < @to ORDER BY first_line`+order+` LIMIT @limit`,
		map[string]any{"source": want.Source, "first": want.First, "end": want.End, "from": want.From, "to": want.To, "limit": want.Limit})
}

func (s logStore) Body(ctx context.Context, source, line int64) (data []byte, err error) {
	err = s.db.Read(ctx).orm.Raw("SELECT data FROM log_bodies WHERE source_id = ? AND first_line <= ? ORDER BY first_line DESC LIMIT 1",
		source, line).Row().Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return data, err
}

// LastLogBlocks returns a source's blocks, newest first and without their parts.
func (q Queries) LastLogBlocks(sourceID int64, limit int) ([]logs.Block, error) {
	return q.logBlocks(", NULL, NULL", "source_id = ? ORDER BY first_line DESC LIMIT ?", sourceID, limit)
}

func (q Queries) logBlocks(parts, condition string, args ...any) (blocks []logs.Block, err error) {
	rows, err := q.orm.Raw("SELECT first_line, lines, bytes, first_time, last_time, missing_before"+parts+
		" FROM log_blocks WHERE "+condition, args...).Rows()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var b logs.Block
		var lines, size int64 // Scan takes a slow path for int
		if err := rows.Scan(&b.First, &lines, &size, &b.FirstTime, &b.LastTime, &b.MissingBefore, &b.Summary, &b.Filter); err != nil {
			return nil, err
		}
		b.Lines, b.Bytes = int(lines), int(size)
		blocks = append(blocks, b)
	}
	return blocks, rows.Err()
}

// LogBodies returns the bodies of a source's blocks from a line on, in order.
func (q Queries) LogBodies(sourceID, first int64, limit int) ([][]byte, error) {
	rows, err := all[struct{ Data []byte }](q.orm.Table("log_bodies").Select("data").
		Where("source_id = ? AND first_line >= ?", sourceID, first).Order("first_line").Limit(limit))
	bodies := make([][]byte, len(rows))
	for i, row := range rows {
		bodies[i] = row.Data
	}
	return bodies, err
}

// AddLogBlock stores a block of a source that the transaction holds.
func (tx *Tx) AddLogBlock(sourceID int64, b logs.Block) error {
	err := tx.orm.Exec(`INSERT INTO log_blocks (source_id, first_line, lines, bytes, first_time, last_time, missing_before, summary, bloom)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		sourceID, b.First, b.Lines, b.Bytes, b.FirstTime, b.LastTime, b.MissingBefore, b.Summary, b.Filter).Error
	if err != nil {
		return err
	}
	return tx.orm.Exec("INSERT INTO log_bodies (source_id, first_line, data) VALUES (?, ?, ?)", sourceID, b.First, b.Body).Error
}

// DeleteLogBlocks deletes the blocks that start from first up to end.
func (tx *Tx) DeleteLogBlocks(sourceID, first, end int64) error {
	return tx.orm.Exec("DELETE FROM log_blocks WHERE source_id = ? AND first_line >= ? AND first_line < ?", sourceID, first, end).Error
}

// MarkLogGap notes how many lines are missing just before a block.
func (tx *Tx) MarkLogGap(sourceID, first, missing int64) error {
	return tx.orm.Exec("UPDATE log_blocks SET missing_before = ? WHERE source_id = ? AND first_line = ?", missing, sourceID, first).Error
}

// Shrink gives a SQLite file's free pages back to the file system, a few at a
// time so that other writers get their turns. Postgres reuses space by itself.
func (db *DB) Shrink(ctx context.Context) error {
	const pagesPerTurn = 512
	if db.postgres {
		return nil
	}
	for turn := 0; ; turn++ {
		var free int
		if err := db.reader.WithContext(ctx).Raw("PRAGMA freelist_count").Scan(&free).Error; err != nil {
			return err
		}
		if free < pagesPerTurn && turn == 0 {
			return nil
		}
		if free < pagesPerTurn {
			// The file is cut only when the write-ahead log is copied into it.
			return db.writer.WithContext(ctx).Exec("PRAGMA wal_checkpoint(PASSIVE)").Error
		}
		// The statement frees a page for each row that is read from it.
		rows, err := db.writer.WithContext(ctx).Raw(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", pagesPerTurn)).Rows()
		if err != nil {
			return err
		}
		freed := 0
		for rows.Next() {
			freed++
		}
		if err := errors.Join(rows.Err(), rows.Close()); err != nil || freed == 0 {
			return err
		}
	}
}
