package runner

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/internal/tunnel"
	"github.com/trainyard/trainyard/runner/proc"
)

// forward joins a channel to a port of the instance, if one of places is free.
func forward(ctx context.Context, offered ssh.NewChannel, port int, places chan struct{}) {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
	default:
		_ = offered.Reject(ssh.ResourceShortage, fmt.Sprintf("%d connections are open, which is the limit", cap(places)))
		return
	}
	conn, err := dialOwn(ctx, port)
	if err != nil {
		_ = offered.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if channel, requests, err := offered.Accept(); err == nil {
		tunnel.Join(conn, channel, requests)
	}
}

func dialOwn(ctx context.Context, port int) (*net.TCPConn, error) {
	addresses, err := ownAddresses(port)
	for _, address := range addresses {
		var conn *net.TCPConn
		dialer := net.Dialer{Timeout: tunnel.Patience}
		if conn, err = dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, uint16(port))); err != nil {
			continue
		}
		// The port may have changed hands since the first look.
		if still, _ := ownAddresses(port); slices.Contains(still, address) {
			return conn, nil
		}
		_ = conn.Close()
		err = fmt.Errorf("the instance has stopped listening on port %d", port)
	}
	return nil, err
}

// ownAddresses returns where a port leads to this instance and to nothing else.
// The network may be the host's, with other users' jobs and the node's own services on it.
func ownAddresses(port int) ([]netip.Addr, error) {
	table, _ := proc.Table() // what it misses counts as foreign
	own, foreign, err := proc.Listeners(port, proc.Descendants(table, os.Getpid()))
	if err != nil {
		return nil, fmt.Errorf("cannot tell who listens on port %d: %w", port, err)
	}
	if addresses := reachable(own, foreign); len(addresses) > 0 {
		return addresses, nil
	}
	return nil, fmt.Errorf("no process of this instance listens on port %d; start one first, or check the port and the instance", port)
}

// reachable returns the addresses of own listeners at which no foreign one could answer.
func reachable(own, foreign []netip.Addr) (addresses []netip.Addr) {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	for _, address := range own {
		switch address {
		case netip.IPv4Unspecified():
			addresses = append(addresses, loopback)
		case netip.IPv6Unspecified():
			addresses = append(addresses, netip.IPv6Loopback(), loopback)
		default:
			addresses = append(addresses, address)
		}
	}
	return slices.DeleteFunc(addresses, func(address netip.Addr) bool {
		return slices.ContainsFunc(foreign, func(other netip.Addr) bool { return other == address || other.IsUnspecified() })
	})
}
