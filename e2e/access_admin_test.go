package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestAnAdminBuildsARoleInTheBrowser(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	ann := server.member("ann", "default", "visitor")
	ann.call("POST", "/api/v1/workspaces/default/jobs", waitingSpec).expect(http.StatusForbidden)

	b := openBrowser(t, server)
	b.signInAt("/workspaces/default/roles")
	b.follow("New role")
	b.fill("Name", "intern")
	b.clickOn(`$("[aria-label='Jobs: own']")`)
	b.clickOn(`$("[aria-label='Datasets: read']")`)
	b.follow("Save role")
	b.follow("Members")
	b.click("Change roles")
	b.clickOn(`$("dialog [value=intern]")`)
	b.follow("Save")
	b.follow("ann")
	b.awaitText("main", "Holds intern and visitor")
	b.follow("Their audit log")
	b.awaitText("main", "you lack the right jobs.create")

	rights := regexp.MustCompile(` +`).ReplaceAllString(ann.cli("member", "rights"), " ")
	for _, want := range []string{"jobs.create all intern", "jobs.read own,shared visitor,intern", "images.read shared visitor", "highest priority 6 intern"} {
		if !strings.Contains(rights, want) {
			t.Errorf("ann's rights lack %q:\n%s", want, rights)
		}
	}
}

func TestAnAdminManagesAccessInATerminal(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	admin, ann := server.admin, server.member("ann", "default", "visitor")
	expect := func(output, pattern string) {
		t.Helper()
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("nothing is like %s in:\n%s", pattern, output)
		}
	}
	admin.cli("role", "create", "intern", "jobs=own", "--max-priority", "2")
	admin.cli("role", "set", "developer", "--max-priority", "4")
	expect(ann.cli("role", "list"), `highest priority +9 +9 +4 +0 +0 +2\n`)

	refused := startProgram(t, ann.command("role", "delete", "intern"))
	if refused.wait() != 1 {
		t.Error("a visitor deleted a role")
	}
	expect(refused.output(), `members\.manage.*ask admin`)
	expect(admin.cli("audit", "--outcome", "refused", "--from", "1h"), `ann +default +refused +request.forbidden +DELETE \S+/roles/intern`)
	expect(admin.cli("audit", "--account", "--action", "role.create", "--export", "csv"), `^id,.*\n.*,role/intern,jobs=own max_priority=2,done\n$`)

	admin.cli("member", "make-owner", "ann")
	ann.cli("role", "delete", "intern")
	expect(ann.cli("member", "list"), `ann +admin,visitor +yes`)
}
