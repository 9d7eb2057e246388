package joblogs

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
)

func wantTexts(t *testing.T, lines []client.LogLine, want ...string) {
	t.Helper()
	if got := textsOf(lines); !slices.Equal(got, want) {
		t.Fatalf("got lines %q, want %q", got, want)
	}
}

func TestResentAndOverlappingBatchesAreStoredOnce(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		older, newer := w.open("worker-0"), w.open("worker-0")
		for _, step := range []struct {
			intake *Intake
			batch  logs.Batch
			next   int64
		}{
			{older, batch(1, "a", "b"), 3},
			{older, batch(1, "a", "b"), 3},
			{newer, batch(1, "a", "b", "c"), 4},
			{older, batch(3, "c", "d"), 5},
			{newer, batch(5, "e"), 6},
			{older, batch(1, "a"), 5},
		} {
			if next := w.send(step.intake, step.batch); next != step.next {
				t.Fatalf("after the batch from line %d, next is %d, want %d", step.batch.First, next, step.next)
			}
		}
		older.Close()
		newer.Close()
		page := w.lines(client.LogQuery{})
		wantTexts(t, page.Lines, "a", "b", "c", "d", "e")
		if page.Notice != "" || w.open("worker-0").Next() != 6 {
			t.Fatalf("notice %q, next %d", page.Notice, w.open("worker-0").Next())
		}
	})
}

func TestTwoReplicasRaceForOneSource(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		var want []string
		for n := range 120 {
			want = append(want, fmt.Sprint("line ", n))
		}
		var running sync.WaitGroup
		for _, size := range []int{2, 3} {
			running.Go(func() {
				intake := must(New(w.db).Open(w.ctx, w.job.ID, 1, "worker-0"))
				defer intake.Close()
				for at := 0; at < len(want); at += size {
					w.send(intake, batch(int64(at+1), want[at:at+size]...))
				}
			})
		}
		running.Wait()
		wantTexts(t, w.lines(client.LogQuery{Limit: 1000}).Lines, want...)
	})
}

func TestAQuietJobKeepsFewBlocks(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		intake := w.open("worker-0")
		blocks := func() int { return len(must(w.db.Read(w.ctx).LastLogBlocks(intake.source.ID, 1000))) }
		for n := range 150 {
			if w.print(intake, fmt.Sprint("step ", n)); blocks() > maxLoose {
				t.Fatalf("%d blocks after %d lines", blocks(), n+1)
			}
		}
		intake.Close()
		if count := w.counted(client.LogFilter{Query: "step"}).Count; blocks() != 1 || count != 150 {
			t.Fatalf("%d blocks with %d lines", blocks(), count)
		}
	})
}

func TestASilentSourceStoresNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		intake := w.open("worker-0")
		w.send(intake, batch(1))
		intake.Close()
		if _, err := w.db.Read(w.ctx).LogSource(w.job.ID, 1, "worker-0"); !errors.Is(err, models.ErrNotFound) {
			t.Fatalf("got %v, want no source", err)
		}
	})
}

func TestAnyBytesCanBeRead(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.print(w.open("worker-0"), "before\x00after", "a\xffb", "", "中")
		wantTexts(t, w.lines(client.LogQuery{}).Lines, "before\x00after", "a\uFFFDb", "", "中")
		var file bytes.Buffer
		download := must(w.Download(w.ctx, w.owner, w.job, client.LogFilter{Instances: []string{"worker-0"}}))
		if err := download.Write(w.ctx, &file); err != nil || file.String() != "before\x00after\na\xffb\n\n中\n" {
			t.Fatalf("downloaded %q, %v", file.String(), err)
		}
	})
}

func TestAProgressBarIsOneLine(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		intake := w.open("worker-0")
		for _, progress := range []string{"1%", "50%"} {
			b := batch(1, "start")
			b.Open = []logs.Line{{Time: epoch, Text: []byte(progress)}}
			w.send(intake, b)
			page := w.lines(client.LogQuery{})
			wantTexts(t, page.Lines, "start", progress)
			if last := page.Lines[1]; !last.Open || last.Line != 2 {
				t.Fatalf("the bar is %+v", last)
			}
			wantTexts(t, w.lines(client.LogQuery{Cursor: page.NextCursor}).Lines)
			wantTexts(t, w.lines(client.LogQuery{Order: "desc"}).Lines, progress, "start")
			newest := w.lines(client.LogQuery{Order: "desc", Limit: 1})
			wantTexts(t, newest.Lines, progress)
			wantTexts(t, w.lines(client.LogQuery{Cursor: newest.NextCursor}).Lines, "start")
		}
		w.print(intake, "100%")
		wantTexts(t, w.lines(client.LogQuery{}).Lines, "start", "100%")
	})
}

func TestLinesThatNeverCameAreMarked(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		intake := w.open("worker-0")
		w.print(intake, "a")
		w.send(intake, batch(10, "j"))
		w.print(intake, "k")
		intake.Close()
		page := w.lines(client.LogQuery{})
		wantTexts(t, page.Lines, "a", "j", "k")
		if page.Lines[1].MissingBefore != 8 || page.Lines[2].Line != 11 || page.Notice == "" {
			t.Fatalf("%+v", page)
		}
	})
}

func TestAFloodOfEmptyLinesIsSplit(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const lines = 200_000
		w.send(w.open("worker-0"), logs.Batch{First: 1, Lines: make([]logs.Line, lines)})
		if count := w.counted(client.LogFilter{Stream: "stdout"}).Count; count != lines {
			t.Fatalf("counted %d", count)
		}
	})
}

func TestADeletedJobFailsNoOtherInItsCommit(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		gone := &change{source: models.LogSource{JobID: w.job.ID + 1, Attempt: 1, Instance: "worker-0", NextLine: 1}}
		good := &change{source: models.LogSource{JobID: w.job.ID, Attempt: 1, Instance: "worker-0", NextLine: 1}}
		w.committer.write([]*change{good, gone})
		if _, err := w.db.Read(w.ctx).LogSource(w.job.ID, 1, "worker-0"); err != nil || good.err != nil || gone.err == nil {
			t.Fatalf("read: %v; good: %v; gone: %v", err, good.err, gone.err)
		}
	})
}
