package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/trainyard/trainyard/frontend"
	"github.com/trainyard/trainyard/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of every page of the console, in every state that is seeded")

const (
	desktopWidth, desktopHeight = 1360, 900
	phoneWidth, phoneHeight     = 375, 700
)

// notAPage matches the routes that give a redirect, a download or a part of a page.
var notAPage = regexp.MustCompile(`^/(\{\$\}|static/|login/sso)|/(export|outputs/(file|archive)|logs/\w+)$`)

// routePart matches a placeholder, or the pair that names an asset.
var routePart = regexp.MustCompile(`\{kind\}/\{asset\}|\{\w+\}`)

// scene gives the values of each placeholder, the most telling one first.
type scene map[string][]string

// pages fills in the console's routes with the scene's first values, or for
// screenshots with all. It also returns the routes that the scene cannot fill.
func (s scene) pages() (paths, unfilled []string) {
	for _, pattern := range frontend.Patterns() {
		route, isGet := strings.CutPrefix(pattern, "GET ")
		if !isGet || notAPage.MatchString(route) {
			continue
		}
		filled := s.fill(route)
		if len(filled) == 0 {
			unfilled = append(unfilled, route)
		} else if *screenshots == "" {
			filled = filled[:1]
		}
		paths = append(paths, filled...)
	}
	return paths, unfilled
}

func (s scene) fill(route string) (paths []string) {
	name := routePart.FindString(route)
	if name == "" {
		return []string{route}
	}
	for _, value := range s[name] {
		paths = append(paths, s.fill(strings.Replace(route, name, value, 1))...)
	}
	return paths
}

// inspector is a browser that judges pages with axe-core.
type inspector struct {
	*browser
	axe string
}

func newInspector(t *testing.T) inspector {
	axe, err := os.ReadFile("../.ci/node_modules/axe-core/axe.min.js")
	testenv.Need(t, err == nil, "axe-core is not installed; run npm ci --prefix .ci")
	i := inspector{openBrowser(t, startServer(t, withFlags("--simulate", "4x8"), withStorage)), string(axe)}
	i.do(chromedp.EmulateViewport(desktopWidth, desktopHeight))
	i.signInAt("/")
	return i
}

// findings runs axe-core with some options, and describes what is serious or critical.
func (i inspector) findings(options string) []string {
	found, err := chromedp.Run(i.ctx, chromedp.Evaluate[[]string](`axe.run({preload: false, resultTypes: ["violations"], `+options+`}).then(({violations}) =>
		violations.filter(({impact}) => impact === "serious" || impact === "critical").map(({id, nodes}) =>
			id + " in " + nodes.length + ", first " + nodes[0].html.slice(0, 200) + ": " + nodes[0].failureSummary))`, chromedp.EvalAwaitPromise))
	check(i.t, err)
	return found
}

// inspect judges the open page in both themes, and at the width of a phone.
func (i inspector) inspect(name string) {
	i.t.Helper()
	_, err := chromedp.Run(i.ctx, chromedp.Evaluate[bool](i.axe+"\n;true"))
	check(i.t, err)
	// Only colours differ between the themes.
	for _, look := range [][2]string{{"light", ""}, {"dark", `runOnly: ["color-contrast", "link-in-text-block"]`}} {
		evaluate[string](i.browser, fmt.Sprintf(`document.documentElement.dataset.theme = %q`, look[0]))
		for _, finding := range i.findings(look[1]) {
			i.t.Errorf("%s, %s: %s", name, look[0], finding)
		}
		i.photograph(name + "." + look[0])
	}
	i.expectWidth(name, desktopWidth)
	i.do(chromedp.EmulateViewport(phoneWidth, phoneHeight))
	i.expectWidth(name, phoneWidth)
	i.photograph(name + ".phone")
	i.do(chromedp.EmulateViewport(desktopWidth, desktopHeight))
}

func (i inspector) expectWidth(name string, window int) {
	i.t.Helper()
	if width := evaluate[int](i.browser, `document.documentElement.scrollWidth`); width > window {
		i.t.Errorf("%s is %d pixels wide in a window of %d", name, width, window)
	}
}

func (i inspector) photograph(name string) {
	if *screenshots == "" {
		return
	}
	const losslessPNG = 100
	picture, err := chromedp.Run(i.ctx, chromedp.FullScreenshot(losslessPNG))
	check(i.t, err)
	check(i.t, os.MkdirAll(*screenshots, 0o755))
	check(i.t, os.WriteFile(filepath.Join(*screenshots, regexp.MustCompile(`[^\w.]+`).ReplaceAllString(name, "-")+".png"), picture, 0o644))
}

// walk inspects pages that must answer with the status.
func (i inspector) walk(state string, status int64, paths ...string) {
	i.t.Helper()
	for _, path := range paths {
		response, err := chromedp.Run(i.ctx, chromedp.NavigateResponse(i.server.url+path))
		check(i.t, err)
		if response.Status != status {
			i.t.Errorf("%s answers %d, want %d", path, response.Status, status)
		}
		// These pages fetch a part of themselves, or load again in the viewer's zone.
		i.await(`(!$("#histogram") || $("#log-count").textContent) && $("#forecast")?.childElementCount !== 0 && (!$(".hours-filter") || location.search)`)
		i.inspect(state + " " + strings.TrimPrefix(path, "/workspaces/"))
	}
}

// Every page is found in the table of routes, so that a new one cannot be missed.
func TestBrowserFindsEveryPageAccessible(t *testing.T) {
	t.Parallel()
	i := newInspector(t)
	i.excuse("the server responded with a status of 4")
	busy := busyScene(i.server)
	pages, unfilled := busy.pages()
	if len(unfilled) > 0 {
		t.Errorf("busyScene needs values for %q, or else notAPage a line", unfilled)
	}
	i.walk("busy", 200, pages...)

	const workspace = "/workspaces/default"
	logs := workspace + "/jobs/" + busy["{job}"][0] + "/logs"
	i.visit(workspace + "/jobs")
	if share := evaluate[float64](i.browser, `$(".jobs .wide").offsetWidth / $(".jobs").offsetWidth`); share < 0.25 {
		t.Errorf("the other columns leave jobs' names %.2f of the list's width", share)
	}
	i.walk("busy", 200, workspace+"/search?q=loader", logs+"?q=nowhere")
	if shown := evaluate[bool](i.browser, `$(".log-empty").checkVisibility()`); !shown {
		t.Error("a log without lines does not say why")
	}
	i.walk("failing", 400, logs+"?q=(&mode=regex")
	i.walk("failing", 404, workspace+"/jobs/999")

	i.visit(workspace + "/jobs/new")
	i.fill("Instances", "two")
	i.click("OK")
	i.awaitText("#refusal", "problems")
	i.inspect("failing jobs/new")

	i.visit(workspace + "/jobs/" + busy["{job}"][0])
	i.click("Stop")
	i.inspect("busy dialog")
}

func TestBrowserFindsEveryEmptyPageAccessible(t *testing.T) {
	if *screenshots == "" {
		t.Skip("it runs with -screenshots FOLDER")
	}
	t.Parallel()
	pages, _ := emptyScene().pages()
	newInspector(t).walk("empty", 200, pages...)
}
