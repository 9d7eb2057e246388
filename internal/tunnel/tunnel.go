// Package tunnel is what the two ends of a tunnel share. A tunnel joins a user
// to a runner through the server, which only passes bytes.
//
// Inside runs SSH's connection protocol (RFC 4254), for its flow control and
// half-close per channel. SSH authenticates no one here: the server has done
// that for both ends, and has told the runner the one thing that it may do.
package tunnel

import (
	"io"
	"time"

	"golang.org/x/crypto/ssh"
)

// The kinds of channel, and the requests, by their names in the RFC.
const (
	TaskChannel = "session"
	PortChannel = "direct-tcpip"

	TerminalRequest = "pty-req"
	StartRequest    = "shell"
	ResizeRequest   = "window-change"
	SignalRequest   = "signal"
	ExitRequest     = "exit-status"
	// ReadyRequest asks whether a channel would be accepted. A refusal holds the reason.
	ReadyRequest = "ready@trainyard"
)

const (
	// pingInterval is well below the minute after which proxies close a quiet connection.
	pingInterval = 15 * time.Second
	// Patience is how long an end may take to answer.
	Patience = time.Minute
)

// Terminal is the payload of TerminalRequest.
type Terminal struct {
	Type                         string
	Columns, Rows, Width, Height uint32
	Modes                        string
}

// Size is the payload of ResizeRequest.
type Size struct{ Columns, Rows, Width, Height uint32 }

// Signal is the payload of SignalRequest. The name has no "SIG".
type Signal struct{ Name string }

// Exit is the payload of ExitRequest.
type Exit struct{ Code uint32 }

// KeepAlive closes a connection whose other end has vanished. It returns once it is closed.
func KeepAlive(conn ssh.Conn) {
	for {
		watchdog := time.AfterFunc(Patience, func() { _ = conn.Close() })
		_, _, err := conn.SendRequest("keepalive@trainyard", true, nil)
		if watchdog.Stop(); err != nil {
			return
		}
		time.Sleep(pingInterval)
	}
}

// Stream is a connection whose sending half can be closed alone.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Join copies both ways until both have ended or the channel is closed, and closes the two.
func Join(conn Stream, channel ssh.Channel, requests <-chan *ssh.Request) {
	closeBoth := func() { _, _ = conn.Close(), channel.Close() }
	defer closeBoth()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if _, err := io.Copy(channel, conn); err != nil {
			_ = channel.Close() // what has arrived can still be read
		}
		_ = channel.CloseWrite()
	}()
	gone := make(chan struct{})
	go func() {
		ssh.DiscardRequests(requests)
		close(gone)
	}()
	if _, err := io.Copy(conn, channel); err == nil && conn.CloseWrite() == nil {
		select {
		case <-sent:
		case <-gone:
		}
	}
}
