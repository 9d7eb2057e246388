package e2e

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func TestBrowserForecastsAndChangesJobs(t *testing.T) {
	s := simulated(t, "1x8")
	held := s.admin.holding(6, func(spec *jobspec.Spec) { spec.MaxDuration = jobspec.Duration(time.Hour) })
	b := openBrowser(t, s)
	b.moveTo("Asia/Kathmandu")
	b.signInAt("/workspaces/default/jobs/new")
	b.awaitText("#forecast", "Would start now")
	b.fill("GPUs", "9")
	b.awaitText("#forecast", "Would be refused")
	b.await(`/^(GPUs of worker|Roles)$/.test($("#forecast a").textContent)`)
	b.fill("GPUs", "4")
	b.awaitText("#forecast", "2 are free; next at about")

	b.fill("Name", "sweep")
	b.fill("Command", "true")
	b.click("Dependencies and array")
	b.fill("Array indexes", "1-3")
	b.awaitText("#forecast", "first of the array's 3 jobs")
	b.follow("OK")
	first := job{s.admin, held.id + 1}
	due := first.awaitWaiting("capacity").EstimatedStart.In(time.FixedZone("", (5*60+45)*60))
	b.awaitText("#job-"+first.arg(), due.Format("15:04")+". Place 1 in the queue.")

	b.await(`$("#job-` + first.arg() + `").textContent.split("next at about").length === 2`)
	b.visit("/pools/local/queue")
	b.awaitText("main", "Needs 4 GPUs on one node; 2 are free.")

	last := first.elements()[2]
	b.visit(last.consolePath())
	b.awaitText("#waiting", "Place 3")
	b.click("Change")
	b.do(chromedp.Focus(chromedp.ID("priority")), chromedp.KeyEvent("4"))
	b.follow("Save")
	b.awaitText("#waiting", "Place 1")

	b.follow("array " + first.arg())
	b.click("Stop all")
	b.follow("Stop array")
	last.awaitState(client.Stopped)
}

func TestForecastWithoutScripts(t *testing.T) {
	s := simulated(t, "1x8")
	held := s.admin.holding(1, nil)
	b := openBrowser(t, s)
	b.disableScripts()
	b.signInAt("/workspaces/default/jobs/new")
	b.click("Dependencies and array")
	b.fill("Start after", "end:"+held.arg())
	b.follow("When would it start?")
	b.awaitText("#forecast", "Needs job 1 to end.")
	b.await(`$("#depends_on").value === "end:1"`)
}
