// Package send carries a notification to a webhook or a mail server.
package send

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/trainyard/trainyard/scheduler/engine/container"
)

func networks(list ...string) func() []netip.Prefix {
	return sync.OnceValue(func() (parsed []netip.Prefix) {
		for _, text := range list {
			parsed = append(parsed, netip.MustParsePrefix(text))
		}
		return parsed
	})
}

var (
	// barred is what no admin can allow.
	barred = networks(append(slices.Clip(container.MetadataRanges),
		"0.0.0.0/8", "224.0.0.0/4", "255.255.255.255/32", "ff00::/8", // no single host
		"::/96", "::ffff:0:0:0/96", "64:ff9b:1::/48", "2001::/32", // may stand for any IPv4 address
	)...)
	// special is what is not on the public internet, beside all IPv6 outside globalIPv6.
	special = networks(
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "100.64.0.0/10", "198.18.0.0/15", "240.0.0.0/4",
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.51.100.0/24", "203.0.113.0/24",
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
	)
	globalIPv6 = networks("2000::/3")
	nat64      = networks("64:ff9b::/96")
	sixToFour  = networks("2002::/16")
)

func within(list []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(list, func(network netip.Prefix) bool { return network.Contains(address) })
}

func isBarred(address netip.Addr) bool {
	bytes := address.As16()
	return !address.IsValid() || address != netip.IPv6Loopback() && within(barred(), address) ||
		within(sixToFour(), address) && isBarred(netip.AddrFrom4([4]byte(bytes[2:6])))
}

// CheckAddress says why a webhook may not go to an address, given the special
// ranges that an admin has allowed.
func CheckAddress(address netip.Addr, allowed []netip.Prefix) error {
	// A prefix contains no address that has a zone, nor IPv4 in IPv6's dress.
	address = address.WithZone("").Unmap()
	if bytes := address.As16(); within(nat64(), address) {
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	switch {
	case isBarred(address):
		return fmt.Errorf("%s is a link-local, cloud metadata or similar address, which webhooks may never reach", address)
	case (within(special(), address) || address.Is6() && !within(globalIPv6(), address)) && !within(allowed, address):
		return fmt.Errorf("%s is not a public address; an account admin can allow its network for webhooks", address)
	}
	return nil
}

// ParseNetwork reads a network, or one address, for the list of those allowed.
func ParseNetwork(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	network, err := netip.ParsePrefix(text)
	if address, notOne := netip.ParseAddr(text); notOne == nil {
		network, err = address.Unmap().Prefix(address.Unmap().BitLen())
	}
	if err != nil || network.Addr().Is4In6() {
		return network, fmt.Errorf("must each be like 10.1.0.0/16 or 10.1.2.3, not %.50q", text)
	}
	network = network.Masked()
	inside := func(bar netip.Prefix) bool { return bar.Bits() <= network.Bits() && bar.Contains(network.Addr()) }
	if slices.ContainsFunc(barred(), inside) && isBarred(network.Addr()) {
		return network, fmt.Errorf("cannot hold %s: link-local, cloud metadata and similar addresses are never allowed", network)
	}
	return network, nil
}
