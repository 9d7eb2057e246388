package models

import (
	"context"
	"database/sql"
	"errors"
	"hash/crc32"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// stallLimit is how long a replica may stand still inside a transaction that
	// others wait for. It is below a pool's lease, so a takeover never waits for it.
	stallLimit = 5 * time.Second
	// peerInterval is how often a replica looks for such a one.
	peerInterval = time.Second
	// peerTimeout finds a connection that has died without a word.
	peerTimeout = 10 * time.Second
)

// markOf tells an installation from others. Locks and channels belong to the
// whole database, and installations may share one, each in a schema of its own.
func markOf(ctx context.Context, conn *sql.Conn) (uint32, error) {
	var schema sql.NullString
	if err := conn.QueryRowContext(ctx, "SELECT current_schema()").Scan(&schema); err != nil {
		return 0, err
	}
	if !schema.Valid {
		return 0, errors.New("the search_path names no schema that exists and that this user may use")
	}
	return crc32.ChecksumIEEE([]byte("trainyard " + schema.String)), nil
}

// presenceLock is the advisory lock that running servers share, and a restore takes alone.
func presenceLock(mark uint32) int64 { return 1<<32 | int64(mark) }

// replicaPrefix begins the application_name of a server's connections. The rest names the process.
const replicaPrefix = "trainyard replica "

// evictStalled ends the transactions of a replica that was paused or cut off
// while it held a lock that this one waits for. All of them end at once, or its
// other connections would each take the lock in turn. Postgres's own timeouts can
// do neither that, nor end a statement whose client has stopped reading.
func (h *hub) evictStalled(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	result, err := conn.Exec(ctx, `
		WITH sessions AS MATERIALIZED (
			SELECT pid, application_name AS name, wait_event_type AS waits, state_change FROM pg_stat_activity
			WHERE datname = current_database() AND usename = current_user AND xact_start IS NOT NULL AND starts_with(application_name, $1)
		), stalled AS MATERIALIZED (
			SELECT name FROM sessions WHERE name <> $2 AND waits = 'Client' AND state_change < clock_timestamp() - make_interval(secs => $3)
			AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM sessions WHERE waits = 'Lock')
		)
		SELECT pg_terminate_backend(pid) FROM sessions WHERE name IN (SELECT name FROM stalled)`,
		replicaPrefix, replicaPrefix+h.sender, stallLimit.Seconds())
	if result.RowsAffected() > 0 {
		slog.Warn("ended the transactions of a replica that stood still while it held locks", "transactions", result.RowsAffected())
	}
	return err
}
