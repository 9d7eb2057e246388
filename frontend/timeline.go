package frontend

import (
	"cmp"
	"fmt"
	"time"

	"github.com/trainyard/trainyard/client"
)

// timeline is a job's life from its submission: a row for each attempt.
type timeline struct {
	From, To time.Time
	Rows     []timelineRow
}

// timelineRow has the wait for an attempt, its start and its run.
type timelineRow struct {
	client.Attempt
	Waited, Ran string
	Bars        []timelineBar
	// Marks are the attempt's events that are not changes of state.
	Marks []timelineBar
}

// timelineBar is placed in percent of the job's life.
type timelineBar struct {
	Kind, Title string
	X, Width    float64
}

// shownAttempts of a crash loop are drawn; the API lists them all.
const shownAttempts = 50

func newTimeline(job client.Job, attempts []client.Attempt, events []eventRow, now time.Time) timeline {
	t := timeline{From: job.CreatedAt, To: *cmp.Or(job.FinishedAt, &now)}
	// Every bar stays wide enough to be seen.
	const least = 0.4
	bar := func(kind, title string, from, to time.Time) timelineBar {
		life := max(t.To.Sub(t.From).Seconds(), 1e-3)
		width := max(100*to.Sub(from).Seconds()/life, least)
		return timelineBar{kind, title, min(100*from.Sub(t.From).Seconds()/life, 100-width), width}
	}
	span := func(kind string, from, to time.Time) timelineBar {
		return bar(kind, fmt.Sprintf("%s: %s", label(kind), shortDuration(to.Sub(from))), from, to)
	}

	queued := job.CreatedAt
	for i, attempt := range attempts {
		ended := *cmp.Or(attempt.EndedAt, &t.To)
		started := *cmp.Or(attempt.StartedAt, &ended)
		row := timelineRow{Attempt: attempt, Waited: shortDuration(attempt.PlacedAt.Sub(queued)), Ran: shortDuration(ended.Sub(started))}
		row.Bars = []timelineBar{
			span("queued", queued, attempt.PlacedAt), span("starting", attempt.PlacedAt, started), span(cmp.Or(attempt.Outcome, "running"), started, ended),
		}
		for _, event := range events {
			if event.Attempt == attempt.Number && !event.ChangesState() {
				row.Marks = append(row.Marks, bar("mark", event.Message, event.Time, event.Time))
			}
		}
		if queued = ended; i >= len(attempts)-shownAttempts {
			t.Rows = append(t.Rows, row)
		}
	}
	return t
}
