package migrations_test

import (
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/libtnb/sqlite"

	"github.com/trainyard/trainyard/migrations"
	"github.com/trainyard/trainyard/models/modelstest"
)

// Each query describes a schema as a table's name and one fact about it per row.
// SQLite has nothing like Postgres's inverted indexes, so those are left out.
const sqliteFacts = `
WITH t AS (SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%')
SELECT t.name, 'column ' || c.name || iif(c."notnull" OR c.pk, ' not null', '')
FROM t, pragma_table_info(t.name) c
UNION SELECT t.name, iif(i."unique", 'unique ', '') || iif(i.partial, 'partial ', '') || 'index on ' ||
	(SELECT group_concat(coalesce(name, 'an expression'), ', ' ORDER BY seqno) FROM pragma_index_info(i.name))
FROM t, pragma_index_list(t.name) i
UNION SELECT t.name, 'unique index on ' || group_concat(c.name, ', ' ORDER BY c.pk)
FROM t, pragma_table_info(t.name) c WHERE c.pk GROUP BY t.name
UNION SELECT t.name, f."from" || ' references ' || f."table" || ' on delete ' || f.on_delete
FROM t, pragma_foreign_key_list(t.name) f`

const postgresFacts = `
WITH t AS (SELECT oid, relname::text AS name FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace)
SELECT t.name, 'column ' || attname || CASE WHEN attnotnull THEN ' not null' ELSE '' END
FROM t JOIN pg_attribute ON attrelid = t.oid WHERE attnum > 0 AND NOT attisdropped
UNION SELECT t.name, CASE WHEN indisunique THEN 'unique ' ELSE '' END || CASE WHEN indpred IS NULL THEN '' ELSE 'partial ' END || 'index on ' ||
	(SELECT string_agg(coalesce(attname, 'an expression'), ', ' ORDER BY place)
	 FROM unnest(indkey) WITH ORDINALITY k(number, place) LEFT JOIN pg_attribute ON attrelid = t.oid AND attnum = number)
FROM t JOIN pg_index ON indrelid = t.oid WHERE pg_get_indexdef(indexrelid) NOT LIKE '% USING gin %'
UNION SELECT t.name, attname || ' references ' || confrelid::regclass || ' on delete ' ||
	CASE confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' WHEN 'r' THEN 'RESTRICT' ELSE 'NO ACTION' END
FROM t JOIN pg_constraint ON conrelid = t.oid AND contype = 'f' JOIN pg_attribute ON attrelid = t.oid AND attnum = ANY(conkey)`

type database struct {
	*sql.DB
	migrate func() error
}

func openSQLite(t *testing.T) database {
	db := open(t, sqlite.DriverName, filepath.Join(t.TempDir(), "test.db"))
	return database{db, func() error { return migrations.SQLite(t.Context(), db) }}
}

func openPostgres(t *testing.T) database {
	db := open(t, "pgx", modelstest.PostgresURL(t))
	return database{db, func() error { return migrations.Postgres(t.Context(), db, 1) }}
}

func open(t *testing.T, driver, source string) *sql.DB {
	db, err := sql.Open(driver, source)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func facts(t *testing.T, db database, query string) (found []string) {
	check(t, db.migrate())
	rows, err := db.Query(query)
	check(t, err)
	for rows.Next() {
		var table, fact string
		check(t, rows.Scan(&table, &fact))
		if table != "goose_db_version" {
			found = append(found, table+": "+fact)
		}
	}
	check(t, rows.Err())
	return found
}

func TestDialectsHaveTheSameFiles(t *testing.T) {
	names := func(folder string) []string {
		paths, _ := filepath.Glob(folder + "/*.sql")
		for i := range paths {
			paths[i] = filepath.Base(paths[i])
		}
		return paths
	}
	if lite, postgres := names("sqlite"), names("postgres"); len(lite) == 0 || !slices.Equal(lite, postgres) {
		t.Errorf("SQLite has %v and Postgres %v", lite, postgres)
	}
}

func TestDialectsHaveTheSameSchema(t *testing.T) {
	lite, postgres := facts(t, openSQLite(t), sqliteFacts), facts(t, openPostgres(t), postgresFacts)
	for _, known := range []string{"jobs: column id not null", "jobs: unique index on id", "attempts: job_id references jobs on delete CASCADE"} {
		if !slices.Contains(postgres, known) {
			t.Errorf("the queries miss %q", known)
		}
	}
	for _, fact := range slices.Concat(lite, postgres) {
		if inLite, inPostgres := slices.Contains(lite, fact), slices.Contains(postgres, fact); inLite != inPostgres {
			t.Errorf("%s: in SQLite %t, in Postgres %t", fact, inLite, inPostgres)
		}
	}
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	for name, open := range map[string]func(*testing.T) database{"sqlite": openSQLite, "postgres": openPostgres} {
		t.Run(name, func(t *testing.T) {
			db := open(t)
			check(t, db.migrate())
			check(t, db.migrate())
			_, err := db.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)")
			check(t, err)
			if err := db.migrate(); err == nil || !strings.Contains(err.Error(), "run a newer Trainyard") {
				t.Errorf("got %v", err)
			}
		})
	}
}
