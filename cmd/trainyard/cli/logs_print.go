package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
)

// What a terminal is told.
const (
	plainStyle   = "\x1b[0m"
	startMatch   = "\x1b[7m"
	endMatch     = "\x1b[27m"
	eraseBelow   = "\x1b[J"
	stopWrapping = "\x1b[?7l"
	wrapAgain    = "\x1b[?7h"
)

// logPrinter writes lines to standard output.
type logPrinter struct {
	app   *app
	flags logFlags
	// labels says whether lines start with their instance.
	labels bool
	// terminalRows is 0 unless the output is a terminal.
	terminalRows int
	// drawn says that unfinished lines are on the screen, from the cursor down.
	drawn      bool
	lastNotice string
}

func (a *app) logPrinter(flags logFlags, labels bool) *logPrinter {
	p := &logPrinter{app: a, flags: flags, labels: labels || flags.numbers}
	if file, ok := a.stdout.(*os.File); ok && isTerminal(file) && !a.json {
		_, rows, _ := term.GetSize(int(file.Fd())) // 0 if it cannot tell
		p.terminalRows = max(rows, 4)
	}
	return p
}

// jobPrinter labels lines only if they may come from several instances.
func (a *app) jobPrinter(job client.Job, flags logFlags) *logPrinter {
	return a.logPrinter(flags, len(job.Spec.Instances()) > 1 && len(flags.filter.Instances) != 1)
}

func (p *logPrinter) notify(notice string) {
	// A count of missing lines that keeps rising is no news.
	gist := strings.TrimLeft(notice, "0123456789")
	if notice != "" && gist != p.lastNotice {
		p.lastNotice = gist
		p.app.say("%s", notice)
	}
}

func (p *logPrinter) notifyOf(page client.LogPage) {
	if page.SuggestedMode != "" {
		page.Notice += " Try --mode " + page.SuggestedMode + "."
	}
	p.notify(page.Notice)
}

// print writes lines for good. On a terminal it also draws the open ones below
// them, until the next call.
func (p *logPrinter) print(lines, open []client.LogLine) error {
	var out bytes.Buffer
	if p.drawn {
		out.WriteString(eraseBelow)
	}
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, line := range lines {
		if p.app.json {
			if err := encoder.Encode(line); err != nil {
				return err
			}
			continue
		}
		if line.MissingBefore > 0 {
			fmt.Fprintf(&out, "[trainyard: %d lines of %s are not stored]\n", line.MissingBefore, line.Instance)
		}
		p.writeLine(&out, line)
	}
	open = open[:min(len(open), p.terminalRows/2)]
	if p.drawn = len(open) > 0; p.drawn {
		// Unwrapped, each takes one row, so the cursor can go back to the first.
		out.WriteString(stopWrapping)
		for _, line := range open {
			p.writeLine(&out, line)
		}
		fmt.Fprintf(&out, "%s\x1b[%dA", wrapAgain, len(open))
	}
	_, err := out.WriteTo(p.app.stdout)
	return err
}

func (p *logPrinter) writeLine(out *bytes.Buffer, line client.LogLine) {
	if p.flags.times {
		out.WriteString(line.Time.Local().Format("2006-01-02T15:04:05.000Z07:00 "))
	}
	if p.labels {
		out.WriteByte('[')
		if line.Job > 0 {
			fmt.Fprintf(out, "job %d ", line.Job)
		}
		if out.WriteString(oneLine(line.Instance)); line.Attempt > 1 {
			fmt.Fprintf(out, "#%d", line.Attempt)
		}
		if p.flags.numbers {
			fmt.Fprintf(out, ":%d", line.Line)
		}
		out.WriteString("] ")
	}
	if p.terminalRows > 0 {
		writeForTerminal(out, line)
	} else {
		out.WriteString(line.Text)
	}
	out.WriteByte('\n')
}

// writeForTerminal keeps a line's colours and marks its matches. A job may be
// someone else's, so it drops other escapes and spells out control characters.
func writeForTerminal(out *bytes.Buffer, line client.LogLine) {
	text, matches := []byte(line.Text), line.Matches
	styled, inMatch := len(matches) > 0, false
	for at := 0; at < len(text); {
		if length := logs.EscapeLength(text[at:]); length > 0 {
			if sequence := text[at : at+length]; setsColour(sequence) {
				out.Write(sequence)
				styled = true
			}
			at += length
			continue
		}
		if inMatch && at >= matches[0].End {
			out.WriteString(endMatch)
			matches, inMatch = matches[1:], false
		}
		if !inMatch && len(matches) > 0 && at >= matches[0].Start {
			out.WriteString(startMatch)
			inMatch = true
		}
		r, size := utf8.DecodeRune(text[at:])
		if at += size; r == '\t' || ' ' <= r && r <= '~' {
			out.WriteRune(r)
		} else {
			out.WriteString(oneLine(string(r)))
		}
	}
	if styled {
		out.WriteString(plainStyle)
	}
}

func setsColour(sequence []byte) bool {
	parameters, ok := bytes.CutPrefix(sequence, []byte("\x1b["))
	return ok && string(bytes.TrimLeft(parameters, "0123456789;:")) == "m"
}
