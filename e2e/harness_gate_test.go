package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// gate holds commands at one point until the test opens it, so that no test
// depends on a sleep. It is a loopback port, since jobs share the host's network.
type gate struct {
	t testing.TB
	// wait is shell text that returns once the gate is open.
	wait        string
	open        func()
	arrivals    atomic.Int64
	lastArrival atomic.Pointer[time.Time]
}

func newGate(t testing.TB) *gate {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	opened := make(chan struct{})
	g := &gate{
		t:    t,
		wait: fmt.Sprintf("read -r _ </dev/tcp/127.0.0.1/%d", listener.Addr().(*net.TCPAddr).Port),
		open: sync.OnceFunc(func() { close(opened) }),
	}
	t.Cleanup(func() {
		g.open()
		check(t, listener.Close())
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			g.lastArrival.Store(new(time.Now()))
			g.arrivals.Add(1)
			go func() {
				<-opened
				_, _ = fmt.Fprintln(conn) // the command may have been ended
				_ = conn.Close()
			}()
		}
	}()
	return g
}

// awaitArrivals waits until so many commands have reached the gate.
func (g *gate) awaitArrivals(count int64) {
	g.t.Helper()
	eventually(g.t, fmt.Sprint(count, " commands at the gate"), func() bool { return g.arrivals.Load() >= count })
}

// holdRunners makes the runners of one instance wait at the gate before they start.
func (s *server) holdRunners(instance string, g *gate) {
	s.t.Helper()
	s.replaceRunner(fmt.Sprintf("[[ $3 = */%s ]] && %s\nexec %q \"$@\"", instance, g.wait, binary(s.t)))
}

// replaceRunner puts a script in place of the server's copy of the program.
func (s *server) replaceRunner(script string) {
	s.t.Helper()
	copies, err := filepath.Glob(filepath.Join(s.dataDir, "local", "bin", "*"))
	if err != nil || len(copies) != 1 {
		s.t.Fatalf("the server's copies of the program are %q: %v", copies, err)
	}
	check(s.t, os.Remove(copies[0]))
	check(s.t, os.WriteFile(copies[0], []byte("#!/bin/bash\n"+script+"\n"), 0o700))
}
