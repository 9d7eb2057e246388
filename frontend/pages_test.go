package frontend

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
)

func TestRefusedFormsKeepTheirInputButNoPassword(t *testing.T) {
	s := newSite(t)
	for _, test := range []struct {
		reply       page
		input, want string
	}{
		{s.stranger().post("/login", "username", "admin", "password", "hunter2").expect(http.StatusUnauthorized), "username", "admin"},
		{s.admin.post("/users", "username", "no spaces", "password", "hunter2").expect(http.StatusUnprocessableEntity), "username", "no spaces"},
		{s.admin.post("/workspaces", "name", "default", "description", "Again").expect(http.StatusConflict), "description", "Again"},
		{s.admin.post(home+"/members", "username", "nobody", "roles", "visitor").expect(http.StatusNotFound), "username", "nobody"},
		{s.admin.post(home+"/settings", "retention_days", "7", "max_job_size", "big").expect(http.StatusUnprocessableEntity), "retention_days", "7"},
	} {
		if got := test.reply.has(`role="alert"`).lacks("hunter2").input(test.input); got != test.want {
			t.Errorf("%s: %s holds %q, want %q", test.reply.request, test.input, got, test.want)
		}
	}
}

func TestOnlyActionsThatWouldSucceedAreShown(t *testing.T) {
	s := newSite(t)
	job := jobPath(s.admin.submit(jobspec.Spec{Name: "shared", Command: "true", Visibility: jobspec.Shared}))
	dev, guest := s.member("dev", "developer"), s.member("guest", "visitor")

	s.admin.get(job).has(job+"/stop", job+"/clone", home+"/settings", `href="/users"`).lacks(job + "/delete")
	dev.get(job).has(job+"/clone").lacks(job+"/stop", home+"/settings", `href="/users"`)
	guest.get(job).expect(http.StatusOK).lacks(job+"/clone", job+"/stop")
	guest.get(home + "/jobs").has("shared").lacks("Create Task")
	guest.get(home + "/jobs/new").expect(http.StatusForbidden).has("jobs.create")
	dev.get(home+"/members").has("guest").lacks("Add member", "Remove")
	dev.get("/workspaces").lacks("Create workspace")
	dev.post(job + "/stop").expect(http.StatusForbidden)
	s.member("labeler", "labeler").get(home).expect(http.StatusOK).lacks(home + "/jobs")

	s.admin.post(job + "/stop").expect(http.StatusSeeOther)
	s.admin.get(job).has("Stopped", job+"/delete").lacks(job+"/stop", "data-live")
	s.admin.post(job + "/delete").expect(http.StatusSeeOther)
	s.admin.get(home + "/jobs").has("Deleted job #1")
	s.admin.get(job).expect(http.StatusNotFound).lacks("Deleted job #1")
}

func TestAdministration(t *testing.T) {
	s := newSite(t)
	s.admin.get("/users").lacks("Disable", "Demote")
	s.admin.post("/users", "username", "dev", "password", password).expect(http.StatusSeeOther)
	s.admin.post("/workspaces", "name", "lab").expect(http.StatusSeeOther)
	s.admin.post("/workspaces/lab/members", "username", "dev", "roles", "developer", "roles", "labeler").expect(http.StatusSeeOther)
	dev := s.signIn("dev")
	dev.get("/workspaces").has("/workspaces/lab", "labeler").lacks(home)

	s.admin.post("/workspaces/lab/settings", "retention_days", "30", "max_job_size", "2GB").expect(http.StatusSeeOther)
	if settings := s.admin.get("/workspaces/lab/settings"); settings.input("retention_days") != "30" || settings.input("max_job_size") != "2Gi" {
		t.Errorf("the settings were not saved:\n%s", settings.main())
	}
	s.admin.post("/workspaces/lab/members/dev/remove").expect(http.StatusSeeOther)
	dev.get("/workspaces/lab").expect(http.StatusNotFound)
	s.admin.post("/users/dev", "disabled", "true").expect(http.StatusSeeOther)
	dev.get("/workspaces").expect(http.StatusSeeOther)
	s.admin.post("/workspaces/lab/delete").expect(http.StatusSeeOther)
	s.admin.get("/workspaces/lab").expect(http.StatusNotFound)
}

func TestOverviewWarnsOfAPoolWithoutIsolation(t *testing.T) {
	s := newSite(t)
	must(0, s.db.Write(t.Context(), func(tx *models.Tx) error {
		return tx.SetPoolStatus(must(tx.PoolNamed(models.LocalPool)).ID, models.PoolStatus{Isolation: "none", Simulated: true})
	}))
	s.admin.get(home).has("is simulated", "not isolated", "has allowed members", `name="allow_unisolated" value="false"`)
	s.admin.post(home+"/pools/local", "allow_unisolated", "false").expect(http.StatusSeeOther)
	s.admin.get(home).has(`name="allow_unisolated" value="true"`)
	s.member("dev", "developer").get(home).has("takes only account admins").lacks("allow_unisolated")
}

func TestJobsAreFilteredAndPaged(t *testing.T) {
	s := newSite(t)
	key := s.admin.get(home + "/jobs").has("Run the example").input("key")
	for range 2 {
		s.admin.post(home+"/jobs/example", "key", key).expect(http.StatusSeeOther)
	}
	if jobs := s.storedJobs(); len(jobs) != 1 || s.code(jobs[0].Spec.Code)["train.py"] == "" {
		t.Fatalf("the example gave %+v", jobs)
	}
	for i := range jobsPerPage + 1 {
		s.admin.submit(jobspec.Spec{Name: fmt.Sprint("sweep-", i), Command: "true"})
	}
	const names = `data-row>([^<]*)`
	first := s.admin.get(home + "/jobs?name=sweep&state=active")
	last := s.admin.get(first.link("Older")).lacks(">Older<")
	if len(first.all(names)) != jobsPerPage || !slices.Equal(last.all(names), []string{"sweep-0"}) {
		t.Errorf("the pages hold %v and %v", first.all(names), last.all(names))
	}
	s.admin.get(home + "/jobs?state=failed").has("No job matches").lacks("Run the example")
}

func TestAuditDaysAreTheViewers(t *testing.T) {
	for zone, want := range map[string]string{"Asia/Tokyo": "2026-01-04T15:00:00Z", "": "2026-01-05T00:00:00Z", "Nowhere": "2026-01-05T00:00:00Z"} {
		if got := auditFilter(url.Values{"from": {"2026-01-05"}, "to": {"2026-01-05"}, "zone": {zone}}); got.From != want || got.To != want {
			t.Errorf("in %q the day begins at %s and %s, want %s", zone, got.From, got.To, want)
		}
	}
}

func TestEventsAreSearched(t *testing.T) {
	s := newSite(t)
	job := jobPath(s.admin.submit(jobspec.Spec{Name: "job", Command: "true"}))
	s.admin.post(job + "/stop")
	s.admin.get(job + "/events?q=submit*").has(">Submitted</mark>").lacks(`</svg>Stopped</span></td>`)
	s.admin.get(job + "/events").has(`</svg>Stopped</span></td>`)
	s.admin.get(job + "/events?q=(&mode=regex").expect(http.StatusBadRequest).has("regular expression")
}

func TestOutputsAreBrowsed(t *testing.T) {
	s := newSite(t)
	job := jobPath(s.admin.submit(jobspec.Spec{Name: "job", Command: "true"}))
	must(0, os.Mkdir(filepath.Join(string(s.outputs), "step #1"), 0o700))
	must(0, os.WriteFile(filepath.Join(string(s.outputs), "step #1", "model.pt"), []byte("weights"), 0o600))

	folder := s.admin.get(s.admin.get(job + "/outputs").link("step #1/"))
	s.admin.get(folder.link("model.pt")).expect(http.StatusOK).has("weights")
	if archive := s.admin.get(folder.first(`href="([^"]*/archive[^"]*)"`)); !strings.HasPrefix(archive.body, "\x1f\x8b") {
		t.Errorf("the archive begins with %.20q", archive.body)
	}
	missing := s.admin.get(job + "/outputs/archive?path=missing").expect(http.StatusNotFound)
	if missing.header.Get("Content-Disposition") != "" {
		t.Error("a refusal came as a download")
	}
	s.admin.get(job + "/outputs/file?path=../x").expect(http.StatusBadRequest)
}

func TestProblemsStandByTheirInputs(t *testing.T) {
	s := newSite(t)
	s.admin.createTask("name", "job", "command", "true", "tags", "fine, "+strings.Repeat("x", 100), "env", "1A=b").
		expect(http.StatusUnprocessableEntity).has(`<p class="problem">Item 2 `, `>tags</a>: item 2 `, `>env</a>: 1A is not`)

	const maintenance = "/pools/local/maintenance"
	s.admin.post(maintenance, "kind", "drain", "starts_at", "2h").expect(http.StatusSeeOther)
	s.admin.post(maintenance+"/change", "id", "1", "new_end", "1h").
		expect(http.StatusUnprocessableEntity).has(`href="#new_end"`, "New end must be after the start.")
}

// A token that is shown once, and a form that is half typed, must lie outside what is refreshed.
func TestListsRefreshFromAPageAndSpareTheirForms(t *testing.T) {
	s := newSite(t)
	s.admin.post(home+"/service-accounts", "name", "bot", "roles", "developer").expect(http.StatusSeeOther)
	for id, reply := range map[string]page{
		"tokens":           s.admin.post("/account/tokens", "name", "laptop").has(`id="new-token"`),
		"service-accounts": s.admin.post(home+"/service-accounts/bot/tokens", "name", "pipeline").has(`id="new-token"`, `id="delete-bot"`),
		"storage":          s.admin.post("/storage"),
		"mappings":         s.admin.post(mappingsPath),
		"role-rights":      s.admin.get(home + "/roles"),
	} {
		from := reply.first(`id="` + id + `"[^>]* data-live="([^"]*)"`)
		s.admin.get(from).expect(http.StatusOK).has(`id="` + id + `"`).lacks("new-token")
	}
}

func TestErrorPagesLeadOn(t *testing.T) {
	s := newSite(t)
	dev := s.member("dev", "developer")
	dev.get(home+"/settings").expect(http.StatusForbidden).has(`href="`+home+`/members"`, "Go to the workspace").lacks("Try again")
	s.member("outsider").get(home + "/settings").expect(http.StatusNotFound).lacks(`href="` + home)

	c := &console{Config: s.Config, origins: http.NewCrossOriginProtection()}
	s.handler = c.serve(route{guard: signedIn, handle: func(v *visit) error {
		v.w.Header().Set("X-Request-Id", "abc123")
		return errors.New("a secret cause")
	}})
	if again := dev.get("/pools?a=b").expect(http.StatusInternalServerError).has("abc123").lacks("secret cause").link("Try again"); again != "/pools?a=b" {
		t.Errorf("trying again leads to %s", again)
	}
	dev.post("/users").expect(http.StatusInternalServerError).lacks(">Try again<")
}

// A refresh keeps a ticked box by its id, and without one by its place, which a new role would shift.
func TestRolesInAMembersDialogHaveIDs(t *testing.T) {
	s := newSite(t)
	s.member("dev", "developer")
	s.admin.get(home + "/members").has(`id="role-dev/visitor"`)
}
