// Package migrations holds the database's schema as append-only SQL, in a
// folder per dialect with the same numbers.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed sqlite/*.sql postgres/*.sql
var files embed.FS

// SQLite brings a SQLite database up to date.
func SQLite(ctx context.Context, db *sql.DB) error {
	return apply(ctx, db, goose.DialectSQLite3, "sqlite")
}

// Postgres brings a Postgres database up to date. Replicas that start at once
// take turns under the advisory lock lockID.
func Postgres(ctx context.Context, db *sql.DB, lockID int64) error {
	const retrySeconds, retries = 1, 600
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockID(lockID), lock.WithLockTimeout(retrySeconds, retries))
	if err != nil {
		return err
	}
	return apply(ctx, db, goose.DialectPostgres, "postgres", goose.WithSessionLocker(locker))
}

func apply(ctx context.Context, db *sql.DB, dialect goose.Dialect, folder string, options ...goose.ProviderOption) error {
	sources, err := fs.Sub(files, folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, sources, options...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	// goose accepts a newer database, which this program could damage.
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("the database has schema version %d and this program knows only %d: run a newer Trainyard", stored, known)
	}
	return nil
}
