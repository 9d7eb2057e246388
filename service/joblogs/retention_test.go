package joblogs

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
)

const linesPerFlood = 800

// flood prints full blocks of lines that start with their number, if filler gives 1,000 bytes.
func (w *world) flood(intake *Intake, blocks int, filler func() string) {
	for range blocks {
		texts := make([]string, linesPerFlood)
		for i := range texts {
			texts[i] = fmt.Sprintf("%d %s", intake.Next()+int64(i), filler())
		}
		w.print(intake, texts...)
	}
}

func TestAJobOverItsLimitKeepsItsStartAndEnd(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const limit = 5 * jobspec.MiB
		must(w.ChangeSettings(w.ctx, w.owner, "lab", client.LogSettingsChange{MaxJobSize: new(limit)}))
		loud, quiet := w.open("worker-0"), w.open("worker-1")
		for range 3 {
			w.flood(loud, 8, func() string { return strings.Repeat("x", 1000) })
			w.print(loud, fmt.Sprint(loud.Next(), " loose"))
			w.print(quiet, "quiet")
			if err := w.trimJobs(w.ctx, w.takeGrown()); err != nil {
				t.Fatal(err)
			}
		}

		var next, size, gaps int64 = 1, 0, 0
		for query := (client.LogQuery{Limit: 1000, LogFilter: client.LogFilter{Instances: []string{"worker-0"}}}); next < loud.Next(); {
			page := w.lines(query)
			if query.Cursor = page.NextCursor; len(page.Lines) == 0 || !strings.Contains(page.Notice, "not stored") {
				t.Fatalf("at line %d: %d lines, notice %q", next, len(page.Lines), page.Notice)
			}
			for _, line := range page.Lines {
				if next += line.MissingBefore; line.Line != next || !strings.HasPrefix(line.Text, fmt.Sprint(next, " ")) || line.Line == 1+line.MissingBefore && next > 1 {
					t.Fatalf("got line %d after a gap of %d, want line %d", line.Line, line.MissingBefore, next)
				}
				next, size, gaps = next+1, size+int64(len(line.Text)+1), gaps+min(line.MissingBefore, 1)
			}
		}
		events := must(w.db.Read(w.ctx).Events(w.job.ID, 0, 10))
		if quiet := w.counted(client.LogFilter{Query: "quiet"}).Count; gaps != 1 || size > int64(limit) || size < int64(limit)*3/4 || quiet != 3 ||
			len(events) != 1 || events[0].Kind != eventTrimmed {
			t.Fatalf("%d gaps, %d bytes, %d quiet lines, events %+v", gaps, size, quiet, events)
		}
	})
}

func TestLogsExpireAfterTheirJobsEnd(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		recent, running := w.newJob(w.owner), w.newJob(w.owner)
		w.print(w.open("worker-0"), "old")
		w.print(must(w.Open(w.ctx, recent.ID, 1, "worker-0")), "recent")
		w.print(must(w.Open(w.ctx, running.ID, 1, "worker-0")), "running")
		w.finish(w.job, 31)
		w.finish(recent, 29)
		for _, step := range []struct {
			days int
			kept []string
		}{{0, []string{"old", "recent", "running"}}, {30, []string{"recent", "running"}}} {
			must(w.ChangeSettings(w.ctx, w.owner, "lab", client.LogSettingsChange{RetentionDays: &step.days}))
			if err := w.expire(w.ctx); err != nil {
				t.Fatal(err)
			}
			wantTexts(t, must(w.Search(w.ctx, w.owner, "lab", client.LogQuery{})).Lines, step.kept...)
		}
		if notice := w.lines(client.LogQuery{}).Notice; !strings.Contains(notice, "30 days") {
			t.Errorf("notice %q", notice)
		}
	})
}

func TestOnlyAdminsChangeSettingsAndOnlyToSoundValues(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		member := w.newUser("member", "developer")
		_, err := w.ChangeSettings(w.ctx, member, "lab", client.LogSettingsChange{RetentionDays: new(1)})
		if !client.HasStatus(err, http.StatusForbidden) {
			t.Errorf("a developer's change: %v", err)
		}
		_, err = w.ChangeSettings(w.ctx, w.owner, "lab", client.LogSettingsChange{RetentionDays: new(-1), MaxJobSize: new(jobspec.KiB)})
		if !client.HasStatus(err, http.StatusUnprocessableEntity) || !strings.Contains(err.Error(), "retention_days") || !strings.Contains(err.Error(), "max_job_size") {
			t.Errorf("bad values: %v", err)
		}
		if got := must(w.Settings(w.ctx, member, "lab")); got != (client.LogSettings{MaxJobSize: defaultMaxJobSize}) {
			t.Errorf("the settings are now %+v", got)
		}
	})
}

func TestDeletingAJobShrinksTheSQLiteFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trainyard.db")
	w := newWorld(t, must(models.OpenSQLite(t.Context(), path)))
	defer func() { _ = w.db.Close() }()
	noise := make([]byte, 1000)
	w.flood(w.open("worker-0"), 12, func() string {
		_, _ = rand.Read(noise)
		return string(noise)
	})
	before := must(os.Stat(path)).Size()
	w.write(func(tx *models.Tx) error { return tx.DeleteJob(w.job.ID) })
	if err := w.db.Shrink(w.ctx); err != nil {
		t.Fatal(err)
	}
	if after := must(os.Stat(path)).Size(); before < 6<<20 || after > 3<<20 {
		t.Fatalf("the file had %d bytes, and has %d", before, after)
	}
}
