package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/trainyard/trainyard/internal/testenv"
)

// browser is a headless Chromium on a server's console. Any error in its
// console, a breach of the content security policy included, fails the test.
type browser struct {
	t      *testing.T
	ctx    context.Context
	server *server

	mu sync.Mutex
	// excused are parts of the errors that the test brings about on purpose.
	excused []string
}

func openBrowser(t *testing.T, s *server) *browser {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(1360, 900),
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	// Chromium does not start as root with its sandbox.
	options = append(options, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx, server: s}

	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.judge(message)
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText.slice(0, 1500)`))
			t.Log("the page is ", text)
		}
		closeTab()
		stop()
		watching.Wait()
	})
	return b
}

func (b *browser) judge(message chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, part := range b.excused {
		if strings.Contains(message.Text, part) {
			return
		}
	}
	if message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleException {
		b.t.Errorf("the browser's console says: %v", message)
	}
}

func (b *browser) excuse(part string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.excused = append(b.excused, part)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) disableScripts() {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	check(b.t, err)
}

func (b *browser) moveTo(timeZone string) {
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: timeZone})
	check(b.t, err)
}

func (b *browser) visit(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.server.url + path))
}

// signInAt asks for a page, and signs in on the way to it.
func (b *browser) signInAt(path string) {
	b.t.Helper()
	b.visit(path)
	b.fill("Username", "admin")
	b.fill("Password", password)
	b.follow("Sign in")
}

// pageHelpers are in scope of every expression that a test evaluates.
const pageHelpers = `
	const $ = (selector) => document.querySelector(selector);
	const $$ = (selector) => [...document.querySelectorAll(selector)];
	const shown = (selector, label) => $$(selector).find((e) => e.checkVisibility() && e.textContent.trim() === label);
	const texts = () => $$("#chunks > * > .log-row > .log-text").map((e) => e.textContent);
`

func script(expression string) string {
	return "(() => {" + pageHelpers + "return (" + expression + ")})()"
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(expression)))
	check(b.t, err)
	return value
}

// await waits until an expression is true. It may fail meanwhile, as between two pages.
func (b *browser) await(expression string) {
	b.t.Helper()
	eventually(b.t, expression, func() bool {
		done, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script(`document.readyState === "complete" && Boolean(`+expression+`)`)))
		return done
	})
}

func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`$(%q).innerText.includes(%q)`, selector, text))
}

// clickOn moves the mouse to an element, so that one that is covered fails. A
// live page can shift meanwhile, so a click that misses is swallowed and repeated.
func (b *browser) clickOn(element string) {
	b.t.Helper()
	eventually(b.t, "a click to reach "+element, func() bool {
		b.await(element)
		centre := evaluate[[2]float64](b, `(e => {
			e.scrollIntoView({block: "nearest"});
			addEventListener("click", (click) => {
				window.missed = !(`+element+`)?.contains(click.target);
				if (window.missed) {
					click.preventDefault();
					click.stopImmediatePropagation();
				}
			}, {capture: true, once: true});
			const box = e.getBoundingClientRect();
			return [box.x + box.width / 2, box.y + box.height / 2];
		})(`+element+`)`)
		b.do(chromedp.MouseClickXY(centre[0], centre[1]))
		// An error means that the click has led to another page.
		missed, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`Boolean(window.missed)`))
		return !missed
	})
}

func (b *browser) click(label string) {
	b.t.Helper()
	b.clickOn(fmt.Sprintf(`shown("a, button, summary, label", %q)`, label))
}

// leave does something that leads to another page, and waits for that page.
func (b *browser) leave(act func()) {
	b.t.Helper()
	evaluate[bool](b, `window.left = true`)
	act()
	b.await(`!window.left`)
}

func (b *browser) follow(label string) {
	b.t.Helper()
	b.leave(func() { b.click(label) })
}

// fill types over the text of the input with this label.
func (b *browser) fill(label, text string) {
	b.t.Helper()
	b.click(label)
	b.typeOver(text)
}

func (b *browser) typeOver(text string) {
	b.t.Helper()
	evaluate[bool](b, `(document.activeElement.select(), true)`)
	b.do(chromedp.KeyEvent(text))
}

// search uses only the keyboard.
func (b *browser) search(query string) {
	b.t.Helper()
	evaluate[bool](b, `(document.activeElement.blur(), true)`)
	b.do(chromedp.KeyEvent("/"))
	b.leave(func() { b.typeOver(query + kb.Enter) })
}

// consolePath is the job's path in the console.
func (j job) consolePath() string { return strings.TrimPrefix(j.path(), "/api/v1") }
