package simulate

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestLimitsOfAFile(t *testing.T) {
	// A workbook is refused next, which spares decoding this much.
	file := make([]byte, 256<<20+1)
	copy(file, "PK\x03\x04")
	for size, want := range map[int]string{256 << 20: "workbook", 256<<20 + 1: "limit of 256"} {
		if _, err := readText(bytes.NewReader(file[:size])); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d bytes got %v, want %q", size, err, want)
		}
	}
}
