package runner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"syscall"
)

const (
	// portsPerInstance is one for the gang's rendezvous and one for the instance's own server.
	portsPerInstance = 2
	// The usual range lies below the ephemeral ports of Linux and macOS, the node
	// ports of Kubernetes, and PyTorch's defaults of 29400 and 29500.
	firstPort = 20000
	lastPort  = 29399
	// minPorts is the least range worth moving to.
	minPorts = 1000
)

// reservePorts picks free TCP ports, and keeps other runners off them until
// this process exits. The command must be able to bind them, so the claim is a
// UDP socket on the same number: the kernel grants it once per network, whatever
// the user or the server, and drops it however the runner dies.
func reservePorts(count int) ([]int, error) {
	setting, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range") // absent on macOS
	first, last := portRange(string(setting))
	size := last - first + 1
	var ports []int
	for i, start := 0, rand.N(size); i < size; i++ {
		port := first + (start+i)%size
		claim, err := bindSocket(syscall.SOCK_DGRAM, [4]byte{127, 0, 0, 1}, port)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reserve a port: %w", err)
		}
		if !tcpFree(port) {
			_ = syscall.Close(claim)
			continue
		}
		if ports = append(ports, port); len(ports) == count {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free", first, last)
}

// portRange avoids the ephemeral range, where any outgoing connection could
// take a port between its reservation and its use.
func portRange(ephemeral string) (first, last int) {
	var low, high int
	_, err := fmt.Sscan(ephemeral, &low, &high)
	switch {
	case err != nil || low > lastPort || high < firstPort:
	case 65535-high >= minPorts:
		return high + 1, 65535
	case low-1024 >= minPorts:
		return max(1024, low-(lastPort-firstPort)), low - 1
	}
	return firstPort, lastPort
}

func tcpFree(port int) bool {
	// Without SO_REUSEADDR, which not every program sets, a port in TIME_WAIT is taken too.
	probe, err := bindSocket(syscall.SOCK_STREAM, [4]byte{}, port)
	if err != nil {
		return false
	}
	_ = syscall.Close(probe)
	// This one covers IPv6. Go would try multipath TCP first, which is slow to set up.
	var plain net.ListenConfig
	plain.SetMultipathTCP(false)
	listener, err := plain.Listen(context.Background(), "tcp", ":"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}

func bindSocket(kind int, address [4]byte, port int) (int, error) {
	fd, err := syscall.Socket(syscall.AF_INET, kind, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(fd)
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: address, Port: port}); err != nil {
		_ = syscall.Close(fd)
		return 0, err
	}
	return fd, nil
}
