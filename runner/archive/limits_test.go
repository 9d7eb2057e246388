package archive

import (
	"archive/tar"
	"fmt"
	"hash/maphash"
	"io"
	"strings"
	"testing"
)

// The counts start near their limits, since an archive that reaches them would take minutes to read.
func TestLimitsOfAnArchive(t *testing.T) {
	var got string
	admit := func(r rules, name string, size int64) bool {
		r.visit, r.seed, r.kinds = func(*tar.Header, io.Reader) error { return nil }, maphash.MakeSeed(), map[uint64]byte{}
		err := r.admit(&tar.Header{Name: name, Typeflag: tar.TypeReg, Size: size}, strings.NewReader(""))
		got = fmt.Sprint(err)
		return err == nil
	}
	deep := strings.Repeat("d/", 2000)
	for words, try := range map[string]func(past int) bool{
		"2000000 entries": func(past int) bool { return admit(rules{entries: 1_999_999 + int64(past)}, "a", 0) },
		"256 GiB":         func(past int) bool { return admit(rules{size: 1}, "a", 256<<30-1+int64(past)) },
		"255":             func(past int) bool { return admit(rules{}, strings.Repeat("n", 255+past), 0) },
		"4095":            func(past int) bool { return admit(rules{}, deep+strings.Repeat("n", 95+past), 0) },
	} {
		if !try(0) || try(1) || !strings.Contains(got, words) {
			t.Errorf("at or past %s: %.300s", words, got)
		}
	}
}
