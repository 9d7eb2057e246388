package runner

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestAForwardGoesOnlyWhereNoStrangerCouldAnswer(t *testing.T) {
	parse := func(list string) (addresses []netip.Addr) {
		for text := range strings.FieldsSeq(list) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		return addresses
	}
	for _, c := range []struct{ own, foreign, want string }{
		{"", "127.0.0.1", "[]"},
		{"0.0.0.0", "", "[127.0.0.1]"},
		{"::", "", "[::1 127.0.0.1]"},
		{"::", "127.0.0.1", "[::1]"},
		{"127.0.0.2", "127.0.0.1", "[127.0.0.2]"},
		{"127.0.0.1", "127.0.0.1", "[]"},
		{"127.0.0.1", "0.0.0.0", "[]"},
	} {
		if got := fmt.Sprint(reachable(parse(c.own), parse(c.foreign))); got != c.want {
			t.Errorf("own %q and foreign %q give %s, want %s", c.own, c.foreign, got, c.want)
		}
	}
}
