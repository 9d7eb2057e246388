// Package models holds the tables and their queries, on SQLite and Postgres.
package models

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// Errors that callers tell apart.
var (
	ErrNotFound  = gorm.ErrRecordNotFound
	ErrDuplicate = gorm.ErrDuplicatedKey
)

// DB is an open database.
type DB struct {
	reader, writer *gorm.DB
	postgres       bool
	hub            *hub
	bucket         Bucket
	closers        []func() error
}

// Queries reads the database, inside a transaction or outside one.
type Queries struct {
	orm *gorm.DB
}

// Tx is a transaction that may write.
type Tx struct {
	Queries
	topics []string
}

// Now returns the time as both databases store it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// IsPostgres reports whether other replicas may share the database.
func (db *DB) IsPostgres() bool { return db.postgres }

// Read returns queries that each see the latest commit.
func (db *DB) Read(ctx context.Context) Queries { return Queries{db.reader.WithContext(ctx)} }

// Snapshot runs queries that all see the database at one moment.
func (db *DB) Snapshot(ctx context.Context, read func(Queries) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if db.postgres {
		options.Isolation = sql.LevelRepeatableRead
	}
	return db.reader.WithContext(ctx).Transaction(func(orm *gorm.DB) error { return read(Queries{orm}) }, options)
}

// Write runs change in one transaction. SQLite has a single writing
// connection, so change must not call Write, nor wait for anything slow.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	tx := &Tx{}
	err := db.writer.WithContext(ctx).Transaction(func(orm *gorm.DB) error {
		tx.orm = orm
		if err := change(tx); err != nil {
			return err
		}
		if db.postgres {
			return db.notifyReplicas(tx)
		}
		return nil
	})
	if err == nil {
		db.hub.publish(tx.topics...)
	}
	return err
}

// Ping reports whether the database answers.
func (db *DB) Ping(ctx context.Context) error {
	if err := db.reader.WithContext(ctx).Exec("SELECT 1").Error; err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	return nil
}

// Close closes every connection.
func (db *DB) Close() error {
	var errs []error
	for _, closer := range db.closers {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// locked makes a query hold its rows until the commit. SQLite drops the
// clause, and needs none: it has one writer.
func (tx *Tx) locked() *gorm.DB {
	return tx.orm.Clauses(clause.Locking{Strength: "NO KEY UPDATE"})
}

// lockedIfFree is locked for a query that would rather skip a row than wait for it.
func (tx *Tx) lockedIfFree() *gorm.DB {
	return tx.orm.Clauses(clause.Locking{Strength: "NO KEY UPDATE", Options: clause.LockingOptionsSkipLocked})
}

// plannedAfresh is for a query on a large table whose best index depends on the size of a workspace.
// Postgres would soon keep one plan, made for an average workspace, for all of them.
func plannedAfresh(orm *gorm.DB, table string) *gorm.DB {
	query := orm.Table(table)
	if orm.Name() == "postgres" {
		query.Statement.Vars = []any{pgx.QueryExecModeCacheDescribe}
	}
	return query
}

// one returns the query's row, or ErrNotFound.
func one[T any](query *gorm.DB) (*T, error) {
	var row T
	if err := query.Take(&row).Error; err != nil {
		return nil, err
	}
	return &row, nil
}

// all returns the query's rows.
func all[T any](query *gorm.DB) ([]T, error) {
	var rows []T
	err := query.Find(&rows).Error
	return rows, err
}

// allIn returns the rows whose column holds one of the ids, however many they are.
func allIn[T any](orm *gorm.DB, column string, ids []int64) ([]T, error) {
	return inChunks[T](orm.Order("id"), column, ids)
}

// inChunks is allIn for a query with an order of its own, which holds within each chunk of the ids.
func inChunks[T any](query *gorm.DB, column string, ids []int64) ([]T, error) {
	var rows []T
	for some := range slices.Chunk(ids, insertBatch) {
		found, err := all[T](query.Session(&gorm.Session{}).Where(column+" IN ?", some))
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	return rows, nil
}

// insertBatch keeps a many-row insert under both databases' limits on parameters.
const insertBatch = 500
