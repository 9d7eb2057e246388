// Package terminal draws one line of output as a terminal would show it:
// with its colours, and with what carriage returns have overwritten gone.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
)

// maxJump is wider than any screen. It keeps a few bytes that move the cursor
// from growing into a huge line.
const maxJump = 500

// Span is a run of text in one style.
type Span struct {
	Text string
	// Class holds the style's CSS classes, since pages allow no inline style.
	Class string
	// Match marks text that a search found.
	Match bool
}

type cell struct {
	char  rune
	style style
	match bool
}

type screen struct {
	cells  []cell
	column int
	style  style
}

// Draw returns what a line leaves on the screen. Matches are ranges of its
// bytes, in order.
func Draw(line string, matches []client.LogMatch) []Span {
	text := []byte(line)
	s := screen{cells: make([]cell, 0, len(text))}
	for at := 0; at < len(text); {
		if length := logs.EscapeLength(text[at:]); length > 0 {
			s.obey(line[at : at+length])
			at += length
			continue
		}
		for len(matches) > 0 && matches[0].End <= at {
			matches = matches[1:]
		}
		char, size := utf8.DecodeRune(text[at:])
		s.put(char, len(matches) > 0 && matches[0].Start <= at)
		at += size
	}
	return s.spans()
}

func (s *screen) put(char rune, match bool) {
	switch {
	case char == '\r':
		s.column = 0
	case char == '\b':
		s.column = max(s.column-1, 0)
	case char == '\t' || char == '\n' || !unicode.IsControl(char):
		for len(s.cells) <= s.column {
			s.cells = append(s.cells, cell{char: ' '})
		}
		s.cells[s.column] = cell{char, s.style, match}
		s.column++
	}
}

// obey carries out an escape that concerns this line, and drops any other.
func (s *screen) obey(escape string) {
	if len(escape) < 3 || escape[1] != '[' {
		return
	}
	parameters := escape[2 : len(escape)-1]
	n, _ := strconv.Atoi(parameters)
	steps := min(max(n, 1), maxJump)
	switch escape[len(escape)-1] {
	case 'm':
		s.style.apply(parameters)
	case 'G':
		s.column = steps - 1
	case 'C':
		s.column = max(s.column, min(s.column+steps, maxJump))
	case 'D':
		s.column = max(s.column-steps, 0)
	case 'K':
		s.erase(n)
	}
}

func (s *screen) erase(part int) {
	const toEnd, whole = 0, 2
	switch part {
	case toEnd:
		s.cells = s.cells[:min(s.column, len(s.cells))]
	case whole:
		s.cells, s.column = s.cells[:0], min(s.column, maxJump)
	default:
		for i := range min(s.column+1, len(s.cells), maxJump) {
			s.cells[i] = cell{char: ' '}
		}
	}
}

func (s *screen) spans() (spans []Span) {
	var text strings.Builder
	for i, c := range s.cells {
		text.WriteRune(c.char)
		if i+1 == len(s.cells) || s.cells[i+1].style != c.style || s.cells[i+1].match != c.match {
			spans = append(spans, Span{text.String(), c.style.class(), c.match})
			text.Reset()
		}
	}
	return spans
}
