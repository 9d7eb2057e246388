package joblogs

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/trainlog"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models/modelstest"
)

// BenchmarkService is for profiles. The figures in the manual come from BenchmarkLogs in e2e.
func BenchmarkService(b *testing.B) {
	const ranks, linesPerRank, linesPerBatch = 8, 130_000, 6500
	var text bytes.Buffer
	if err := trainlog.Write(&text, 3, linesPerRank); err != nil {
		b.Fatal(err)
	}
	var frames [][]byte
	next := logs.Batch{First: 1}
	for line := range bytes.Lines(text.Bytes()) {
		if next.Lines = append(next.Lines, logs.Line{Time: epoch + next.Next()/400*1000, Text: line[:len(line)-1]}); len(next.Lines) == linesPerBatch {
			frames, next = append(frames, next.Append(nil)), logs.Batch{First: next.Next()}
		}
	}
	w := newWorld(b, modelstest.SQLite(b))
	fill := func() {
		w.job = w.newJob(w.owner)
		for rank := range ranks {
			intake := w.open(fmt.Sprint("worker-", rank))
			for _, frame := range frames {
				must(intake.Append(w.ctx, frame))
			}
		}
	}
	fill()
	b.Run("intake", func(b *testing.B) {
		for b.Loop() {
			fill()
		}
	})
	for _, query := range []string{"uncorr*", "3fa9c0de11aa", "saved checkpoint", "loss"} {
		b.Run("count/"+query, func(b *testing.B) {
			for b.Loop() {
				w.counted(client.LogFilter{Query: query})
			}
		})
		b.Run("page/"+query, func(b *testing.B) {
			for b.Loop() {
				w.lines(client.LogQuery{LogFilter: client.LogFilter{Query: query}, Limit: client.MaxLogLines})
			}
		})
	}
}
