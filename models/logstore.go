package models

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/trainyard/trainyard/logs"
)

// LogStore returns the blocks of all sources, for searches. Keep it: it holds prepared statements.
func (db *DB) LogStore() logs.Store { return &logStore{db: db} }

// logStore does without GORM, because a search reads blocks by the thousand.
type logStore struct {
	db         *DB
	statements sync.Map // of *sql.Stmt, by text
}

func (s *logStore) query(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	statement, known := s.statements.Load(text)
	if !known {
		prepared, err := s.db.reader.ConnPool.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		if statement, known = s.statements.LoadOrStore(text, prepared); known {
			_ = prepared.Close() // another search was quicker
		}
	}
	return statement.(*sql.Stmt).QueryContext(ctx, args...)
}

const selectLogBlocks = "SELECT first_line, lines, bytes, first_time, last_time, missing_before, "

func (s *logStore) Blocks(ctx context.Context, want logs.BlockRange) ([]logs.Block, error) {
	filter, order := "NULL", ""
	if want.IDs {
		filter = "bloom"
	} else if want.Words {
		filter = "CASE WHEN COALESCE(LENGTH(summary), 0) = 0 THEN bloom END"
	}
	if want.Backward {
		order = " DESC"
	}
	return scanLogBlocks(s.query(ctx, selectLogBlocks+"summary, "+filter+` FROM log_blocks
		WHERE source_id = $1 AND first_line >= COALESCE((SELECT MAX(first_line) FROM log_blocks WHERE source_id = $1 AND first_line <= $2), 0)
		AND first_line + lines > $2 AND first_line < $3 AND last_time >= $4 AND first_time < $5
		ORDER BY first_line`+order+" LIMIT $6", want.Source, want.First, want.End, want.From, want.To, want.Limit))
}

func scanLogBlocks(rows *sql.Rows, err error) (blocks []logs.Block, _ error) {
	if err != nil {
		return nil, err
	}
	var b logs.Block
	var lines, size int64 // Scan takes a slow path for int
	for err == nil && rows.Next() {
		err = rows.Scan(&b.First, &lines, &size, &b.FirstTime, &b.LastTime, &b.MissingBefore, &b.Summary, &b.Filter)
		b.Lines, b.Bytes = int(lines), int(size)
		blocks = append(blocks, b)
	}
	return blocks, errors.Join(err, rows.Err(), rows.Close())
}

func (s *logStore) Body(ctx context.Context, dst []byte, source, line int64) (_ []byte, found bool, err error) {
	rows, err := s.query(ctx, "SELECT data, object FROM log_bodies WHERE source_id = $1 AND first_line <= $2 ORDER BY first_line DESC LIMIT 1", source, line)
	if err != nil {
		return dst, false, err
	}
	var name sql.NullString
	if found = rows.Next(); found {
		var data sql.RawBytes
		err = rows.Scan(&data, &name)
		dst = append(dst, data...)
	}
	if err := errors.Join(err, rows.Err(), rows.Close()); err != nil || !name.Valid {
		return dst, found, err
	}
	data, err := getObject(ctx, s.db.bucket, name.String)
	if errors.Is(err, ErrObjectLost) {
		return dst, true, nil // a search reports an empty body as damaged, and goes on
	}
	return append(dst, data...), true, err
}
