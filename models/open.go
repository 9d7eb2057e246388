package models

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/libtnb/sqlite"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/trainyard/trainyard/migrations"
)

const (
	// Each SQLite reader has a page cache of its own, so there are few.
	sqliteReaders = 8
	// Four replicas stay under Postgres's default of 100 connections.
	postgresConnections = 20
	idleConnectionLife  = time.Minute
)

// OpenSQLite opens or creates the database at path, and migrates it.
func OpenSQLite(ctx context.Context, path string) (*DB, error) {
	// SQLite would create the file readable by everyone.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	source := sqliteSource(path)
	// auto_vacuum takes effect only before the first table is created.
	writer, err := openSQLitePool(source + "&_txlock=immediate&_pragma=auto_vacuum(incremental)" +
		"&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=journal_size_limit(16777216)")
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	reader, err := openSQLitePool(source + "&_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	limitConnections(reader, sqliteReaders)

	db := &DB{hub: newHub(), closers: []func() error{reader.Close, writer.Close}}
	if err = migrations.SQLite(ctx, writer); err == nil {
		db.writer, err = openORM(sqlite.New(sqlite.Config{Conn: writer}))
	}
	if err == nil {
		db.reader, err = openORM(sqlite.New(sqlite.Config{Conn: reader}))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return db, nil
}

func sqliteSource(path string) string {
	return "file:" + (&url.URL{Path: path}).EscapedPath() +
		"?_time_format=sqlite&_timezone=UTC&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)"
}

// OpenPostgres connects to the database at a postgres:// URL, and migrates it.
func OpenPostgres(ctx context.Context, address string) (*DB, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, fmt.Errorf("read the database's URL: %w", err)
	}
	hub := newHub()
	config.RuntimeParams["application_name"] = replicaPrefix + hub.sender
	pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(readTimesInUTC))
	limitConnections(pool, postgresConnections)

	db := &DB{postgres: true, hub: hub, closers: []func() error{pool.Close}}
	conn, err := pool.Conn(ctx)
	if err == nil {
		hub.mark, err = markOf(ctx, conn)
		err = errors.Join(err, checkEncoding(ctx, conn), conn.Close())
	}
	if err == nil {
		hub.channel = fmt.Sprintf("trainyard_%08x", hub.mark)
		err = migrations.Postgres(ctx, pool, int64(hub.mark))
	}
	if err == nil {
		db.writer, err = openORM(postgres.New(postgres.Config{Conn: pool}))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the Postgres database: %w", err), db.Close())
	}
	db.reader = db.writer
	db.closers = append(db.closers, db.hub.listen(ctx, config))
	return db, nil
}

// checkEncoding refuses a database that could not hold every name, or would search names by their bytes.
func checkEncoding(ctx context.Context, conn *sql.Conn) error {
	var encoding string
	err := conn.QueryRowContext(ctx, "SELECT current_setting('server_encoding')").Scan(&encoding)
	if err == nil && encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; make one with `createdb --encoding UTF8 --template template0`", encoding)
	}
	return err
}

func readTimesInUTC(_ context.Context, conn *pgx.Conn) error {
	conn.TypeMap().RegisterType(&pgtype.Type{
		Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC},
	})
	return nil
}

func limitConnections(pool *sql.DB, limit int) {
	pool.SetMaxOpenConns(limit)
	pool.SetMaxIdleConns(limit)
	pool.SetConnMaxIdleTime(idleConnectionLife)
}

func openORM(dialector gorm.Dialector) (*gorm.DB, error) {
	return gorm.Open(dialector, &gorm.Config{
		Logger:                 logger.Discard,
		NowFunc:                Now,
		SkipDefaultTransaction: true,
		TranslateError:         true,
	})
}
