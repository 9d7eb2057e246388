package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

func (b *browser) walkToJobs() {
	b.t.Helper()
	b.signInAt("/")
	for _, label := range []string{"Workspaces", "default", "AI Computing Asset Management", "Jobs", "Deep Learning Containers (DLC)"} {
		b.follow(label)
	}
}

func (b *browser) chooseCode(name, content string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), name)
	check(b.t, os.WriteFile(path, []byte(content), 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.ID("files"), []string{path}))
}

func TestBrowserWalksTheNewcomersPath(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	b, gate := openBrowser(t, s), newGate(t)
	b.walkToJobs()
	b.follow("Create Task")
	b.fill("Command", "bash train.sh")
	b.chooseCode("train.sh", "echo before $RANK\n"+gate.wait+"\necho after $RANK\n")
	b.fill("Instances", "two")

	// A refusal keeps the input, the chosen file included.
	b.excuse("status of 422")
	b.click("OK")
	b.awaitText("#refusal", "2 problems")
	b.awaitText("#refusal", "Instances of worker must be")
	b.fill("Name", "first")
	b.fill("Instances", "1")
	b.click("Add a role")
	b.do(chromedp.KeyEvent("master"))
	b.follow("OK")

	b.awaitText("h1", "first #1")
	b.follow("Logs")
	b.await(`texts().sort().join() === "before 0,before 1"`)
	b.awaitText("#job-head", "Running")
	b.awaitText("#log-status", "Live")
	gate.open()
	b.await(`texts().sort().join() === "after 0,after 1,before 0,before 1"`)
	b.await(`new Set($$(".log-source").map((e) => e.textContent)).size === 2`)
	b.awaitText("#job-head", "Succeeded")
	b.await(`$("#log-status").hidden && $("#log-count").textContent === "4 lines"`)

	b.follow("Clone")
	b.follow("OK")
	b.awaitText("h1", "first #2")
	b.awaitText("#job-head", "Succeeded")
	b.click("Delete")
	b.follow("Delete job")
	b.await(`$("#job-1") && !$("#job-2")`)
}

func TestBrowserWalksThePathWithoutScripts(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	b, gate := openBrowser(t, s), newGate(t)
	b.disableScripts()
	b.walkToJobs()
	b.follow("Create Task")
	b.fill("Name", "plain")
	b.fill("Command", "cat greeting\r"+gate.wait)
	b.chooseCode("greeting", "hello\nworld\n")
	b.follow("OK")
	job{s.admin, 1}.awaitLine("world")
	gate.awaitArrivals(1)
	b.follow("Logs")
	b.await(`texts().join() === "hello,world" && $("#log time").textContent.endsWith("Z") && shown("a", "Newer lines")`)
	b.clickOn(`$("#q")`)
	b.leave(func() { b.typeOver("world" + kb.Enter) })
	b.await(`texts().join() === "world" && $("mark")`)
	b.click("Stop")
	b.follow("Stop job")
	job{s.admin, 1}.awaitState(client.Stopped)
}

func TestBrowserRunsTheExample(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	b := openBrowser(t, startServer(t))
	b.walkToJobs()
	b.follow("Run the example")
	b.follow("Logs")
	b.await(`texts().filter((text) => text.startsWith("accuracy")).length === 2`)
	b.follow("Outputs")
	b.awaitText("#outputs", "model.json")
}

func TestBrowserListsAndJobPagesUpdateByThemselves(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "1x8"))
	b, gate := openBrowser(t, s), newGate(t)
	wholeNode := []jobspec.Role{{GPUs: 8 * jobspec.One}}
	s.admin.submit(jobspec.Spec{Name: "holder", Command: gate.wait, Roles: wholeNode}).awaitState(client.Running)

	b.signInAt("/workspaces/default/jobs")
	b.do(chromedp.KeyEvent(kb.Tab))
	b.await(`document.activeElement.matches(".skip") && document.activeElement.offsetWidth > 100`)
	b.do(chromedp.KeyEvent(kb.Enter + kb.Tab))
	b.await(`document.activeElement.textContent === "Create Task" && getComputedStyle(document.activeElement).outlineStyle === "solid"`)
	b.do(chromedp.KeyEvent("j"))
	failing := s.admin.submit(jobspec.Spec{Name: "failing", Command: "echo broken; exit 3", Roles: wholeNode})
	b.awaitText("#job-2", "Queued")
	if focused := evaluate[string](b, `document.activeElement.textContent`); focused != "holder" {
		t.Errorf("the update moved the focus to %.40q", focused)
	}

	b.moveTo("Asia/Tokyo")
	b.follow("failing")
	b.awaitText("#waiting", "capacity")
	tokyo := failing.get().CreatedAt.In(time.FixedZone("JST", 9*60*60))
	b.awaitText(".details", tokyo.Format(time.DateTime))
	gate.open()
	b.awaitText("#verdict", "worker-0")
	b.await(`!$("#waiting")`)
	b.follow("Open its log")
	b.await(`texts().join() === "broken"`)

	// An update leaves open what the reader has unfolded.
	s.admin.call("PATCH", "/api/v1/pools/local/labels", fmt.Sprintf(`{"nodes": [%q], "set": {"rack": "a"}}`, s.localPool().Nodes[0].Name)).expect(200)
	b.visit("/pools/local")
	b.clickOn(`$(".node summary")`)
	s.admin.submit(jobspec.Spec{Name: "newcomer", Command: "sleep 600", Roles: wholeNode})
	b.awaitText(".node", "newcomer")
	if !evaluate[bool](b, `$(".node details").open`) {
		t.Error("the update closed a fold")
	}

	// A page that can no longer update says what to do.
	b.excuse("status of 404")
	b.visit("/workspaces/default/jobs")
	evaluate[string](b, `$("#jobs").dataset.live = "/workspaces/deleted/jobs"`)
	b.awaitText("#offline", "reload the page")
}

func TestBrowserSearchesLogs(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	b, gate := openBrowser(t, s), newGate(t)
	j := s.admin.submit(shell(`echo "[rank$RANK] same everywhere"; seq -f "step %g of $RANK" 50; printf '\e[31mOutOfMemoryError\e[0m in %s\n' $RANK
		seq -f "step %g of $RANK" 51 99; printf '10%%\r50%%'; `+gate.wait+`; printf '\r100%%\n'; echo "[rank$RANK] done"`, 3))
	gate.awaitArrivals(3)
	b.moveTo("Asia/Tokyo")
	b.signInAt(j.consolePath() + "/logs")
	b.await(`$$("#open-lines .log-text").map((e) => e.textContent).join() === "50%,50%,50%"`)
	b.await(`getComputedStyle(shown(".log-text span", "OutOfMemoryError")).color !== getComputedStyle($(".log-text")).color`)

	b.follow("Fold same lines")
	b.awaitText("#log-status", "Live")
	gate.open()
	b.await(`$$(".log-row:has(.log-others)").filter((e) => /\+2.*(100%|done)$/.test(e.textContent)).length === 2 && !$("#open-lines .log-row")`)
	j.awaitState(client.Succeeded)
	b.follow("Fold same lines")

	b.search("memory")
	b.follow("Search in text mode")
	b.awaitText("#log-count", "3 matching lines")
	b.follow("worker-1")
	b.await(`location.search === "?q=memory&mode=text&instance=worker-1" && $$("mark").map((e) => e.textContent).join() === "Memory"`)
	b.click("Lines around")
	b.awaitText(".log-around", "step 50 of 1")
	b.awaitText(".log-around", "step 51 of 1")

	b.leave(func() { b.clickOn(`$("#histogram a")`) })
	b.awaitText("#log-count", "1 matching line")
	from := evaluate[time.Time](b, `new URL(location).searchParams.get("from")`)
	b.await(fmt.Sprintf(`new Date($("#from").value) - new Date(%q) === 0`, from.Truncate(time.Second).Format(time.RFC3339)))
	b.search("error")
	if kept := evaluate[time.Time](b, `new URL(location).searchParams.get("from")`); !kept.Equal(from) {
		t.Errorf("a new search moved the range from %v to %v", from, kept)
	}

	b.follow("Clear filters")
	b.clickOn(`$("[data-line='worker-2.1.90'] .log-time")`)
	b.do(chromedp.Reload())
	b.await(`$(".target .log-text").textContent === "step 88 of 2"`)

	b.follow("Search")
	b.search("outofmemory*")
	b.await(`$$("mark").length === 3`)
}

// inOrder says that the page holds a run of numbered lines, with none lost or
// repeated, and few enough to stay quick.
const inOrder = `texts().length <= 4000 && texts().every((text, i, all) => i === 0 || Number(text) === Number(all[i - 1]) + 1)`

// scrollUntil keeps scrolling the log to a position, and checks the page at each step.
func (b *browser) scrollUntil(position, done string) {
	b.t.Helper()
	eventually(b.t, done, func() bool {
		if !evaluate[bool](b, inOrder) {
			b.t.Fatalf("the page holds %s", evaluate[string](b, `texts().join(" ")`))
		}
		return evaluate[bool](b, `($("#log").scrollTop = `+position+`, `+done+`)`)
	})
}

func TestBrowserPagesAndFollowsALongLog(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	b := openBrowser(t, s)
	whilePaused, steady, afterRestart, flood := newGate(t), newGate(t), newGate(t), newGate(t)
	j := s.admin.submit(shell(strings.Join([]string{
		"seq 6000", whilePaused.wait, "seq 6001 6010",
		steady.wait, "for n in $(seq 6011 100 10000); do seq $n $((n + 99)); sleep 0.1; done",
		afterRestart.wait, "echo 10011", flood.wait, "seq 10012 300000",
	}, "\n"), 1))
	j.awaitLine("6000")
	b.signInAt(j.consolePath() + "/logs")
	b.awaitText("#log-status", "Live")

	b.scrollUntil("0", `texts()[0] === "1"`)
	b.awaitText("#log-status", "Paused")
	whilePaused.open()
	j.awaitLine("6010")
	b.await(`texts()[0] === "1" && !texts().includes("6000")`)
	b.scrollUntil("1e9", `texts().at(-1) === "6010" && $("#log-status").textContent === "Live"`)

	// Live lines push every page out, and paging back still finds its way.
	steady.open()
	b.await(`texts().at(-1) === "10010"`)
	b.scrollUntil("0", `Number(texts()[0]) < 5900`)
	b.follow("End")
	b.awaitText("#log-status", "Live")

	b.excuse("net::ERR_")
	s.kill()
	b.awaitText("#log-status", "Reconnecting")
	afterRestart.open()
	s.start()
	b.await(`texts().at(-1) === "10011" && ` + inOrder)

	flood.open()
	b.await(`texts().at(-1) === "300000" && $("#log-count").textContent === "300,000 lines" && ` + inOrder)
}
