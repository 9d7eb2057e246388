package migrations

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/libtnb/sqlite"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
)

// Latest returns the newest schema version that this program knows.
func Latest() int64 {
	names, _ := fs.Glob(files, "sqlite/*.sql") // the pattern is valid
	version, _ := goose.NumericComponent(names[len(names)-1])
	return version
}

// Stored returns the schema version of a database, which is 0 if it has none. It changes nothing.
func Stored(ctx context.Context, conn *sql.Conn, postgres bool) (version int64, err error) {
	query := "SELECT COUNT(*) FROM sqlite_schema WHERE name = $1"
	if postgres {
		query = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1"
	}
	if err := conn.QueryRowContext(ctx, query, VersionTable).Scan(&version); err != nil || version == 0 {
		return 0, err
	}
	err = conn.QueryRowContext(ctx, "SELECT COALESCE(MAX(version_id), 0) FROM "+VersionTable).Scan(&version)
	return version, err
}

// VersionTable records the migrations that a database has had.
const VersionTable = goose.DefaultTablename

// Replay applies the migrations after one version and up to another inside the
// caller's transaction, which goose cannot. From 0 it begins a new database.
func Replay(ctx context.Context, conn *sql.Conn, postgres bool, after, upTo int64) error {
	dialect, folder := database.DialectSQLite3, "sqlite"
	if postgres {
		dialect, folder = database.DialectPostgres, "postgres"
	}
	store, err := database.NewStore(dialect, VersionTable)
	if err == nil && after == 0 {
		if err = store.CreateVersionTable(ctx, conn); err == nil {
			err = store.Insert(ctx, conn, database.InsertRequest{Version: 0})
		}
	}
	if err != nil {
		return err
	}
	names, _ := fs.Glob(files, folder+"/*.sql") // the pattern is valid
	for _, name := range names {
		version, err := goose.NumericComponent(name)
		if err != nil {
			return err
		}
		if version <= after || version > upTo {
			continue
		}
		text, err := files.ReadFile(name)
		if err != nil {
			return err
		}
		up, _, _ := strings.Cut(string(text), "-- +goose Down")
		if _, err := conn.ExecContext(ctx, up); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := store.Insert(ctx, conn, database.InsertRequest{Version: version}); err != nil {
			return err
		}
	}
	return nil
}

// Table is a table of the schema, which is the same in both dialects.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

// Tables returns the tables of a schema version, by building it in memory. A
// real database would not do: other programs' tables may lie beside ours.
func Tables(ctx context.Context, version int64) (tables []Table, err error) {
	db, err := sql.Open(sqlite.DriverName, ":memory:")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if err := Replay(ctx, conn, false, 0, version); err != nil {
		return nil, err
	}
	rows, err := conn.QueryContext(ctx, `SELECT t.name, group_concat(c.name, ' ' ORDER BY c.cid) FROM pragma_table_list t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%' AND t.name <> $1 GROUP BY t.name ORDER BY t.name`, VersionTable)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		var name, columns string
		err = rows.Scan(&name, &columns)
		tables = append(tables, Table{name, strings.Fields(columns)})
	}
	return tables, errors.Join(err, rows.Err(), rows.Close())
}
