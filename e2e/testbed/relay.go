package testbed

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Relay passes TCP connections on to an address that a test can change or take away.
type Relay struct {
	// Address is where it listens.
	Address string

	mutex  sync.Mutex
	target string
	open   context.Context
	cut    func()
}

// NewRelay listens on a free port of the host, and leads nowhere yet.
func NewRelay(t testing.TB, host string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	check(t, err)
	r := &Relay{Address: listener.Addr().String()}
	r.open, r.cut = context.WithCancel(context.Background())
	t.Cleanup(func() {
		r.LeadTo("")
		check(t, listener.Close())
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(conn)
		}
	}()
	return r
}

// LeadTo cuts all connections, and sends new ones to the target. With "" it hangs up on them.
func (r *Relay) LeadTo(target string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.cut()
	r.target = target
	r.open, r.cut = context.WithCancel(context.Background())
}

func (r *Relay) pass(near net.Conn) {
	defer func() { _ = near.Close() }()
	r.mutex.Lock()
	target := r.target
	ctx, end := context.WithCancel(r.open)
	r.mutex.Unlock()
	defer end()
	if target == "" {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = far.Close() }()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1]) // an error is an end too
			end()
		}()
	}
	<-ctx.Done()
}
