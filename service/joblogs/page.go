package joblogs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	defaultPageLines    = 100
	defaultContextLines = 20
	// pageBytes ends a page of very long lines early.
	pageBytes = 4 << 20
	// hintTime is how long an empty result may wait to learn whether text mode would do better.
	hintTime = 300 * time.Millisecond
)

// Lines returns a page of a job's lines.
func (s *Service) Lines(ctx context.Context, caller rbac.Caller, ref service.JobRef, query client.LogQuery) (client.LogPage, error) {
	sel, err := s.inJob(ctx, caller, ref, query.LogFilter)
	if err != nil {
		return client.LogPage{}, err
	}
	return s.page(ctx, sel, query)
}

// Search returns a page of lines from every job in a workspace that the caller may read.
func (s *Service) Search(ctx context.Context, caller rbac.Caller, workspace string, query client.LogQuery) (client.LogPage, error) {
	sel, err := s.inWorkspace(ctx, caller, workspace, query.LogFilter)
	if err != nil {
		return client.LogPage{}, err
	}
	return s.page(ctx, sel, query)
}

func parseCursor(text string) (logs.Cursor, error) {
	cursor, err := logs.ParseCursor(text)
	if err != nil {
		return cursor, service.BadRequest("%v", err)
	}
	return cursor, nil
}

// start returns where a page begins, with the way it leads and is arranged.
func (sel *selection) start(query client.LogQuery) (from logs.Cursor, err error) {
	switch {
	case query.Order != "" && query.Order != "asc" && query.Order != "desc":
		return from, service.BadRequest("order must be asc or desc, not %q", query.Order)
	case query.Limit < 0 || query.Limit > client.MaxLogLines:
		return from, service.BadRequest("limit must be from 1 to %d", client.MaxLogLines)
	case query.Cursor != "":
		from, err = parseCursor(query.Cursor)
	case query.Order == "desc":
		from = logs.End(sel.Sources).Toward(true)
	}
	if query.Order != "" {
		from.Descending = query.Order == "desc"
	}
	return from, err
}

// collect returns up to limit lines, in the order of the walk.
func (sel *selection) collect(ctx context.Context, from logs.Cursor, limit int) ([]client.LogLine, logs.Walked, error) {
	lines, size := []client.LogLine{}, 0
	walked, err := sel.Walk(ctx, from, limit, func(hit *logs.Hit) bool {
		lines, size = append(lines, sel.line(hit)), size+len(hit.Text)
		return len(lines) < limit && size < pageBytes
	})
	return lines, walked, err
}

func (s *Service) page(ctx context.Context, sel *selection, query client.LogQuery) (client.LogPage, error) {
	from, err := sel.start(query)
	if err != nil {
		return client.LogPage{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeLimit)
	defer cancel()
	limit, first := cmp.Or(query.Limit, defaultPageLines), query.Cursor == ""

	// Unfinished lines come after all others. From the end, they leave room for some of those.
	var open []client.LogLine
	if first && from.Backward {
		open = sel.openLines(ctx)
		open, from.PastOpen = open[max(0, len(open)-(limit+1)/2):], true
	}
	lines, walked := []client.LogLine{}, logs.Walked{End: from, More: true}
	if limit > len(open) {
		if lines, walked, err = sel.collect(ctx, from, limit-len(open)); err != nil {
			return client.LogPage{}, err
		}
	}
	found := len(lines) > 0
	if !from.Backward && !walked.More {
		if found || !from.PastOpen {
			open = sel.openLines(ctx)
		}
		if found && len(lines)+len(open) > limit {
			open, walked.More = nil, true // they get the next page
		}
		walked.End.PastOpen = !walked.More
	}

	ahead, behind := cursorIf(walked.More || !from.Backward && found && sel.live(), walked.End),
		cursorIf(!first || from.Backward && sel.live(), from.Toward(!from.Backward))
	page := client.LogPage{NextCursor: ahead, PrevCursor: behind, FollowCursor: walked.End.String()}
	if from.Backward != from.Descending {
		page.NextCursor, page.PrevCursor = behind, ahead
	}
	if from.Backward {
		page.FollowCursor = from.Toward(false).String()
		slices.Reverse(lines)
	}
	if page.Lines = append(lines, open[:min(len(open), limit-len(lines))]...); from.Descending {
		slices.Reverse(page.Lines)
	}
	sel.highlight(page.Lines)

	var hint string
	page.SuggestedMode = string(sel.Query.Suggested)
	if first && len(page.Lines) == 0 && !walked.More && sel.textModeFinds(ctx) {
		hint, page.SuggestedMode = "No line has these as whole words, but text mode finds them inside longer ones.", string(logs.ModeText)
	}
	page.Partial, page.Notice = sel.explain(walked.Shortfall, hint)
	return page, nil
}

func cursorIf(wanted bool, cursor logs.Cursor) string {
	if !wanted {
		return ""
	}
	return cursor.String()
}

// textModeFinds is only a hint, so any fault counts as no.
func (sel *selection) textModeFinds(ctx context.Context) (found bool) {
	if cmp.Or(logs.Mode(sel.filter.Mode), logs.ModeWords) != logs.ModeWords || sel.Query.SelectsAll() || sel.Query.Notice != "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, hintTime)
	defer cancel()
	search := sel.Search
	var err error
	if search.Query, err = logs.Parse(strings.TrimSpace(sel.filter.Query), logs.ModeText); err == nil {
		_, err = search.Walk(ctx, logs.Cursor{}, 1, func(*logs.Hit) bool {
			found = true
			return false
		})
	}
	return found && err == nil
}

// Around returns one line, if the filter selects it, between its neighbours.
func (s *Service) Around(ctx context.Context, caller rbac.Caller, ref service.JobRef, want client.LogContext) (client.LogPage, error) {
	sel, err := s.inJob(ctx, caller, ref, want.LogFilter)
	if err != nil {
		return client.LogPage{}, err
	}
	side := cmp.Or(want.Lines, defaultContextLines)
	if side < 0 || side > client.MaxLogLines/2 {
		return client.LogPage{}, service.BadRequest("lines must be from 1 to %d", client.MaxLogLines/2)
	}
	if want.AtInstance == "" || want.AtLine < 1 || want.AtAttempt < 0 {
		return client.LogPage{}, service.BadRequest("name the line with at_instance and at_line, and at_attempt unless it is the latest")
	}
	row, err := s.db.Read(ctx).LogSource(sel.job.ID, cmp.Or(want.AtAttempt, sel.job.Attempt), want.AtInstance)
	if errors.Is(err, models.ErrNotFound) {
		return client.LogPage{}, service.NotFound("line")
	} else if err != nil {
		return client.LogPage{}, err
	}
	key, stored, err := logs.Find(ctx, sel.Store, sourceOf(row), want.AtLine)
	if err != nil {
		return client.LogPage{}, err
	} else if !stored {
		return client.LogPage{}, service.NotFound("line")
	}

	ctx, cancel := context.WithTimeout(ctx, s.timeLimit)
	defer cancel()
	before, earlier, err := sel.collect(ctx, logs.Before(key).Toward(true), side)
	if err != nil {
		return client.LogPage{}, err
	}
	after, later, err := sel.collect(ctx, logs.Before(key), side+1)
	if err != nil {
		return client.LogPage{}, err
	}
	slices.Reverse(before)
	page := client.LogPage{
		Lines: append(before, after...), FollowCursor: later.End.String(),
		PrevCursor: cursorIf(earlier.More, earlier.End), NextCursor: cursorIf(later.More || sel.live(), later.End),
	}
	sel.highlight(page.Lines)
	page.Partial, page.Notice = sel.explain(logs.Shortfall{
		TimedOut: earlier.TimedOut || later.TimedOut, Damaged: append(earlier.Damaged, later.Damaged...),
	})
	return page, nil
}
