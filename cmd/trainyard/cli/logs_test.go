package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
)

func TestLinesOnATerminal(t *testing.T) {
	var screen strings.Builder
	p := &logPrinter{app: &app{stdout: &screen}, terminalRows: 24}
	for _, step := range []struct {
		lines, open []client.LogLine
		want        string
	}{
		{
			lines: []client.LogLine{{Text: "\x1b[31mred\x1b[2J\x1b]0;title\a\a\r\tend"}},
			want:  "\x1b[31mred\\a\\r\tend" + plainStyle + "\n",
		},
		{
			lines: []client.LogLine{{Text: "é loss loss", Matches: []client.LogMatch{{Start: 3, End: 7}, {Start: 8, End: 12}}}},
			want:  "é " + startMatch + "loss" + endMatch + " " + startMatch + "loss" + plainStyle + "\n",
		},
		{open: []client.LogLine{{Text: "1%"}, {Text: "2%"}}, want: stopWrapping + "1%\n2%\n" + wrapAgain + "\x1b[2A"},
		{lines: []client.LogLine{{Text: "100%"}}, want: eraseBelow + "100%\n"},
	} {
		screen.Reset()
		if err := p.print(step.lines, step.open); err != nil || screen.String() != step.want {
			t.Errorf("got %q, want %q; %v", screen.String(), step.want, err)
		}
	}
}

func TestLinesInAPipe(t *testing.T) {
	var pipe strings.Builder
	p := (&app{stdout: &pipe}).logPrinter(logFlags{numbers: true}, false)
	err := p.print(
		[]client.LogLine{{Job: 7, Instance: "worker-1", Attempt: 2, Line: 9, MissingBefore: 3, Text: "\x1b[2Jas is"}},
		[]client.LogLine{{Text: "50%"}},
	)
	if want := "[trainyard: 3 lines of worker-1 are not stored]\n[job 7 worker-1#2:9] \x1b[2Jas is\n"; err != nil || pipe.String() != want {
		t.Errorf("got %q, want %q; %v", pipe.String(), want, err)
	}
}

func TestTimesOnTheCommandLine(t *testing.T) {
	now := time.Date(2026, 1, 5, 10, 0, 0, 0, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"90m":                    "2026-01-05T06:30:00Z",
		"2026-01-05 09:00":       "2026-01-05T07:00:00Z",
		"2026-01-05T09:00:00.5Z": "2026-01-05T09:00:00.5Z",
		"noon":                   "",
	} {
		if got, err := absoluteTime("--from", text, now); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}
