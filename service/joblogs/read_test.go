package joblogs

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service"
)

func second(n int) string { return timeOf(epoch + int64(n)*1e6).Format(time.RFC3339) }

func TestFilters(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		first := batch(1, "a1", "a2 RuntimeError", "a3")
		first.Lines[1].Stream = logs.Stderr
		w.send(w.open("worker-0"), first)
		w.print(w.open("worker-1"), "b1", "b2")
		w.send(must(w.Open(w.ctx, w.job.ID, 2, "worker-0")), batch(1, "c1"))
		for want, filter := range map[string]client.LogFilter{
			"a1 b1 c1 a2 b2 a3": {},
			"a1 c1 a2 a3":       {Instances: []string{"worker-0"}},
			"a1 b1 a2 b2 a3":    {Instances: []string{"worker-1", "worker-0"}, Attempt: 1},
			"a2":                {Stream: "stderr"},
			"a2 b2":             {From: second(2), To: second(3)},
			"a3":                {From: "2026-01-05T09:00:02.0000001 01:00"},
			"b1 b2":             {Query: "b*"},
			"":                  {Instances: []string{"\x00\xff"}, From: "0001-01-01T00:00:00Z", To: "9999-01-01T00:00:00Z"},
		} {
			var got []string
			for _, line := range w.lines(client.LogQuery{LogFilter: filter}).Lines {
				got = append(got, line.Text[:2])
			}
			histogram := must(w.Histogram(w.ctx, w.owner, w.job, client.LogHistogramQuery{LogFilter: filter}))
			if count := w.counted(filter).Count; strings.Join(got, " ") != want || count != int64(len(got)) || histogram.Count != count {
				t.Errorf("%+v: got %v, counted %d and %d, want %s", filter, got, count, histogram.Count, want)
			}
			for _, bucket := range histogram.Buckets {
				filter.From, filter.To = bucket.From.Format(time.RFC3339Nano), bucket.To.Format(time.RFC3339Nano)
				if bucket.Count > 0 && w.counted(filter).Count != bucket.Count {
					t.Errorf("the range of %+v has %d lines", bucket, w.counted(filter).Count)
				}
			}
		}

		for query, suggested := range map[string]string{"error": "text", "nowhere": "", "runtimeerror": ""} {
			if page := w.lines(client.LogQuery{LogFilter: client.LogFilter{Query: query}}); page.SuggestedMode != suggested || (page.Notice == "") != (suggested == "") {
				t.Errorf("%q: %+v", query, page)
			}
		}
		line := w.lines(client.LogQuery{LogFilter: client.LogFilter{Query: "runtime*"}}).Lines[0]
		if !slices.Equal(line.Matches, []client.LogMatch{{Start: 3, End: 15}}) {
			t.Errorf("matches: %v", line.Matches)
		}

		var file bytes.Buffer
		err := must(w.Download(w.ctx, w.owner, w.job, client.LogFilter{Query: "b2"})).Write(w.ctx, &file)
		if want := "2026-01-05T08:00:02.000000Z worker-1 b2\n"; err != nil || file.String() != want {
			t.Errorf("downloaded %q, %v", file.String(), err)
		}
	})
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for want, query := range map[string]client.LogQuery{
			"missing closing ]": {LogFilter: client.LogFilter{Query: "[a", Mode: "regex"}},
			"limit is 4096":     {LogFilter: client.LogFilter{Query: strings.Repeat("a", 5000)}},
			"mode must":         {LogFilter: client.LogFilter{Mode: "fuzzy"}},
			"stream must":       {LogFilter: client.LogFilter{Stream: "both"}},
			"attempt must":      {LogFilter: client.LogFilter{Attempt: -1}},
			"from must":         {LogFilter: client.LogFilter{From: "yesterday"}},
			"later than":        {LogFilter: client.LogFilter{From: second(2), To: second(1)}},
			"order must":        {Order: "up"},
			"limit must":        {Limit: 1001},
			"the cursor":        {Cursor: "abc"},
		} {
			if _, err := w.Lines(w.ctx, w.owner, w.job, query); !client.HasStatus(err, http.StatusBadRequest) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a 400 with %q", err, want)
			}
		}
	})
}

func TestCursorsLeadBothWaysInEitherOrder(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.print(w.open("worker-0"), "1", "3", "5")
		w.print(w.open("worker-1"), "2", "4")
		w.finish(w.job, 0)
		for order, pages := range map[string][][]string{"asc": {{"1", "2"}, {"3", "4"}, {"5"}}, "desc": {{"5", "4"}, {"3", "2"}, {"1"}}} {
			page := w.lines(client.LogQuery{Order: order, Limit: 2})
			for _, index := range []int{1, 2} {
				page = w.lines(client.LogQuery{Limit: 2, Cursor: page.NextCursor})
				wantTexts(t, page.Lines, pages[index]...)
			}
			if page.NextCursor != "" {
				t.Errorf("%s: the last page leads on", order)
			}
			for _, index := range []int{1, 0} {
				page = w.lines(client.LogQuery{Order: order, Limit: 2, Cursor: page.PrevCursor})
				wantTexts(t, page.Lines, pages[index]...)
			}
			if page.PrevCursor != "" {
				t.Errorf("%s: the first page leads back", order)
			}
		}

		page := must(w.Around(w.ctx, w.owner, w.job, client.LogContext{AtInstance: "worker-0", AtLine: 2, Lines: 1}))
		wantTexts(t, page.Lines, "2", "3", "4")
		wantTexts(t, w.lines(client.LogQuery{Cursor: page.PrevCursor}).Lines, "1")
		wantTexts(t, w.lines(client.LogQuery{Cursor: page.NextCursor}).Lines, "5")
		if _, err := w.Around(w.ctx, w.owner, w.job, client.LogContext{AtInstance: "worker-0", AtLine: 4}); !client.HasStatus(err, http.StatusNotFound) {
			t.Errorf("around a line that is not there: %v", err)
		}
	})
}

// Here blocks are really merged under the reader, by intakes that run beside it.
func TestPagingBesideLiveIntakesSeesEachLineOnce(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const instances, batches = 3, 40
		printed := make(chan int64)
		for instance := range instances {
			go func() {
				random, intake := rand.New(rand.NewPCG(uint64(instance), 1)), w.open(fmt.Sprint("worker-", instance))
				for range batches {
					b := batch(intake.Next())
					for range 1 + random.IntN(9) {
						b.Lines = append(b.Lines, batch(b.Next(), fmt.Sprint("line ", b.Next())).Lines...)
					}
					w.send(intake, b)
				}
				intake.Close()
				printed <- intake.Next() - 1
			}()
		}
		var total, read int64
		last := map[string]int64{}
		query := client.LogQuery{Limit: 17, LogFilter: client.LogFilter{Query: "line"}}
		for finished := 0; finished < instances || read < total; {
			page := w.lines(query)
			for _, line := range page.Lines {
				if last[line.Instance]++; line.Text != fmt.Sprint("line ", last[line.Instance]) {
					t.Fatalf("got %+v in place of line %d", line, last[line.Instance])
				}
			}
			if finished == instances && len(page.Lines) == 0 {
				t.Fatalf("read %d lines of %d", read, total)
			}
			read, query.Cursor = read+int64(len(page.Lines)), page.FollowCursor
			select {
			case count := <-printed:
				total, finished = total+count, finished+1
			default:
			}
		}
	})
}

func TestASearchSeesOnlyJobsThatTheCallerMayRead(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		member, outsider := w.newUser("member", "developer"), w.newUser("outsider")
		theirs := w.newJob(member)
		w.print(w.open("worker-0"), "secret of the owner")
		w.print(must(w.Open(w.ctx, theirs.ID, 1, "worker-0")), "secret of the member")
		query := client.LogQuery{LogFilter: client.LogFilter{Query: "secret"}}

		wantTexts(t, must(w.Search(w.ctx, w.owner, "lab", query)).Lines, "secret of the owner", "secret of the member")
		page := must(w.Search(w.ctx, member, "lab", query))
		wantTexts(t, page.Lines, "secret of the member")
		if count := must(w.CountAll(w.ctx, member, "lab", query.LogFilter)).Count; page.Lines[0].Job != theirs.ID || count != 1 {
			t.Errorf("job %d, count %d", page.Lines[0].Job, count)
		}
		_, searchErr := w.Search(w.ctx, outsider, "lab", query)
		_, linesErr := w.Lines(w.ctx, member, w.job, query)
		_, otherErr := w.Lines(w.ctx, w.owner, service.JobRef{Workspace: "other", ID: w.job.ID}, query)
		for _, err := range []error{searchErr, linesErr, otherErr} {
			if !client.HasStatus(err, http.StatusNotFound) {
				t.Errorf("got %v, want a 404", err)
			}
		}
	})
}

func TestPartialResultsSaySo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		intake := w.open("worker-0")
		w.print(intake, "a", "b")
		w.print(intake, "c")

		w.timeLimit = 0
		late, count := w.lines(client.LogQuery{}), w.counted(client.LogFilter{})
		if !late.Partial || !count.Partial || !strings.Contains(late.Notice, "out of time") {
			t.Errorf("%+v, %+v", late, count)
		}
		w.timeLimit = searchTimeLimit
		wantTexts(t, w.lines(client.LogQuery{Cursor: late.NextCursor}).Lines, "a", "b", "c")

		damaged := logs.Encode(1, batch(1, "a", "b").Lines)
		damaged.Body[8] ^= 1
		w.write(func(tx *models.Tx) error { return tx.DeleteLogBlocks(intake.source.ID, 1, 2) })
		w.write(func(tx *models.Tx) error { return tx.AddLogBlock(intake.source.ID, damaged) })
		intake.Close()
		page := w.lines(client.LogQuery{})
		if wantTexts(t, page.Lines, "c"); !page.Partial || !strings.Contains(page.Notice, "Lines 1 to 2 of worker-0") {
			t.Errorf("%+v", page)
		}
	})
}

func TestPagingEndsWithTheUnfinishedLinesWhateverTheLimit(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		b := batch(1, "step 1", "step 2", "other", "step 3", "step 4", "other")
		b.Open = []logs.Line{{Time: epoch, Text: []byte("step 50%")}}
		w.send(w.open("worker-0"), b)
		for _, ended := range []bool{false, true} {
			if ended {
				w.finish(w.job, 0)
			}
			for limit := 1; limit <= 6; limit++ {
				var got []string
				for query := (client.LogQuery{LogFilter: client.LogFilter{Query: "step"}, Limit: limit}); ; {
					page := w.lines(query)
					if got, query.Cursor = append(got, textsOf(page.Lines)...), page.NextCursor; query.Cursor == "" {
						break
					}
				}
				if want := []string{"step 1", "step 2", "step 3", "step 4", "step 50%"}; !slices.Equal(got, want) {
					t.Errorf("ended %v, limit %d: got %q", ended, limit, got)
				}
			}
		}
	})
}

func TestAWorkspaceSearchNamesAJobWithMissingLines(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		intake := w.open("worker-0")
		w.print(intake, "first")
		w.send(intake, batch(5, "last"))
		page := must(w.Search(w.ctx, w.owner, w.workspace.Name, client.LogQuery{}))
		if want := fmt.Sprintf("3 lines are not stored, most lately in job %d:", w.job.ID); !strings.HasPrefix(page.Notice, want) {
			t.Errorf("got %q", page.Notice)
		}
	})
}
