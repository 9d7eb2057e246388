package models

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/trainyard/trainyard/migrations"
)

// ErrOccupied is a database that already holds an installation.
var ErrOccupied = errors.New("the database already holds an installation")

// Import fills a database from an export, in one transaction: until Commit it has changed nothing.
type Import struct {
	session
	version int64
	tables  []migrations.Table
	// floors are the ids that the replaced installation had given out.
	floors map[string]int64
	// Postgres checks its foreign keys by adding them last. Each maps to its statement.
	foreignKeys map[string]string
	// types has Postgres's type of each TABLE.COLUMN.
	types map[string]string
}

// OpenImport prepares the tables of a schema version. A SQLite file must be new.
// A Postgres schema must hold no installation, unless it is to be replaced.
func OpenImport(ctx context.Context, into Address, version int64, replace bool) (*Import, error) {
	if version < 1 || version > migrations.Latest() {
		return nil, fmt.Errorf("the backup has schema version %d and this program knows only up to %d: restore it with a newer Trainyard", version, migrations.Latest())
	}
	tables, err := migrations.Tables(ctx, version)
	if err == nil && into.Postgres == "" {
		err = os.WriteFile(into.SQLite, nil, 0o600)
	}
	if err != nil {
		return nil, err
	}
	s, err := into.connect(ctx)
	if err != nil {
		return nil, err
	}
	i := &Import{session: s, version: version, tables: tables}
	if s.postgres {
		err = i.beginPostgres(ctx, replace)
	} else {
		// Tables refer to each other in a circle, so foreign keys are checked at the end.
		if err = i.run(ctx, "PRAGMA auto_vacuum = incremental", "PRAGMA foreign_keys = off", "BEGIN"); err == nil {
			err = migrations.Replay(ctx, s.Conn, false, 0, version)
		}
	}
	for _, table := range tables {
		if err == nil {
			err = i.run(ctx, "DELETE FROM "+quoted(table.Name)) // a migration may add rows
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return i, nil
}

func (i *Import) beginPostgres(ctx context.Context, replace bool) error {
	if err := i.run(ctx, "BEGIN"); err != nil {
		return err
	}
	mark, err := markOf(ctx, i.Conn)
	if err != nil {
		return err
	}
	alone, err := i.lockOutServers(ctx, mark)
	if err != nil {
		return err
	}
	stored, err := migrations.Stored(ctx, i.Conn, true)
	switch {
	case err != nil:
		return err
	case stored > 0 && !replace:
		return ErrOccupied
	case !alone:
		return errors.New("a server or another restore uses the database; stop every replica first")
	case stored > migrations.Latest():
		return errors.New("a newer Trainyard has migrated the database, and this one does not know its tables; restore into a new, empty database")
	case stored > 0:
		if err := i.dropInstallation(ctx, stored); err != nil {
			return err
		}
	}
	if err := migrations.Replay(ctx, i.Conn, true, 0, i.version); err != nil {
		return err
	}
	i.types, err = pairs[string](ctx, i.session,
		"SELECT table_name || '.' || column_name, data_type FROM information_schema.columns WHERE table_schema = current_schema()")
	if err != nil {
		return err
	}
	i.foreignKeys, err = pairs[string](ctx, i.session, `SELECT format('ALTER TABLE %I DROP CONSTRAINT %I', relname, conname),
		format('ALTER TABLE %I ADD CONSTRAINT %I %s', relname, conname, pg_get_constraintdef(c.oid))
		FROM pg_constraint c JOIN pg_class t ON t.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE contype = 'f' AND nspname = current_schema() AND relname = ANY($1)`, namesOf(i.tables))
	if err != nil {
		return err
	}
	return i.run(ctx, slices.Sorted(maps.Keys(i.foreignKeys))...)
}

// lockOutServers also keeps a server that starts meanwhile from migrating.
func (i *Import) lockOutServers(ctx context.Context, mark uint32) (alone bool, err error) {
	// The sessions of a server that has just stopped take a moment to end.
	const patience, pause = 2 * time.Second, 50 * time.Millisecond
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		err = i.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock($1) AND pg_try_advisory_xact_lock($2)", int64(mark), presenceLock(mark)).Scan(&alone)
		if err != nil || alone || time.Now().After(deadline) {
			return alone, err
		}
	}
}

func (i *Import) dropInstallation(ctx context.Context, version int64) error {
	tables, err := migrations.Tables(ctx, version)
	if err != nil {
		return err
	}
	if i.floors, err = i.counters(ctx, tables); err != nil {
		return err
	}
	return i.run(ctx, "DROP TABLE "+quoted(append(namesOf(tables), migrations.VersionTable)...))
}

// Insert adds rows to a table.
func (i *Import) Insert(ctx context.Context, table migrations.Table, rows [][]any) (err error) {
	known := slices.IndexFunc(i.tables, func(t migrations.Table) bool { return t.Name == table.Name })
	if known < 0 || !slices.Equal(i.tables[known].Columns, table.Columns) {
		return fmt.Errorf("schema version %d has no table %q with the columns %q", i.version, table.Name, table.Columns)
	}
	if i.postgres {
		return i.copyRows(ctx, table, rows)
	}
	statement, err := i.PrepareContext(ctx,
		"INSERT INTO "+quoted(table.Name)+" ("+quoted(table.Columns...)+") VALUES (?"+strings.Repeat(", ?", len(table.Columns)-1)+")")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, statement.Close()) }()
	for _, row := range rows {
		if _, err := statement.ExecContext(ctx, row...); err != nil {
			return err
		}
	}
	return nil
}

func (i *Import) copyRows(ctx context.Context, table migrations.Table, rows [][]any) error {
	for at, column := range table.Columns {
		kind := i.types[table.Name+"."+column]
		for _, row := range rows {
			row[at] = forPostgres(row[at], kind)
		}
	}
	return i.Raw(func(conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().CopyFrom(ctx, pgx.Identifier{table.Name}, table.Columns, pgx.CopyFromRows(rows))
		return err
	})
}

// forPostgres converts what SQLite keeps more loosely.
func forPostgres(value any, kind string) any {
	switch value := value.(type) {
	case int64:
		if kind == "boolean" {
			return value != 0
		}
	case []byte:
		if kind == "text" {
			return Storable(string(value))
		}
	case string:
		if kind == "bytea" {
			return []byte(value)
		}
		return Storable(value)
	}
	return value
}

// Finish does all that can fail for the data's sake. Each table's next id comes
// after its counter, and the local pool goes to host. Postgres is brought up to
// date here, and a SQLite file when it is opened.
func (i *Import) Finish(ctx context.Context, counters map[string]int64, host string) error {
	if _, err := i.ExecContext(ctx, "UPDATE pools SET host = $1 WHERE engine = $2", host, LocalPool); err != nil {
		return err
	}
	if err := i.run(ctx, "DELETE FROM leases"); err != nil {
		return err
	}
	for _, table := range i.tables {
		if err := i.setCounter(ctx, table.Name, max(counters[table.Name], i.floors[table.Name])); err != nil {
			return fmt.Errorf("set the next id of %s: %w", table.Name, err)
		}
	}
	if !i.postgres {
		broken, err := pairs[string](ctx, i.session, `SELECT DISTINCT "table", parent FROM pragma_foreign_key_check`)
		if len(broken) > 0 {
			return fmt.Errorf("rows refer to others that are missing: %v", broken)
		}
		return err
	}
	if err := i.run(ctx, slices.Sorted(maps.Values(i.foreignKeys))...); err != nil {
		return err
	}
	if err := migrations.Replay(ctx, i.Conn, true, i.version, migrations.Latest()); err != nil {
		return err
	}
	return i.run(ctx, "ANALYZE "+quoted("jobs", "attempts", "instances", "events", "log_sources", "log_blocks", "log_bodies"))
}

func (i *Import) setCounter(ctx context.Context, table string, last int64) (err error) {
	switch {
	case last == 0:
	case i.postgres:
		_, err = i.ExecContext(ctx, "SELECT setval(s.oid, $2)"+postgresCounters, []string{table}, last)
	default:
		if _, err = i.ExecContext(ctx, "DELETE FROM sqlite_sequence WHERE name = $1", table); err == nil {
			_, err = i.ExecContext(ctx, "INSERT INTO sqlite_sequence (name, seq) VALUES ($1, $2)", table, last)
		}
	}
	return err
}

// Commit makes the import last.
func (i *Import) Commit(ctx context.Context) error { return i.run(ctx, "COMMIT") }
