package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/trainyard/trainyard/service"
)

const (
	headerTimeout = 10 * time.Second
	// idleTimeout outlasts the 60 s of common proxies, so that they close first.
	idleTimeout = 2 * time.Minute
	// maxHeaderBytes has room for a log cursor over thousands of instances.
	maxHeaderBytes = 256 << 10
	// readGrace lets ordinary reads finish at shutdown. What is left then is a
	// stream or a wait, which its client takes up again.
	readGrace = 250 * time.Millisecond
	// writeGrace lets changes finish, inside the 10 s that Docker allows.
	writeGrace = 5 * time.Second
)

// Serve answers requests until ctx ends, and returns when the last handler
// has. At shutdown every request's context ends: soon for a GET, which may be
// an endless stream, and later for a change.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	handler = cutOffSlowClients(handler, clientPatience)
	reads, endReads := context.WithCancel(context.Background())
	defer endReads()
	// http.Server does not wait for connections that were taken over, as runners' are.
	var handlers sync.RWMutex
	var unused unusedConnections
	server := &http.Server{
		ConnState:         unused.track,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: clientPatience},
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !handlers.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer handlers.RUnlock()
			if r.Method == http.MethodGet {
				request, cancel := context.WithCancelCause(r.Context())
				defer cancel(nil)
				defer context.AfterFunc(reads, func() { cancel(shuttingDown()) })()
				r = r.WithContext(request)
			}
			handler.ServeHTTP(w, r)
		}),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.Background(), writeGrace)
	defer cancel()
	time.AfterFunc(readGrace, func() {
		endReads()
		unused.close()
	})
	if server.Shutdown(grace) != nil {
		err = errors.Join(err, server.Close())
	}
	endReads()
	handlers.Lock()
	defer handlers.Unlock()
	return err
}

// unusedConnections have sent no request yet. Browsers open such spares, and
// http.Server would wait five seconds for them at shutdown.
type unusedConnections struct {
	set sync.Map
}

func (u *unusedConnections) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		u.set.Store(conn, nil)
	} else {
		u.set.Delete(conn)
	}
}

func (u *unusedConnections) close() {
	for conn := range u.set.Range {
		_ = conn.(net.Conn).Close() // its peer may have closed it
	}
}

func shuttingDown() error {
	return service.Refuse(http.StatusServiceUnavailable, "shutting_down", "the server is shutting down; try again in a moment")
}
