package local

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAReserveThatWasCutShortIsMadeWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reserve")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	keepReserve(path)
	if info, err := os.Stat(path); err != nil || info.Size() != 16<<20 {
		t.Errorf("got %+v, %v", info, err)
	}
}
