package testenv

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// FreePorts returns loopback ports for a program that cannot pick its own. They
// lie below the ephemeral range, where no outgoing connection can take them first.
func FreePorts(t testing.TB, count int) (ports []int) {
	t.Helper()
	const lowest, span = 12000, 6000
	for try := 0; len(ports) < count; try++ {
		port := lowest + rand.N(span)
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
		if err == nil {
			defer func() { _ = listener.Close() }()
			ports = append(ports, port)
		} else if try > span {
			t.Fatal(err)
		}
	}
	return ports
}
