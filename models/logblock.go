package models

import (
	"context"
	"errors"
	"fmt"

	"github.com/trainyard/trainyard/logs"
)

// LastLogBlocks returns a source's blocks, newest first and without their parts.
func (q Queries) LastLogBlocks(sourceID int64, limit int) ([]logs.Block, error) {
	return scanLogBlocks(q.orm.Raw(selectLogBlocks+"NULL, NULL FROM log_blocks WHERE source_id = ? ORDER BY first_line DESC LIMIT ?",
		sourceID, limit).Rows())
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
