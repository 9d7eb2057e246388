// Package modelstest opens real, empty databases for tests.
package modelstest

import (
	"path/filepath"
	"testing"

	"github.com/trainyard/trainyard/models"
)

// Each runs a test on every kind of database.
func Each(t *testing.T, test func(t *testing.T, db *models.DB)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
}

// SQLite returns a new database that lasts as long as the test.
func SQLite(t testing.TB) *models.DB {
	t.Helper()
	db, err := models.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "trainyard.db"))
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
