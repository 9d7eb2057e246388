package hostlist

import (
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"": "", "a,,b c": "a b c", "n[08-10,7]-ib,m": "n08-ib n09-ib n10-ib n7-ib m", "r[1-2]n[1,3]": "r1n1 r1n3 r2n1 r2n3", "[1-5]": "1 2 3 4 5",
	} {
		if hosts, ok := Expand(list, 5); !ok || strings.Join(hosts, " ") != want {
			t.Errorf("%q gave %q, %t", list, hosts, ok)
		}
	}
	for _, list := range []string{"n[1-6]", "a,n[1-5]", "r[1-2]n[1-3]", "n[1", "n[]", "n[2-1]", "n[a]", "n[0-4294967295]", strings.Repeat("n", 255) + "[1]"} {
		if hosts, ok := Expand(list, 5); ok {
			t.Errorf("%q gave %q", list, hosts)
		}
	}
}
