package proc

import (
	"errors"
	"net/netip"
)

// Listeners cannot tell.
func Listeners(int, []Process) (own, foreign []netip.Addr, err error) {
	return nil, nil, errors.New("macOS does not say which process listens on a port")
}
