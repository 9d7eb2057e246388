package frontend

import (
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/trainyard/trainyard/client"
)

type auditView struct {
	frame
	Filter  form
	Entries []client.AuditEntry
	Path    string
	// Older is the cursor of the next page, if there is one.
	Older string
}

// With returns the address, below the page's own, of the same filter with one more value.
func (a auditView) With(below, key, value string) string {
	query := maps.Clone(a.Filter.Values)
	query.Del("cursor")
	query.Set(key, value)
	return withQuery(a.Path+below, query)
}

// Filtered reports whether any entries are left out.
func (a auditView) Filtered() bool { return auditFilter(a.Filter.Values) != client.AuditFilter{} }

// Outcomes are the choices of that filter.
func (auditView) Outcomes() []option {
	return []option{{"", "Any outcome"}, {client.OutcomeDone, "Done"}, {client.OutcomeRefused, "Refused"}}
}

func auditFilter(query url.Values) client.AuditFilter {
	f := form{Values: query}
	return client.AuditFilter{
		Workspace: f.text("workspace"), Actor: f.text("actor"), Action: f.text("action"), Text: f.text("text"),
		Outcome: f.text("outcome"), From: f.dayStart("from"), To: f.dayStart("to"), Cursor: f.text("cursor"),
	}
}

// showAudit shows the log of the workspace in the path, or of the account.
func (c *console) showAudit(v *visit) error {
	page, err := c.Access.Audit(v.ctx, v.caller, v.workspaceName(), auditFilter(v.r.URL.Query()))
	view := auditView{Filter: form{Values: v.r.URL.Query()}, Entries: page.Entries, Older: page.NextCursor, Path: v.r.URL.EscapedPath()}
	if client.HasStatus(err, http.StatusBadRequest) {
		view.Filter = view.Filter.refused(v.explain(err))
	} else if err != nil {
		return err
	}
	if v.workspaceName() == "" {
		view.frame = v.frame("Audit log", "account-audit")
	} else if view.frame, err = v.workspaceFrame("Audit log", "audit"); err != nil {
		return err
	}
	return v.render(view.Filter.status(), "audit", view)
}

func (c *console) exportAudit(v *visit) error {
	query, file := v.r.URL.Query(), &download{visit: v}
	return file.finish(c.Access.ExportAudit(v.ctx, v.caller, v.workspaceName(), auditFilter(query), query.Get("format"), func(name, _ string) io.Writer {
		file.filename = name
		return file
	}))
}
