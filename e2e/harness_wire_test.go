package e2e

import (
	"context"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// databaseWire stands between a server and Postgres, and can be cut or held.
type databaseWire struct {
	url string
	// flowing is locked for writing while the wire is held.
	flowing sync.RWMutex

	mu          sync.Mutex
	connections []net.Conn
}

func newDatabaseWire(t testing.TB, postgresURL string) *databaseWire {
	t.Helper()
	config, err := pgconn.ParseConfig(postgresURL)
	check(t, err)
	network, target := pgconn.NetworkAddress(config.Host, config.Port)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	address, err := url.Parse(postgresURL)
	check(t, err)
	query := address.Query()
	query.Del("host")
	address.Host, address.RawQuery = listener.Addr().String(), query.Encode()

	w := &databaseWire{url: address.String()}
	t.Cleanup(func() {
		_ = listener.Close()
		w.cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(context.Background(), network, target)
			if err != nil {
				_ = near.Close()
				continue
			}
			w.mu.Lock()
			w.connections = append(w.connections, near, far)
			w.mu.Unlock()
			go w.carry(near, far)
			go w.carry(far, near)
		}
	}()
	return w
}

func (w *databaseWire) carry(from, to net.Conn) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		w.flowing.RLock()
		_, failed := to.Write(buffer[:n])
		w.flowing.RUnlock()
		if err != nil || failed != nil {
			return
		}
	}
}

// cut breaks every connection, so that a commit's answer may be lost.
func (w *databaseWire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, connection := range w.connections {
		_ = connection.Close()
	}
	w.connections = nil
}

// hold lets nothing through until release is called.
func (w *databaseWire) hold() (release func()) {
	w.flowing.Lock()
	return w.flowing.Unlock
}
