package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// say tells the user something on standard error, which is no part of the result.
func (a *app) say(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = oneLine(line)
	}
	_, _ = io.WriteString(a.stderr, strings.Join(lines, "\n")+"\n") // there is nowhere left to report a failure
}

// mention says what is routine, and needs nothing of the user.
func (a *app) mention(format string, args ...any) {
	if !a.terse {
		a.say(format, args...)
	}
}

// printJSON writes a result for scripts.
func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	if isTerminal(a.stdout) {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

// print writes a result: the value with --json, and the table otherwise.
func (a *app) print(value any, rows table) error {
	if a.json {
		return a.printJSON(value)
	}
	_, err := io.WriteString(a.stdout, rows.String())
	return err
}

// done reports a change: the value with --json, and a message otherwise.
func (a *app) done(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	a.say(format, args...)
	return nil
}

// table is rows of cells, which may hold anyone's text.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) String() string {
	var widths []int
	for _, row := range t {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(oneLine(cell)))
		}
	}
	var text strings.Builder
	for _, row := range t {
		var line strings.Builder
		for i, cell := range row {
			cell = oneLine(cell)
			line.WriteString(cell)
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-columns(cell)+2))
			}
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}

// oneLine spells out whatever would move a terminal's cursor, change its state
// or reorder its text.
func oneLine(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// columns returns how wide a terminal draws the text.
func columns(text string) int {
	total := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}

// isTerminal reports whether a stream is a person's terminal.
func isTerminal(stream any) bool {
	if locked, ok := stream.(*lockedWriter); ok {
		stream = locked.w
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// lockedWriter lets several goroutines write messages.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(data)
}
