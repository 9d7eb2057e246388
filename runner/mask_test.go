package runner

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func TestMasks(t *testing.T) {
	for _, c := range []struct {
		secrets    []string
		text, want string
	}{
		{[]string{"hunter22"}, "a hunter22 b hunter22hunter22 hunter2", "a *** b ****** hunter2"},
		{[]string{"abcdef", "defghi"}, "abcdefghi!", "***!"},
		{[]string{"abcdef", "abcdefgh"}, "abcdefg abcdefgh", "***g ***"},
		{[]string{"{\n  first line\n}\n"}, "{\n  first line\n}\nx: first line\n}\n", "***\nx: ***\n}\n"},
		{[]string{"it's secret"}, `+ echo 'it'\''s secret'`, "+ echo '***'"},
		{[]string{`a"b/c d`}, `"a\"b/c d" a%22b%2Fc+d YSJiL2MgZA==`, `"***" *** ***`},
		{[]string{"", " \n"}, "a \nb", "a \nb"},
	} {
		m := newMasks(c.secrets...)
		streamed, err := io.ReadAll(m.reader(iotest.OneByteReader(strings.NewReader(c.text))))
		if whole := m.text(c.text); whole != c.want || string(streamed) != c.want || err != nil {
			t.Errorf("%q became %q, and byte by byte %q (%v); want %q", c.text, whole, streamed, err, c.want)
		}
	}
}

func TestMaskingIgnoresHowReadsAreCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(length int) (s string) {
		for range length {
			s += string("ab\n"[random.IntN(3)])
		}
		return s
	}
	for range 2000 {
		secret := "a" + text(random.IntN(4)) + "b"
		m := newMasks(secret, text(5))
		var whole string
		var parts []io.Reader
		for range 10 {
			part := text(random.IntN(7))
			whole, parts = whole+part, append(parts, strings.NewReader(part))
		}
		got, _ := io.ReadAll(m.reader(io.MultiReader(parts...)))
		if string(got) != m.text(whole) || strings.Contains(string(got), secret) {
			t.Fatalf("with %q, %q became %q; want %q", m, whole, got, m.text(whole))
		}
	}
}
