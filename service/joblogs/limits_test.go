package joblogs

import (
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models/modelstest"
)

func TestLimitsOfAPage(t *testing.T) {
	w := newWorld(t, modelstest.SQLite(t))
	intake := w.open("worker-0")
	for range 65 {
		w.print(intake, strings.Repeat("x", 64<<10))
	}
	first := w.lines(client.LogQuery{Limit: 1000})
	rest := w.lines(client.LogQuery{Limit: 1000, Cursor: first.NextCursor})
	if len(first.Lines) != 64 || len(rest.Lines) != 1 {
		t.Errorf("65 lines of 64 KiB came in pages of %d and %d", len(first.Lines), len(rest.Lines))
	}
}
