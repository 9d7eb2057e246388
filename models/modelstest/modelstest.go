// Package modelstest opens real, empty databases for tests.
package modelstest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/trainyard/trainyard/models"
)

// Each runs a test on every kind of database.
func Each(t *testing.T, test func(t *testing.T, db *models.DB)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns a new database that lasts as long as the test.
func SQLite(t testing.TB) *models.DB {
	t.Helper()
	db, err := models.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "trainyard.db"))
	return closedAtEnd(t, db, err)
}

// Postgres returns a new database that lasts as long as the test.
func Postgres(t testing.TB) *models.DB {
	t.Helper()
	db, err := models.OpenPostgres(t.Context(), PostgresURL(t))
	return closedAtEnd(t, db, err)
}

func closedAtEnd(t testing.TB, db *models.DB, err error) *models.DB {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

// PostgresURL returns the address of an empty schema that lasts as long as the test.
func PostgresURL(t testing.TB) string {
	t.Helper()
	server := postgresServer(t)
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execute(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+schema+" CASCADE") })

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

func execute(t testing.TB, server, statement string) {
	t.Helper()
	// The test's own context has ended by the time of its cleanup.
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgx.Connect(ctx, server)
	if err == nil {
		_, err = conn.Exec(ctx, statement)
		err = errors.Join(err, conn.Close(ctx))
	}
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
