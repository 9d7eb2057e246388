package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
)

// These are faults in handling output that users met on similar platforms.

func TestAProgressBarIsOneLiveLine(t *testing.T) {
	t.Parallel()
	server, gate := startServer(t), newGate(t)
	job := server.admin.submit(shell(`for i in $(seq 100); do printf '\r%d%%' $i; [ $i = 50 ] && `+gate.wait+`; done; echo`, 1))
	job.awaitLine("50%")
	job.expectTexts("worker-0", "50%")
	gate.open()
	job.awaitState(client.Succeeded)
	job.expectTexts("worker-0", "100%")
}

func TestBytesThatAreNotText(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		server, gate := startServer(t, database), newGate(t)
		// The pause outlasts any timer that ships an unfinished line.
		split := server.admin.submit(shell(`printf 'a\xffb\n\xe4\xb8'; sleep 2; `+gate.wait+`; printf '\xad\nEND\n'`, 1))
		nul := server.admin.submit(shell(`printf 'before\0after\nEND\n'`, 1))

		nul.awaitState(client.Succeeded)
		if got := nul.texts(); len(got) != 2 || !strings.HasPrefix(got[0], "before") || !strings.HasSuffix(got[0], "after") || got[1] != "END" {
			t.Errorf("with a NUL: %q", got)
		}
		split.awaitLine("a\ufffdb")
		gate.open()
		split.awaitState(client.Succeeded)
		split.expectTexts("worker-0", "a\ufffdb", "中", "END")
	})
}

func TestAHugeLineIsSplit(t *testing.T) {
	t.Parallel()
	job := startServer(t).admin.submit(shell(`head -c 20000000 /dev/zero | tr '\0' x; echo; echo END`, 1))
	job.awaitState(client.Succeeded)
	texts := job.texts()
	if len(texts) == 0 || texts[len(texts)-1] != "END" {
		t.Fatalf("END is not the last of %d lines", len(texts))
	}
	if total := strings.Count(strings.Join(texts, ""), "x"); total != 20_000_000 {
		t.Errorf("%d characters arrived", total)
	}
	if slices.ContainsFunc(texts, func(text string) bool { return len(text) > 1<<20 }) {
		t.Error("a piece is longer than 1 MiB")
	}
}

func TestLastWordsAfterAStopAreKept(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	job := server.admin.submit(shell(`trap 'echo LAST; exit 0' TERM; while :; do echo tick; sleep .1; done`, 1))
	follow := startProgram(t, server.admin.command("job", "logs", job.arg(), "--follow"))
	eventually(t, "--follow to print", func() bool { return follow.hasExited() || strings.Contains(follow.stdout.String(), "tick") })
	job.stop()
	job.awaitState(client.Stopped)
	if !slices.Contains(job.texts(), "LAST") {
		t.Errorf("the log is %q", job.texts())
	}
	if status := follow.wait(); status != 1 || !strings.Contains(follow.stdout.String(), "LAST\n") {
		t.Errorf("--follow exited with %d after:\n%s", status, follow.output())
	}
}

func TestAFloodHarmsNothingElse(t *testing.T) {
	t.Parallel()
	const (
		// Kept as strings with their times, this many lines would not fit in memoryBound.
		floodLines  = 10_000_000
		memoryBound = 300 << 20
	)
	server := startServer(t)
	flood := server.admin.submit(shell(`yes 'step 1'`, 1))
	flood.awaitLine("step 1")

	neighbour := server.admin.submit(shell("echo alive", 1))
	neighbour.awaitState(client.Succeeded)
	neighbour.expectTexts("worker-0", "alive")

	newest := func() int64 { return flood.page(url.Values{"order": {"desc"}}).Lines[0].Line }
	flood.await("the flood to grow", func(client.Job) bool {
		if used := server.residentBytes(); used > memoryBound {
			t.Fatalf("the server and the runner hold %d MiB", used>>20)
		}
		return newest() > floodLines
	})
	flood.stop()
	flood.awaitState(client.Stopped)

	count := decodeJSON[client.LogCount](t, server.admin.call("GET", flood.path()+"/logs/count", "").expect(200).body)
	if count.Count != newest() && count.Notice == "" {
		t.Errorf("%d of %d lines are stored, and nothing says so", count.Count, newest())
	}
}

func TestPythonDoesNotBuffer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3")
	job := startServer(t).admin.submit(shell(`python3 -c "import time; print('hi'); time.sleep(600)"`, 1))
	job.awaitLine("hi")
	job.expectTexts("worker-0", "hi")
}
