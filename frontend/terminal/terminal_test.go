package terminal_test

import (
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/frontend/terminal"
)

// describe writes a styled span as {class:text}, and a match in square brackets.
func describe(spans []terminal.Span) string {
	var out strings.Builder
	for _, span := range spans {
		text := span.Text
		if span.Class != "" {
			text = "{" + span.Class + ":" + text + "}"
		}
		if span.Match {
			text = "[" + text + "]"
		}
		out.WriteString(text)
	}
	return out.String()
}

func TestDraw(t *testing.T) {
	for line, want := range map[string]string{
		"":                                     "",
		"plain\t损失":                            "plain\t损失",
		"\x1b[1;31mred\x1b[22m thin\x1b[m end": "{fg-red bold:red}{fg-red: thin} end",
		"\x1b[92;44ma\x1b[39mb\x1b[49mc":       "{fg-green bg-blue:a}{bg-blue:b}c",
		"\x1b[38;5;196;4ma":                    "{fg-red underline:a}",
		"\x1b[38;2;20;200;210ma":               "{fg-cyan:a}",
		"\x1b[38:2::250:240:10ma":              "{fg-yellow:a}",
		"\x1b[38;5;240ma\x1b[38;5;-1mb":        "{fg-black:a}b",
		" 10%|#  |\r100%|###|":                 "100%|###|",
		"a long line\rshort":                   "shortg line",
		"a long line\rshort\x1b[K":             "short",
		"old\x1b[2K\x1b[1Gnew":                 "new",
		"abc\b\bX":                             "aXc",
		"a\x1b[2Cb\x1b[2Dc":                    "a cb",
		"\x1b]0;title\a\x1b[?25lbell\a\x00":    "bell",
		"cut short \x1b[3":                     "cut short ",
	} {
		if got := describe(terminal.Draw(line, nil)); got != want {
			t.Errorf("%q is drawn as %q, want %q", line, got, want)
		}
	}
}

func TestMatchesCrossStyles(t *testing.T) {
	got := describe(terminal.Draw("é lo\x1b[1mss 1", []client.LogMatch{{Start: 3, End: 11}}))
	if want := "é [lo][{bold:ss}]{bold: 1}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMovingTheCursorCannotBloatALine(t *testing.T) {
	line := strings.Repeat("\x1b[999999999Cx", 1000)
	if got := len(describe(terminal.Draw(line, nil))); got > 2000 {
		t.Errorf("the line grew to %d bytes", got)
	}
}
