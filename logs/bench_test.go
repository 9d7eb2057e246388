package logs

import (
	"bytes"
	"slices"
	"testing"

	"github.com/trainyard/trainyard/internal/trainlog"
)

const (
	corpusLines   = 140_000
	linesPerBlock = 7000
)

func corpus(b *testing.B) (lines []Line, size int) {
	var text bytes.Buffer
	if err := trainlog.Write(&text, 3, corpusLines); err != nil {
		b.Fatal(err)
	}
	for line := range bytes.Lines(text.Bytes()) {
		lines = append(lines, Line{Time: int64(len(lines) / 400 * 1000), Text: line[:len(line)-1]})
	}
	return lines, text.Len()
}

func BenchmarkEncode(b *testing.B) {
	lines, size := corpus(b)
	b.SetBytes(int64(size))
	var summaries, filters, bodies int
	for b.Loop() {
		summaries, filters, bodies = 0, 0, 0
		for part := range slices.Chunk(lines, linesPerBlock) {
			block := Encode(1, part)
			summaries, filters, bodies = summaries+len(block.Summary), filters+len(block.Filter), bodies+len(block.Body)
		}
	}
	b.ReportMetric(float64(summaries+filters)/corpusLines, "index-B/line")
	b.ReportMetric(float64(bodies)/corpusLines, "body-B/line")
}

func BenchmarkCount(b *testing.B) {
	lines, size := corpus(b)
	store := newMemory()
	for part := range slices.Chunk(lines, linesPerBlock) {
		store.add(1, part...)
	}
	for _, c := range []struct {
		mode  Mode
		query string
	}{{ModeWords, "loss"}, {ModeWords, "3fa9c0de11aa"}, {ModeWords, "1024"}, {ModeText, "777"}, {ModeRegex, `[1-4]\d[5-9].*7.*3\b`}, {ModeRegex, `[13579].{12}[2468] `}, {ModeRegex, `[0-4].{40}[5-9]x`}} {
		b.Run(c.query, func(b *testing.B) {
			b.SetBytes(int64(size))
			s := store.search(parse(b, c.query, c.mode))
			for b.Loop() {
				if _, _, err := s.Count(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
