package access_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/access"
)

func (a *account) entries(workspace string, filter client.AuditFilter) []client.AuditEntry {
	a.Helper()
	page, err := a.Audit(a.Context(), a.admin, workspace, filter)
	a.ok(nil, err)
	return page.Entries
}

func (a *account) addEntries(count int, entry models.AuditEntry) {
	a.Helper()
	a.ok(nil, a.db.Write(a.Context(), func(tx *models.Tx) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = tx.Audit(entry)
		}
		return err
	}))
}

func TestRefusalsAreRecordedAndNameWhoCanHelp(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann, out := a.Context(), a.user("ann", "developer"), a.user("out")
		a.user("bob", "admin")
		refuse := func(caller rbac.Caller, workspace string) *client.Problem {
			err := a.RemoveMember(ctx, caller, workspace, "bob")
			return service.Explain(a.Refused(httptest.NewRequest("DELETE", "/%00%ff"+strings.Repeat("x", 9000), nil), caller, workspace, err))
		}
		if p := refuse(ann, "default"); p.Right != "members.manage" || !slices.Equal(p.Ask, []string{"admin", "bob"}) || !strings.HasSuffix(p.Detail, "ask admin or bob") {
			a.Errorf("the refusal is %+v", p)
		}
		if hidden, missing := refuse(out, "default"), refuse(out, "absent"); fmt.Sprint(*hidden) != fmt.Sprint(*missing) {
			a.Errorf("a hidden workspace answers %+v, and a missing one %+v", *hidden, *missing)
		}
		var got []string
		for _, e := range a.entries("", client.AuditFilter{Outcome: "refused"}) {
			got = append(got, fmt.Sprintln(e.Actor, e.Address, e.Workspace, e.Action, len(e.Target) < 400))
		}
		if want := []string{"out 192.0.2.1 default request.hidden true\n", "ann 192.0.2.1 default request.forbidden true\n"}; !slices.Equal(got, want) {
			a.Errorf("the log holds %q", got)
		}
	})
}

func TestAFloodOfRefusalsIsCounted(t *testing.T) {
	each(t, func(a *account) {
		refuse := func(username string) {
			_ = a.Refused(httptest.NewRequest("GET", "/", nil), rbac.Caller{Username: username}, "", service.Forbidden("no"))
		}
		a.addEntries(access.RefusalsPerHour-1, models.AuditEntry{Actor: "ann", Action: "request.forbidden", Refused: true})
		for range 21 {
			refuse("ann")
		}
		refuse("bob")
		got := a.entries("", client.AuditFilter{Outcome: "refused", Limit: 1000})
		if len(got) != access.RefusalsPerHour+2 || got[0].Action != "request.forbidden" || got[1].Action != "request.flood" || got[1].Count != 20 {
			a.Errorf("the log has %d refusals, and starts with %+v", len(got), got[:2])
		}

		a.addEntries(1, models.AuditEntry{Actor: "ann", Action: "job.stop"})
		a.addEntries(2, models.AuditEntry{Actor: "ann", Action: "request.hidden", Refused: true})
		a.ok(nil, a.db.Write(a.Context(), func(tx *models.Tx) error { return tx.TrimRefusals("ann", 2) }))
		if ann, bob := a.entries("", client.AuditFilter{Actor: "ann"}), a.entries("", client.AuditFilter{Actor: "bob"}); len(ann) != 3 || ann[2].Action != "job.stop" || len(bob) != 1 {
			a.Errorf("trimming left %+v and %+v", ann, bob)
		}
	})
}

func TestAuditFilters(t *testing.T) {
	each(t, func(a *account) {
		ctx, ann := a.Context(), a.user("ann", "admin")
		a.ok(a.CreateWorkspace(ctx, a.admin, client.NewWorkspace{Name: "gone"}))
		a.ok(nil, a.DeleteWorkspace(ctx, a.admin, "gone"))
		a.ok(a.CreateRole(ctx, ann, "default", client.NewRole{Name: "a_b"}))
		a.ok(a.CreateRole(ctx, ann, "default", client.NewRole{Name: "a-b"}))
		last := a.entries("", client.AuditFilter{Limit: 1})[0].Time.In(time.FixedZone("", 8*3600)).Format(time.RFC3339Nano)
		for _, c := range []struct {
			workspace string
			filter    client.AuditFilter
			want      string
		}{
			{"default", client.AuditFilter{}, "role/a-b role/a_b user/ann workspace/default"},
			{"default", client.AuditFilter{Workspace: "gone"}, ""},
			{"", client.AuditFilter{Workspace: "gone"}, "workspace/gone workspace/gone"},
			{"", client.AuditFilter{Actor: "Ann"}, "role/a-b role/a_b"},
			{"", client.AuditFilter{Action: "user"}, "user/ann user/admin"},
			{"", client.AuditFilter{Action: "workspace.delete"}, "workspace/gone"},
			{"", client.AuditFilter{Action: "%"}, ""},
			{"", client.AuditFilter{Text: "A_B"}, "role/a_b"},
			{"", client.AuditFilter{Text: "\x00\xff"}, ""},
			{"", client.AuditFilter{From: last}, "role/a-b"},
			{"", client.AuditFilter{Action: "role", From: "2000-01-01", To: last}, "role/a_b"},
		} {
			var got []string
			for _, entry := range a.entries(c.workspace, c.filter) {
				got = append(got, entry.Target)
			}
			if strings.Join(got, " ") != c.want {
				a.Errorf("%q, %+v: got %q, want %q", c.workspace, c.filter, got, c.want)
			}
		}
		a.refused("400 bad_request from outcome limit cursor")(a.Audit(ctx, ann, "default", client.AuditFilter{From: "x", Outcome: "x", Limit: -1, Cursor: "x"}))
	})
}

func TestAnExportHasEveryPageAndKeepsText(t *testing.T) {
	each(t, func(a *account) {
		const count, detail = access.MaxAuditPage + 1, "=1+1,\"x\"\ny"
		a.addEntries(count, models.AuditEntry{Actor: "007", Detail: detail})
		export := func(format string) *bytes.Buffer {
			var file bytes.Buffer
			a.ok(nil, a.ExportAudit(a.Context(), a.admin, "", client.AuditFilter{Actor: "007"}, format, func(string, string) io.Writer { return &file }))
			return &file
		}
		rows, err := csv.NewReader(export("csv")).ReadAll()
		if err != nil || len(rows) != count+1 || rows[count][3] != "'007" || rows[count][8] != "'"+detail {
			a.Fatalf("got %d rows, %v, ending in %q", len(rows), err, rows[len(rows)-1])
		}
		var entries []client.AuditEntry
		if err := json.Unmarshal(export("json").Bytes(), &entries); err != nil || len(entries) != count || entries[0].Detail != detail || entries[count-1].ID >= entries[count-2].ID {
			a.Errorf("got %d entries, %v", len(entries), err)
		}
	})
}
