package probe

import (
	"context"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/runner/wire"
)

// A link is measured over one connection: the check's key, some bytes that are
// echoed, a byte that says go, data until the sender's end, and the count of it.

const (
	// ConnectPatience outlasts three lost first packets.
	ConnectPatience = 8 * time.Second
	// linkPatience includes the wait for other senders to the same node.
	linkPatience = time.Minute
	pings        = 9
	// A sender stops at whichever of these comes first.
	sendTime  = 500 * time.Millisecond
	sendBytes = 256 << 20
	blockSize = 1 << 20
)

// Serve answers peers until the listener is closed.
func Serve(listener net.Listener, key string) {
	var receiving sync.Mutex // so that senders do not share the link
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = conn.Close() }()
			_ = conn.SetDeadline(time.Now().Add(linkPatience))
			given := make([]byte, len(key))
			if _, err := io.ReadFull(conn, given); err != nil || subtle.ConstantTimeCompare(given, []byte(key)) != 1 {
				return
			}
			for range pings {
				if _, err := io.ReadFull(conn, given[:1]); err != nil {
					return
				}
				_, _ = conn.Write(given[:1]) // the sender reports what fails
			}
			receiving.Lock()
			defer receiving.Unlock()
			_, _ = conn.Write(given[:1])
			var count int64
			for block := make([]byte, blockSize); ; {
				n, err := conn.Read(block)
				if count += int64(n); err != nil {
					break
				}
			}
			_ = binary.Write(conn, binary.BigEndian, count)
		}()
	}
}

// Measure returns the link to each peer. It connects to all at once, so that cut
// links cost one wait, and then sends to one at a time.
func Measure(ctx context.Context, key string, peers []wire.Neighbour) []wire.Link {
	links := make([]wire.Link, len(peers))
	var all sync.WaitGroup
	var sending sync.Mutex
	for i, peer := range peers {
		all.Go(func() {
			conn, err := (&net.Dialer{Timeout: ConnectPatience}).DialContext(ctx, "tcp", peer.Address)
			if err == nil {
				defer func() { _ = conn.Close() }()
				sending.Lock()
				defer sending.Unlock()
				err = measure(conn.(*net.TCPConn), key, &links[i])
			}
			links[i].Error = Text(err)
		})
	}
	all.Wait()
	return links
}

func measure(conn *net.TCPConn, key string, link *wire.Link) error {
	_ = conn.SetDeadline(time.Now().Add(linkPatience))
	if _, err := io.WriteString(conn, key); err != nil {
		return err
	}
	block := make([]byte, blockSize)
	var trips []time.Duration
	for range pings {
		start := time.Now()
		_, _ = conn.Write(block[:1]) // reading tells
		if _, err := io.ReadFull(conn, block[:1]); err != nil {
			return errors.New("it takes a connection, and does not answer: " + err.Error())
		}
		trips = append(trips, time.Since(start))
	}
	slices.Sort(trips)
	link.Latency = trips[pings/2]
	_, err := io.ReadFull(conn, block[:1])
	start := time.Now()
	for sent := 0; err == nil && sent < sendBytes && (sent == 0 || time.Since(start) < sendTime); sent += blockSize {
		_, err = conn.Write(block)
	}
	if err == nil {
		err = errors.Join(conn.CloseWrite(), binary.Read(conn, binary.BigEndian, &link.Sent.Bytes))
	}
	if link.Sent.Took = time.Since(start); err != nil {
		return errors.New("small packets pass and large ones do not, as when MTUs differ: " + err.Error())
	}
	return nil
}
