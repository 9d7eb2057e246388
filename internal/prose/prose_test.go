package prose

import "testing"

func TestPhrases(t *testing.T) {
	for _, c := range [][2]string{
		{Count(1, "node"), "1 node"}, {Count(0, "node"), "0 nodes"}, {Count(0.5, "GPU"), "0.5 GPUs"},
		{FirstFew(nil, 2), ""}, {FirstFew([]string{"a", "b"}, 2), "a, b"}, {FirstFew([]string{"a", "b", "c"}, 2), "a, b and 1 more"},
		{Cut("née", 2), "n"}, {Cut("née", 9), "née"},
		{Abridge("abcdef", 6), "abcdef"}, {Abridge("abcdefg", 6), "abc…"}, {Abridge("abécdef", 6), "ab…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
