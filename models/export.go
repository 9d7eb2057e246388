package models

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/libtnb/sqlite"

	"github.com/trainyard/trainyard/migrations"
)

// Address is where a database is: at a Postgres URL, or else in a SQLite file.
type Address struct{ Postgres, SQLite string }

// session is one connection to a database, which is not migrated by opening it.
type session struct {
	*sql.Conn
	pool     *sql.DB
	postgres bool
}

func (a Address) connect(ctx context.Context) (s session, err error) {
	if s.postgres = a.Postgres != ""; s.postgres {
		config, err := pgx.ParseConfig(a.Postgres)
		if err != nil {
			return s, fmt.Errorf("read the database's URL: %w", err)
		}
		s.pool = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(readTimesInUTC))
	} else if s.pool, err = sql.Open(sqlite.DriverName, sqliteSource(a.SQLite)); err != nil {
		return s, err
	}
	if s.Conn, err = s.pool.Conn(ctx); err == nil && s.postgres {
		// A whole table is one statement, and a slow pipe holds the transaction up.
		err = s.run(ctx, "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0")
	}
	if err != nil {
		return s, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close ends the session, and undoes a transaction that was not committed.
func (s session) Close() error {
	if s.Conn != nil {
		_ = s.Conn.Close() // a broken connection is closed already
	}
	return s.pool.Close()
}

func (s session) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// pairs runs a query of two columns, the first of which is unique.
func pairs[V any](ctx context.Context, s session, query string, args ...any) (map[string]V, error) {
	rows, err := s.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	found := map[string]V{}
	for err == nil && rows.Next() {
		var key string
		var value V
		err = rows.Scan(&key, &value)
		found[key] = value
	}
	return found, errors.Join(err, rows.Err(), rows.Close())
}

// postgresCounters joins each table of the schema to the sequence of its ids.
const postgresCounters = ` FROM pg_class t JOIN pg_depend d ON d.refobjid = t.oid AND d.classid = 'pg_class'::regclass AND d.deptype IN ('i', 'a')
	JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S'
	WHERE t.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema()) AND t.relname = ANY($1)`

// counters returns the last id that each table has given out, even to a row that is gone.
func (s session) counters(ctx context.Context, tables []migrations.Table) (map[string]int64, error) {
	if s.postgres {
		return pairs[int64](ctx, s, "SELECT t.relname, COALESCE(pg_sequence_last_value(s.oid), 0)"+postgresCounters, namesOf(tables))
	}
	return pairs[int64](ctx, s, "SELECT name, seq FROM sqlite_sequence WHERE name <> $1", migrations.VersionTable)
}

func namesOf(tables []migrations.Table) (names []string) {
	for _, table := range tables {
		names = append(names, table.Name)
	}
	return names
}

func quoted(names ...string) string { return `"` + strings.Join(names, `", "`) + `"` }

// Schema describes the rows of an export.
type Schema struct {
	Version  int64              `json:"version"`
	Tables   []migrations.Table `json:"tables"`
	Counters map[string]int64   `json:"counters"`
}

// Export reads a whole database as it was at one moment, while servers use it.
type Export struct {
	session
	Schema
	bucket Bucket
	// Lost counts the rows whose objects the bucket has lost. They are exported without data.
	Lost atomic.Int64
}

// OpenExport begins an export. The bucket may be nil if no row names an object.
func OpenExport(ctx context.Context, from Address, bucket Bucket) (*Export, error) {
	s, err := from.connect(ctx)
	if err != nil {
		return nil, err
	}
	e := &Export{session: s, bucket: bucket}
	if err := e.begin(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return e, nil
}

func (e *Export) begin(ctx context.Context) (err error) {
	begin := "BEGIN"
	if e.postgres {
		begin += " ISOLATION LEVEL REPEATABLE READ READ ONLY"
	}
	if err := e.run(ctx, begin); err != nil {
		return err
	}
	switch e.Version, err = migrations.Stored(ctx, e.Conn, e.postgres); {
	case err != nil:
		return err
	case e.Version == 0:
		return errors.New("the database holds no installation; give the server's --data-dir, --database or --config")
	case e.Version > migrations.Latest():
		return fmt.Errorf("the database has schema version %d and this program knows only %d: run a newer Trainyard", e.Version, migrations.Latest())
	}
	if e.Tables, err = migrations.Tables(ctx, e.Version); err != nil {
		return err
	}
	e.Counters, err = e.counters(ctx, e.Tables)
	return err
}

// A page of rows ends at either of these.
const (
	pageRows  = 4096
	pageBytes = 2 << 20
	// objectWeight stands for the size of an object that is yet to be fetched.
	objectWeight = pageBytes / (2 * parallelObjects)
)

// Rows passes on a table's rows, a page at a time. Objects come back into
// the rows that name them, so that an export depends on no bucket.
func (e *Export) Rows(ctx context.Context, table migrations.Table, take func(page [][]any) error) (err error) {
	if table.Name == "objects" {
		return nil
	}
	objectAt, dataAt := slices.Index(table.Columns, "object"), slices.Index(table.Columns, "data")
	inBucket := func(row []any) bool { return objectAt >= 0 && dataAt >= 0 && row[objectAt] != nil }
	rows, err := e.QueryContext(ctx, "SELECT "+quoted(table.Columns...)+" FROM "+quoted(table.Name))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for {
		var page [][]any
		for size := 0; size < pageBytes && len(page) < pageRows && rows.Next(); {
			row, bytes, err := scanRow(rows, len(table.Columns))
			if err != nil {
				return err
			}
			if page, size = append(page, row), size+bytes; inBucket(row) {
				size += objectWeight
			}
		}
		if err := rows.Err(); err != nil || len(page) == 0 {
			return err
		}
		err := inParallel(ctx, len(page), func(ctx context.Context, i int) (err error) {
			if row := page[i]; inBucket(row) {
				row[dataAt], err = e.fetch(ctx, fmt.Sprint(row[objectAt]))
				row[objectAt] = nil
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := take(page); err != nil {
			return err
		}
	}
}

func (e *Export) fetch(ctx context.Context, name string) ([]byte, error) {
	data, err := getObject(ctx, e.bucket, name)
	if errors.Is(err, ErrObjectLost) {
		e.Lost.Add(1)
		return []byte{}, nil
	}
	return data, err
}

func scanRow(rows *sql.Rows, columns int) (row []any, size int, err error) {
	row, into := make([]any, columns), make([]any, columns)
	for i := range row {
		into[i] = &row[i]
	}
	err = rows.Scan(into...)
	for _, value := range row {
		switch value := value.(type) {
		case string:
			size += len(value)
		case []byte:
			size += len(value)
		}
	}
	return row, size, err
}
