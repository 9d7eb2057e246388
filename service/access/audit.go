package access

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/spreadsheet"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	defaultAuditPage = 100
	// MaxAuditPage is as for jobs and log lines.
	MaxAuditPage = 1000
)

// Audit returns a page of a workspace's audit log, or with "" of the whole
// account's, newest first.
func (s *Service) Audit(ctx context.Context, caller rbac.Caller, workspace string, filter client.AuditFilter) (client.AuditPage, error) {
	q := s.db.Read(ctx)
	workspaceID, err := auditScope(q, caller, workspace)
	if err != nil {
		return client.AuditPage{}, err
	}
	query, err := readAuditFilter(filter)
	if err != nil {
		return client.AuditPage{}, err
	}
	limit := query.Limit
	query.WorkspaceID, query.Limit = workspaceID, limit+1
	rows, err := q.SearchAudit(query)
	page := client.AuditPage{Entries: []client.AuditEntry{}}
	if len(rows) > limit {
		rows, page.NextCursor = rows[:limit], strconv.FormatInt(rows[limit-1].ID, 10)
	}
	for _, row := range rows {
		entry := client.AuditEntry{
			ID: row.ID, Time: row.Time.UTC(), Actor: row.Actor, Address: row.Address, Workspace: row.Workspace,
			Action: row.Action, Target: row.Target, Detail: row.Detail, Outcome: client.OutcomeDone, Count: 1 + row.Repeats,
		}
		if row.Refused {
			entry.Outcome = client.OutcomeRefused
		}
		page.Entries = append(page.Entries, entry)
	}
	return page, err
}

// auditScope returns the id of the workspace whose log the caller may read, or 0 for the account.
func auditScope(q models.Queries, caller rbac.Caller, workspace string) (int64, error) {
	if workspace == "" {
		return 0, service.RequireAdmin(caller)
	}
	grant, err := service.EnterWith(q, caller, workspace, rbac.ReadAudit)
	if err != nil {
		return 0, err
	}
	return grant.Workspace.ID, nil
}

func readAuditFilter(filter client.AuditFilter) (models.AuditQuery, error) {
	var problems jobspec.Problems
	moment := func(field, text string) time.Time {
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if parsed, err := time.Parse(layout, text); err == nil || text == "" {
				return parsed
			}
		}
		problems.Add(field, "must be a time such as 2026-01-31T09:30:00Z, or a date such as 2026-01-31")
		return time.Time{}
	}
	query := models.AuditQuery{
		Workspace: models.Storable(filter.Workspace), Actor: canonicalUsername(filter.Actor), Action: models.Storable(filter.Action),
		Text: models.Storable(filter.Text), From: moment("from", filter.From), To: moment("to", filter.To), Limit: cmp.Or(filter.Limit, defaultAuditPage),
	}
	switch filter.Outcome {
	case "":
	case client.OutcomeDone, client.OutcomeRefused:
		query.Refused = new(filter.Outcome == client.OutcomeRefused)
	default:
		problems.Add("outcome", "must be %s or %s", client.OutcomeDone, client.OutcomeRefused)
	}
	if query.Limit < 1 || query.Limit > MaxAuditPage {
		problems.Add("limit", "must be from 1 to %d", MaxAuditPage)
	}
	if len(query.Text) > MaxDescription || len(query.Action) > MaxDescription {
		problems.Add("text", "and action must have at most %d bytes each", MaxDescription)
	}
	if filter.Cursor != "" {
		var err error
		if query.BeforeID, err = strconv.ParseInt(filter.Cursor, 10, 64); err != nil || query.BeforeID < 1 {
			problems.Add("cursor", "must be the next_cursor of an earlier page")
		}
	}
	if len(problems) > 0 {
		problem := service.BadRequest("the filter is not valid")
		problem.Errors = problems
		return query, problem
	}
	return query, nil
}

// ExportAudit writes every entry that Audit would page through, as csv (the
// default) or as a json array. It calls open with the file's name and media type
// once the request has been accepted, and checks the caller's right for each page.
func (s *Service) ExportAudit(ctx context.Context, caller rbac.Caller, workspace string, filter client.AuditFilter, format string,
	open func(name, mediaType string) io.Writer,
) error {
	filter.Limit = MaxAuditPage
	page, err := s.Audit(ctx, caller, workspace, filter)
	if err != nil {
		return err
	}
	each := func(write func(client.AuditEntry) error) error {
		for {
			for _, entry := range page.Entries {
				if err := write(entry); err != nil {
					return err
				}
			}
			if filter.Cursor = page.NextCursor; filter.Cursor == "" {
				return nil
			}
			if page, err = s.Audit(ctx, caller, workspace, filter); err != nil {
				return err
			}
		}
	}
	name := strings.TrimSuffix("audit-"+workspace, "-")
	switch format {
	case "", "csv":
		return writeAuditCSV(open(name+".csv", "text/csv; charset=utf-8"), each)
	case "json":
		return writeAuditJSON(open(name+".json", "application/json"), each)
	}
	return service.BadRequest("format must be csv or json, not %.40q", format)
}

// auditEntries calls write for each entry, until the first error.
type auditEntries func(write func(client.AuditEntry) error) error

func writeAuditCSV(w io.Writer, each auditEntries) error {
	table := csv.NewWriter(w)
	if err := table.Write([]string{"id", "time", "count", "actor", "address", "workspace", "action", "target", "detail", "outcome"}); err != nil {
		return err
	}
	err := each(func(e client.AuditEntry) error {
		row := []string{strconv.FormatInt(e.ID, 10), e.Time.Format(time.RFC3339Nano), strconv.FormatInt(e.Count, 10)}
		for _, text := range []string{e.Actor, e.Address, e.Workspace, e.Action, e.Target, e.Detail, e.Outcome} {
			row = append(row, spreadsheet.Text(text))
		}
		return table.Write(row)
	})
	table.Flush()
	return cmp.Or(err, table.Error())
}

func writeAuditJSON(w io.Writer, each auditEntries) error {
	if _, err := io.WriteString(w, "["); err != nil {
		return err
	}
	separator := "\n"
	err := each(func(entry client.AuditEntry) error {
		data, err := json.Marshal(entry)
		if err == nil {
			_, err = io.WriteString(w, separator+string(data))
		}
		separator = ",\n"
		return err
	})
	if err == nil {
		_, err = io.WriteString(w, "\n]\n")
	}
	return err
}
