package e2e

import (
	"fmt"
	"os"
	"testing"
	"text/tabwriter"
)

// logFigures is what one server did with one corpus. Times are medians, in milliseconds.
type logFigures struct {
	searches                        []searchFigures
	lastPage, histogram             float64
	linesPerSecond, downloadMBs     float64
	rawPerStored, peakMB, tenthPeak float64
}

type searchFigures struct {
	logSearch
	lines                          int64
	count, theirs, page, largePage float64
}

// searchKind says which target a search is held to.
type searchKind int

const (
	// rareSearch is a rare word, an id or a prefix.
	rareSearch searchKind = iota
	// broadSearch is a common word or a rare substring.
	broadSearch
	// pairSearch is among the six whose first page has a target, and has none for its count.
	pairSearch
	unindexedSearch
)

// logTarget is met if its figure is on the right side of its limit.
type logTarget struct {
	measure       string
	figure, limit float64
	atLeast       bool
}

func (f logFigures) targets() []logTarget {
	var targets []logTarget
	var page, largePage, other float64
	for _, s := range f.searches {
		switch measure := fmt.Sprintf("Count of %q, times ripgrep's speed", s.query); s.kind {
		case rareSearch:
			targets = append(targets, logTarget{measure, s.theirs / s.count, 5, true})
		case broadSearch:
			targets = append(targets, logTarget{measure, s.theirs / s.count, 1, true})
		}
		if other = max(other, s.count); s.kind == unindexedSearch {
			other = max(other, s.page, s.largePage)
		} else {
			page, largePage = max(page, s.page), max(largePage, s.largePage)
		}
	}
	return append(targets,
		logTarget{"Slowest first page of the six queries, ms", page, 50, false},
		logTarget{"The same with limit=1000, ms", largePage, 50, false},
		logTarget{"The last 1,000 lines, ms", f.lastPage, 50, false},
		logTarget{"Slowest other query, ms", max(other, f.histogram), 2000, false},
		logTarget{"Intake, lines/s", f.linesPerSecond, 500_000, true},
		logTarget{"Raw size over stored size", f.rawPerStored, 6, true},
		logTarget{"Server's peak memory, MB", f.peakMB, 300, false},
		logTarget{"The same over that for a tenth of the corpus", f.peakMB / f.tenthPeak, 1.5, false},
	)
}

// print shows every figure, and then each target with a pass or a miss.
func (f logFigures) print(b *testing.B, c logCorpus) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format+"\n", args...) } // Flush reports a failure
	row("\n%s, %d lines, %.0f MB; medians in ms", b.Name(), c.lines, float64(c.bytes)/1e6)
	row("mode\tquery\tlines\tcount\tripgrep\tfirst 100\tfirst 1,000")
	for _, s := range f.searches {
		row("%s\t%s\t%d\t%.1f\t%.0f\t%.1f\t%.1f", s.mode, s.query, s.lines, s.count, s.theirs, s.page, s.largePage)
	}
	row("\nresult\tmeasure\tfigure\ttarget")
	misses := 0
	for _, t := range f.targets() {
		result, side, met := "pass", "at most", t.figure <= t.limit
		if t.atLeast {
			side, met = "at least", t.figure >= t.limit
		}
		if !met {
			result, misses = "MISS", misses+1
		}
		row("%s\t%s\t%.2f\t%s %g", result, t.measure, t.figure, side, t.limit)
	}
	if c.lines != targetLogLines {
		row("The targets are set for %d lines.", targetLogLines)
	}
	check(b, table.Flush())
	report(b, float64(misses), "misses")
	report(b, f.linesPerSecond, "lines/s")
	report(b, f.histogram, "histogram-ms")
	report(b, f.downloadMBs, "download-MB/s")
}
