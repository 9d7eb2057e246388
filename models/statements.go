package models

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/libtnb/sqlite"
)

// The driver would parse and plan each query anew, which costs more than
// running most of them. The cache is below database/sql, on each connection:
// above it, preparing waits for a free connection, and the writer has only one.

const (
	// maxStatements is above the number of queries in frequent use. Only
	// lists of ids make more, with a query for each length.
	maxStatements = 256
	// maxStatementBytes leaves out long lists and many-row inserts, which are
	// large when compiled and seldom repeat.
	maxStatementBytes = 1024
)

// openSQLitePool is sql.Open with connections that keep their statements.
func openSQLitePool(source string) (*sql.DB, error) {
	// This connects to nothing. It is the only way to a registered driver.
	plain, err := sql.Open(sqlite.DriverName, source)
	if err != nil {
		return nil, err
	}
	defer func() { _ = plain.Close() }()
	return sql.OpenDB(cachingConnector{plain.Driver(), source}), nil
}

type cachingConnector struct {
	driver driver.Driver
	source string
}

func (c cachingConnector) Driver() driver.Driver { return c.driver }

func (c cachingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.source)
	if err != nil {
		return nil, err
	}
	full, ok := conn.(sqliteConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("the SQLite driver's %T lacks a method", conn), conn.Close())
	}
	return &cachingConn{sqliteConn: full, idle: map[string]sqliteStatement{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// cachingConn has no Exec or Query, so database/sql prepares each query, runs
// it, and closes the statement after its rows. It never makes two calls at once.
type cachingConn struct {
	sqliteConn
	// idle lacks the statements in use, so a query that is repeated while its
	// rows are open gets one of its own.
	idle map[string]sqliteStatement
}

func (c *cachingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	statement, found := c.idle[query]
	delete(c.idle, query)
	if !found {
		prepared, err := c.sqliteConn.PrepareContext(ctx, query)
		if statement, found = prepared.(sqliteStatement); err != nil || !found {
			return prepared, err
		}
	}
	return &lentStatement{statement, c, query}, nil
}

func (c *cachingConn) Close() error {
	var errs []error
	for _, statement := range c.idle {
		errs = append(errs, statement.Close())
	}
	clear(c.idle)
	return errors.Join(append(errs, c.sqliteConn.Close())...)
}

// lentStatement goes back to its connection when it is closed.
type lentStatement struct {
	sqliteStatement
	conn  *cachingConn
	query string
}

func (s *lentStatement) Close() error {
	idle := s.conn.idle
	if idle[s.query] != nil || len(s.query) > maxStatementBytes {
		return s.sqliteStatement.Close()
	}
	var err error
	if len(idle) >= maxStatements {
		// Any will do: one that is in demand is soon back.
		for query, statement := range idle {
			delete(idle, query)
			err = statement.Close()
			break
		}
	}
	idle[s.query] = s.sqliteStatement
	return err
}
