package send

import (
	"net/netip"
	"strings"
	"testing"
)

// These tests make no connection and look up no name.

func TestWhichAddressesAWebhookMayReach(t *testing.T) {
	everything := networks("0.0.0.0/0", "::/0")()
	for _, group := range []struct {
		byDefault, ifAllowed bool
		addresses            string
	}{
		{true, true, "1.2.3.4 172.15.255.255 172.32.0.0 100.128.0.0 169.253.255.255 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304"},
		{false, true, "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 127.0.0.1 127.255.0.1 100.64.0.1 198.18.0.1 192.0.2.1 240.0.0.1 " +
			"::1 fc00::1 fd12::1%eth0 fec0::1 100::1 2001:db8::1 ::ffff:10.0.0.1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1::1"},
		{false, false, "169.254.169.254 169.254.0.1 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1 " +
			"::a9fe:a9fe ::ffff:0:a9fe:a9fe 64:ff9b:1::1 2001::1 fd00:ec2::254 fd20:ce::254 100.100.100.200 168.63.129.16 192.0.0.192 " +
			"0.0.0.0 0.1.2.3 :: 224.0.0.1 ff02::1 255.255.255.255"},
	} {
		for text := range strings.FieldsSeq(group.addresses) {
			address := netip.MustParseAddr(text)
			if err := CheckAddress(address, nil); (err == nil) != group.byDefault {
				t.Errorf("%s by default: %v", text, err)
			}
			if err := CheckAddress(address, everything); (err == nil) != group.ifAllowed {
				t.Errorf("%s with everything allowed: %v", text, err)
			}
		}
	}
	one := networks("10.1.0.0/16")()
	if CheckAddress(netip.MustParseAddr("10.1.2.3"), one) != nil || CheckAddress(netip.MustParseAddr("10.2.0.1"), one) == nil {
		t.Error("an allowed network must open itself, and nothing else")
	}
	if CheckAddress(netip.Addr{}, everything) == nil {
		t.Error("no address at all passed")
	}
}

func TestParseNetwork(t *testing.T) {
	for text, want := range map[string]string{
		" 10.1.2.3/16": "10.1.0.0/16", "10.1.2.3": "10.1.2.3/32", "::1": "::1/128", "::ffff:10.0.0.1": "10.0.0.1/32", "0.0.0.0/0": "0.0.0.0/0",
		"": "", "example.com": "", "10.0.0.0/33": "", "::ffff:10.0.0.0/104": "", "169.254.169.254": "", "fe80::/64": "",
	} {
		if got, err := ParseNetwork(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}
