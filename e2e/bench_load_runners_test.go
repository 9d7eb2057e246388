package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/wire"
)

// simulateRunners has goroutines speak for the server's runners from now on. Real ones would
// spend their own machines' processors. The pool still starts a process for each, which hands
// over its settings and sleeps until its goroutine is done.
func (s *server) simulateRunners() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	s.t.Cleanup(func() { _ = listener.Close() })
	s.replaceRunner(fmt.Sprintf(`exec 4<>/dev/tcp/127.0.0.1/%d; read -r boot <&3; printf '%%s\n' "$boot" >&4; read -r _ <&4`, listener.Addr().(*net.TCPAddr).Port))
	go func() {
		for {
			process, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = process.Close() }()
				var boot runner.Boot
				if json.NewDecoder(process).Decode(&boot) == nil {
					// One that fails is missed by expectRunners.
					_ = simulateRunner(boot)
				}
			}()
		}
	}()
}

// simulateRunner sends what a real one does for a command that prints a loss every ten seconds.
func simulateRunner(boot runner.Boot) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	socket, err := wire.OpenSocket(boot.Socket)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	conn, _, err := websocket.Dial(ctx, "ws://server"+wire.ConnectPath, &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx) }}},
		HTTPHeader: http.Header{wire.VersionHeader: {fmt.Sprint(wire.Version)}, wire.TokenHeader: {boot.Token}, wire.KeyHeader: {"the key of a simulated runner"}},
	})
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()

	status := wire.Status{Ready: &wire.Endpoint{Host: "localhost", Address: "127.0.0.1", Ports: []int{29500}}}
	for err = wsjson.Write(ctx, conn, wire.Report{Status: &status}); err == nil; {
		var order wire.Order
		switch err = wsjson.Read(ctx, conn, &order); {
		case order.Release:
			return nil
		case order.Stop != nil:
			status.Exit, status.Drained = &wire.Exit{Code: 143, Signal: "SIGTERM", Stopped: true, Time: time.Now()}, true
			err = wsjson.Write(ctx, conn, wire.Report{Status: &status})
		case order.Gang != nil:
			go simulateCommand(ctx, conn)
		}
	}
	return err
}

func simulateCommand(ctx context.Context, conn *websocket.Conn) {
	var err error
	for beat := int64(0); err == nil; beat++ {
		if step := beat/2 + 1; beat%2 == 0 {
			line := logs.Line{Time: time.Now().UnixMicro(), Stream: logs.Stdout, Text: fmt.Appendf(nil, "step %d loss %.4f", step, rand.Float64())}
			_ = conn.Write(ctx, websocket.MessageBinary, (&logs.Batch{First: step, Lines: []logs.Line{line}}).Append(nil)) // the next write fails too
		}
		time.Sleep(wire.Heartbeat)
		err = wsjson.Write(ctx, conn, wire.Report{Sample: &wire.Sample{Time: time.Now(), CPUs: rand.Float64(), Memory: 1 << 30, Processes: 1}})
	}
}
