package kubernetes

import (
	"os"
	"testing"

	"github.com/trainyard/trainyard/internal/manual"
)

func TestTheManualsOverlaysAreAccepted(t *testing.T) {
	pages, err := manual.Read(os.DirFS("../../.."))
	check(t, err)
	blocks := manual.Blocks(pages, "yaml overlay")
	if len(blocks) == 0 {
		t.Error("the manual shows no overlay")
	}
	for _, block := range blocks {
		if _, err := parseOverlay(block.Text); err != nil {
			t.Errorf("%s: %v", block.Where, err)
		}
	}
}
