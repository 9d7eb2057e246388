package models

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// numbersTable returns a pool of one connection, with the rows 1, 2 and 3.
func numbersTable(t *testing.T) *sql.DB {
	pool, err := openSQLitePool(filepath.Join(t.TempDir(), "numbers.db"))
	mustSucceed(t, err)
	t.Cleanup(func() { mustSucceed(t, pool.Close()) })
	pool.SetMaxOpenConns(1)
	_, err = pool.Exec("CREATE TABLE numbers (n INTEGER UNIQUE); INSERT INTO numbers VALUES (1), (2), (3)")
	mustSucceed(t, err)
	return pool
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func idleStatements(t *testing.T, pool *sql.DB) (idle map[string]sqliteStatement) {
	conn, err := pool.Conn(t.Context())
	mustSucceed(t, err)
	mustSucceed(t, conn.Raw(func(raw any) error {
		idle = raw.(*cachingConn).idle
		return nil
	}))
	mustSucceed(t, conn.Close())
	return idle
}

func TestAStatementIsReusedAfterItFails(t *testing.T) {
	pool := numbersTable(t)
	const insert = "INSERT INTO numbers VALUES (?)"
	if _, err := pool.Exec(insert, 1); err == nil {
		t.Fatal("a duplicate was stored")
	}
	first := idleStatements(t, pool)[insert]
	_, err := pool.Exec(insert, 4)
	mustSucceed(t, err)
	if first == nil || idleStatements(t, pool)[insert] != first {
		t.Error("the statement was prepared again")
	}
}

func TestKeptStatementsAreBounded(t *testing.T) {
	pool := numbersTable(t)
	for i := range 2 * maxStatements {
		var got int
		if err := pool.QueryRow(fmt.Sprint("SELECT ", i)).Scan(&got); err != nil || got != i {
			t.Fatalf("SELECT %d gave %d, %v", i, got, err)
		}
	}
	long := "SELECT 1" + strings.Repeat(" ", maxStatementBytes)
	_, err := pool.Exec(long)
	mustSucceed(t, err)
	if idle := idleStatements(t, pool); len(idle) != maxStatements || idle[long] != nil {
		t.Errorf("%d statements are kept, want %d; the long one too: %t", len(idle), maxStatements, idle[long] != nil)
	}
}

func TestAQueryMayRepeatWhileItsRowsAreOpen(t *testing.T) {
	tx, err := numbersTable(t).Begin()
	mustSucceed(t, err)
	defer func() { mustSucceed(t, tx.Rollback()) }()
	const above = "SELECT n FROM numbers WHERE n > ? ORDER BY n"
	var outer, inner int
	mustSucceed(t, tx.QueryRow(above, 0).Scan(&inner))
	rows, err := tx.Query(above, 0)
	mustSucceed(t, err)
	var got []int
	for rows.Next() {
		mustSucceed(t, rows.Scan(&outer))
		mustSucceed(t, tx.QueryRow(above, 2).Scan(&inner))
		got = append(got, outer, inner)
	}
	if want := []int{1, 3, 2, 3, 3, 3}; rows.Err() != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, rows.Err(), want)
	}
}

func TestAKeptStatementFollowsTheSchema(t *testing.T) {
	pool := numbersTable(t)
	const first = "SELECT * FROM numbers WHERE n = 1"
	var n, added int
	mustSucceed(t, pool.QueryRow(first).Scan(&n))
	_, err := pool.Exec("ALTER TABLE numbers ADD COLUMN added INTEGER DEFAULT 7")
	mustSucceed(t, err)
	if err := pool.QueryRow(first).Scan(&n, &added); err != nil || added != 7 {
		t.Errorf("the new column reads as %d, %v", added, err)
	}
}
