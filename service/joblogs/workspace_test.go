package joblogs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

func TestASearchOfALargeWorkspaceSaysHowToReachOlderJobs(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.maxSources = 2
		oldest := w.job
		for i, text := range []string{"first", "second", "third"} {
			lines := batch(1, text)
			lines.Lines[0].Time = epoch + int64(i)*10e6
			w.send(w.open("worker-0"), lines)
			w.job = w.newJob(w.owner)
		}
		search := func(to string) ([]string, string) {
			page := must(w.Search(w.ctx, w.owner, w.workspace.Name, client.LogQuery{LogFilter: client.LogFilter{To: to}}))
			return slices.Sorted(slices.Values(textsOf(page.Lines))), page.Notice
		}
		texts, notice := search("")
		if !slices.Equal(texts, []string{"second", "third"}) || !strings.Contains(notice, fmt.Sprint("leaves out job ", oldest.ID)) || !strings.Contains(notice, second(1)) {
			t.Errorf("got %q and %q", texts, notice)
		}
		if texts, notice = search(second(1)); !slices.Equal(texts, []string{"first"}) || notice != "" {
			t.Errorf("with the advised end, got %q and %q", texts, notice)
		}
		if texts, notice = search(second(11)); !slices.Equal(texts, []string{"first", "second"}) || notice != "" {
			t.Errorf("at the limit, got %q and %q", texts, notice)
		}

		late := batch(2, "still running")
		late.Lines[0].Time, w.job = epoch+100e6, oldest
		w.send(w.open("worker-0"), late)
		if _, notice = search(""); !strings.Contains(notice, second(20)) {
			t.Errorf("the advice leaves out no newer job: %q", notice)
		}
	})
}
