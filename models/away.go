package models

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// IsAway reports whether an error says that the database or the bucket could
// not be reached, or went away during the call, as at a restart.
func IsAway(err error) bool {
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	// Class 08 is a failed connection, and 57P a shutdown or an ended session.
	said, isPostgres := errors.AsType[*pgconn.PgError](err)
	return unconnected || network || isPostgres && (strings.HasPrefix(said.Code, "08") || strings.HasPrefix(said.Code, "57P")) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF)
}
