package models

import (
	"errors"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

type sqliteError interface {
	error
	Code() int
}

// IsFull reports whether an error says that the database's disk, or the server's, has no room.
func IsFull(err error) bool {
	const sqliteFull, sqliteCannotGrowIndex, postgresDiskFull = 13, 4874, "53100"
	if said, ok := errors.AsType[sqliteError](err); ok {
		return said.Code() == sqliteFull || said.Code() == sqliteCannotGrowIndex
	}
	said, isPostgres := errors.AsType[*pgconn.PgError](err)
	return isPostgres && said.Code == postgresDiskFull || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
