package joblogs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// latestTime, in the year 9000, leaves room to round up within RFC 3339.
const latestTime = 221_845_392_000_000_000

// selection is a filter applied to the sources that a caller may read, at one moment.
type selection struct {
	logs.Search
	filter client.LogFilter
	rows   map[int64]*models.LogSource
	// job is nil in a search of a whole workspace.
	job *models.Job
	// notices are about the sources.
	notices []string
}

func (s *Service) newSelection(filter client.LogFilter) (*selection, error) {
	query, err := logs.Parse(filter.Query, logs.Mode(filter.Mode))
	if err != nil {
		return nil, service.BadRequest("%v", err)
	}
	sel := &selection{Search: logs.Search{Store: s.store, Query: query}, filter: filter}
	switch filter.Stream {
	case "":
	case logs.Stdout.String():
		sel.Stream = new(logs.Stdout)
	case logs.Stderr.String():
		sel.Stream = new(logs.Stderr)
	default:
		return nil, service.BadRequest("stream must be stdout or stderr, not %q", filter.Stream)
	}
	if filter.Attempt < 0 {
		return nil, service.BadRequest("attempt must be 1 or more; leave it out for all attempts")
	}
	if sel.From, err = parseTime("from", filter.From, 0); err != nil {
		return nil, err
	}
	if sel.To, err = parseTime("to", filter.To, latestTime+1); err != nil {
		return nil, err
	}
	if sel.From > sel.To {
		return nil, service.BadRequest("from is later than to; swap them")
	}
	return sel, nil
}

// parseTime returns the first microsecond that is not before a time.
func parseTime(name, text string, otherwise int64) (int64, error) {
	if text == "" {
		return otherwise, nil
	}
	// An offset's plus sign arrives as a space if the URL did not escape it.
	moment, err := time.Parse(time.RFC3339Nano, strings.Replace(text, " ", "+", 1))
	if err != nil {
		return 0, service.BadRequest("%s must be a time like 2026-01-05T08:00:00Z, not %q", name, text)
	}
	return min(max(moment.Add(time.Microsecond-1).UnixMicro(), 0), latestTime+1), nil
}

func timeOf(microseconds int64) time.Time {
	return time.UnixMicro(microseconds).UTC()
}

// inJob selects from one job.
func (s *Service) inJob(ctx context.Context, caller rbac.Caller, ref service.JobRef, filter client.LogFilter) (*selection, error) {
	q := s.db.Read(ctx)
	job, _, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
	if err != nil {
		return nil, err
	}
	sel, err := s.newSelection(filter)
	if err != nil {
		return nil, err
	}
	return sel, sel.loadJob(q, job)
}

// loadJob reads the sources after the job, so that a final job's are complete.
func (sel *selection) loadJob(q models.Queries, job *models.Job) error {
	rows, err := q.LogSources(job.ID)
	if err != nil {
		return err
	}
	sel.job = job
	sel.choose(rows)
	if len(rows) == 0 && job.FinishedAt != nil {
		settings, err := settingsOf(q, job.WorkspaceID)
		if err == nil && settings.RetentionDays > 0 && job.FinishedAt.Before(expiry(settings)) {
			sel.notices = append(sel.notices, expiryMessage(settings))
		}
		return err
	}
	for _, name := range sel.filter.Instances {
		if job.State.Final() && !slices.ContainsFunc(rows, func(row models.LogSource) bool { return row.Instance == name }) {
			sel.notices = append(sel.notices, fmt.Sprintf("The job has no output from an instance named %q.", name))
			break
		}
	}
	return nil
}

// inWorkspace selects from every job that the caller may read.
func (s *Service) inWorkspace(ctx context.Context, caller rbac.Caller, workspace string, filter client.LogFilter) (*selection, error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return nil, err
	}
	sel, err := s.newSelection(filter)
	if err != nil {
		return nil, err
	}
	rows, err := q.LogSourcesWithin(grant.Workspace.ID, grant.Reach(rbac.ReadJobs), sel.To, s.maxSources+1)
	kept, left := rows[:min(len(rows), s.maxSources)], rows[min(len(rows), s.maxSources):]
	slices.SortFunc(kept, func(a, b models.LogSource) int { return cmp.Compare(a.ID, b.ID) })
	if sel.choose(kept); len(left) > 0 {
		// An old job may still print, and the advice must leave out newer ones even then.
		end := min(left[0].LastTime+time.Second.Microseconds(), kept[len(kept)/2].FirstTime)
		sel.notices = append(sel.notices, fmt.Sprintf("A search of a workspace covers the logs of %d instances, which leaves out job %d and older ones. "+
			"Search such a job by itself, or end the time range at %s.", s.maxSources, left[0].JobID, timeOf(end).Format(time.RFC3339)))
	}
	return sel, err
}

func (sel *selection) choose(rows []models.LogSource) {
	instances := map[string]bool{}
	for _, name := range sel.filter.Instances {
		if name != "" {
			instances[name] = true
		}
	}
	sel.Sources, sel.rows, sel.notices = nil, make(map[int64]*models.LogSource, len(rows)), nil
	var missing, trimmedJob int64
	for i := range rows {
		row := &rows[i]
		sel.rows[row.ID] = row
		if len(instances) > 0 && !instances[row.Instance] || sel.filter.Attempt > 0 && row.Attempt != sel.filter.Attempt {
			continue
		}
		sel.Sources = append(sel.Sources, sourceOf(row))
		if missing += row.Missing; row.Missing > 0 {
			trimmedJob = row.JobID
		}
	}
	if missing > 0 {
		where := ""
		if sel.job == nil {
			where = fmt.Sprintf(", most lately in job %d", trimmedJob)
		}
		sel.notices = append(sel.notices, fmt.Sprintf(
			"%d lines are not stored%s: a job that prints more than its limit keeps only the start and the end.", missing, where))
	}
}

func sourceOf(row *models.LogSource) logs.Source {
	return logs.Source{ID: row.ID, Next: row.NextLine, FirstTime: row.FirstTime, LastTime: row.LastTime}
}

// live reports whether more lines are to be expected.
func (sel *selection) live() bool { return sel.job != nil && !sel.job.State.Final() }

func (sel *selection) line(hit *logs.Hit) client.LogLine {
	row := sel.rows[hit.Source]
	line := client.LogLine{
		Instance: row.Instance, Attempt: row.Attempt, Line: hit.Line, Stream: hit.Stream.String(),
		Time: timeOf(hit.Time), Text: logs.Readable(hit.Text), MissingBefore: hit.MissingBefore,
	}
	if sel.job == nil {
		line.Job = row.JobID
	}
	return line
}

// highlightTime bounds the marking of a page, which a costly expression could draw out.
const highlightTime = time.Second

func (sel *selection) highlight(lines []client.LogLine) {
	deadline := time.Now().Add(highlightTime)
	for i := 0; i < len(lines) && time.Now().Before(deadline); i++ {
		for _, found := range sel.Query.Highlights(lines[i].Text) {
			lines[i].Matches = append(lines[i].Matches, client.LogMatch(found))
		}
	}
}

// openHits returns the unfinished lines that the filter selects, oldest first.
func (sel *selection) openHits(ctx context.Context) (hits []logs.Hit) {
	var matcher *logs.Matcher
	for _, source := range sel.Sources {
		batch, err := logs.DecodeBatch(sel.rows[source.ID].OpenLines)
		if err != nil {
			continue // it has none
		}
		if matcher == nil {
			matcher = sel.Query.Matcher(ctx)
		}
		for i, line := range batch.Open {
			key := logs.Key{Time: min(max(line.Time, source.LastTime), latestTime), Source: source.ID, Line: batch.First + int64(i)}
			if (sel.Stream == nil || *sel.Stream == line.Stream) && sel.From <= key.Time && key.Time < sel.To &&
				matcher.Matches(line.Text) && ctx.Err() == nil {
				hits = append(hits, logs.Hit{Key: key, Stream: line.Stream, Text: line.Text})
			}
		}
	}
	slices.SortFunc(hits, func(a, b logs.Hit) int { return a.Compare(b.Key) })
	return hits
}

func (sel *selection) openLines(ctx context.Context) []client.LogLine {
	lines := []client.LogLine{}
	for _, hit := range sel.openHits(ctx) {
		line := sel.line(&hit)
		line.Open = true
		lines = append(lines, line)
	}
	return lines
}

// explain says whether a result is partial, and all else that its reader should know.
func (sel *selection) explain(shortfall logs.Shortfall, extra ...string) (partial bool, notice string) {
	notices := slices.Concat([]string{sel.Query.Notice}, extra, sel.notices)
	if shortfall.TimedOut {
		notices = append(notices, "The search ran out of time, so this result is partial. Narrow it by time or by instance.")
	}
	if damaged := shortfall.Damaged; len(damaged) > 0 {
		first := slices.MinFunc(damaged, func(a, b logs.Damage) int {
			return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.First, b.First))
		})
		notices = append(notices, sel.describe(first))
		if len(damaged) > 1 {
			notices = append(notices, fmt.Sprintf("In all, %d blocks of lines are damaged.", len(damaged)))
		}
	}
	notices = slices.DeleteFunc(notices, func(notice string) bool { return notice == "" })
	return shortfall.TimedOut || len(shortfall.Damaged) > 0, strings.Join(notices, " ")
}

func (sel *selection) describe(damage logs.Damage) string {
	row := sel.rows[damage.Source]
	return fmt.Sprintf("Lines %d to %d of %s (job %d, attempt %d) are damaged in the database and were left out.",
		damage.First, damage.End-1, row.Instance, row.JobID, row.Attempt)
}
