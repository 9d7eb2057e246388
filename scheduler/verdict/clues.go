package verdict

import (
	"strings"

	"github.com/trainyard/trainyard/logs"
)

const tracebackTitle = "Traceback (most recent call last)"

// clue is a line without what was put before it, and what it says.
type clue struct {
	Line
	lower       string
	cause, echo string
	// rank is PyTorch's mark on the line, if it has one.
	rank string
	// raises marks the line that names an exception, and inThread one that ended
	// only a thread.
	raises, inThread bool
}

// uncaught goes by PyTorch's mark, which only its hook for such exceptions adds.
func (c clue) uncaught() bool { return c.raises && c.rank != "" }

// quoted is true of the source lines in a traceback.
func (c clue) quoted() bool { return strings.HasPrefix(c.Text, "    ") }

// stream follows the tracebacks on one of an instance's two streams.
type stream struct {
	inTraceback bool
	// prefix has the shape of what a logger put before the traceback's title.
	prefix string
	// What the line above the title said of the exception.
	ignored, inThread bool
}

func cluesOf(tail []Line) []clue {
	clues := make([]clue, len(tail))
	streams := map[bool]*stream{false: {}, true: {}}
	for i, line := range tail {
		s := streams[line.Stderr]
		clues[i] = s.judge(s.clean(line))
	}
	return clues
}

func (s *stream) clean(line Line) clue {
	c, text := clue{Line: line}, string(logs.Plain([]byte(line.Text)))
	// A progress bar leaves its line open, so an error is printed on the end of it.
	if bar := patterns().bar.FindStringIndex(text); bar != nil && strings.TrimSpace(text[bar[1]:]) != "" {
		text = text[bar[1]:]
	}
	marks := patterns().prefix.FindStringSubmatch(text)
	c.rank, text = marks[1], text[len(marks[0]):]
	if before, _, found := strings.Cut(text, tracebackTitle); found {
		s.inTraceback, s.prefix = true, shapeOf(strings.TrimSuffix(before, "Original "))
	}
	if strings.TrimSpace(s.prefix) != "" && strings.HasPrefix(shapeOf(text), s.prefix) {
		text = text[len(s.prefix):]
	}
	c.Text, c.lower = text, strings.ToLower(text)
	return c
}

// shapeOf makes all digits alike, as those of a logger's times, and keeps the length.
func shapeOf(text string) string {
	shape := []byte(text)
	for i, b := range shape {
		if '0' <= b && b <= '9' {
			shape[i] = '0'
		}
	}
	return string(shape)
}

// raises reports whether a line names an exception.
func (s *stream) raises(c clue) bool {
	if patterns().exception.MatchString(c.Text) {
		return true
	}
	// Below a traceback it may have any name without a space. Standard output has more words that are none.
	name, _, _ := strings.Cut(c.Text, ":")
	return s.inTraceback && patterns().name.MatchString(name) && (c.Stderr || name != strings.ToLower(name))
}

func (s *stream) judge(c clue) clue {
	c.raises = s.raises(c)
	switch ignored := s.ignored; {
	case c.raises:
		c.inThread, *s = s.inThread, stream{prefix: s.prefix}
		if ignored { // as what fails while Python shuts down
			return clue{Line: c.Line}
		}
	case !s.inTraceback:
		s.ignored = strings.HasPrefix(c.Text, "Exception ignored") || strings.HasPrefix(c.Text, "Error in atexit")
		s.inThread = strings.HasPrefix(c.Text, "Exception in thread")
	}
	c.cause, c.echo = causeOf(c.lower), echoOf(c.lower)
	if c.quoted() || !c.raises && isHarmless(c) {
		c.cause = ""
	}
	return c
}

// isHarmless is true of a line such as "No module named apex, falling back".
func isHarmless(c clue) bool {
	return c.cause == Environment && strings.Contains(c.lower, "warn") || c.cause != Hardware && saysItGoesOn(c)
}

func saysItGoesOn(c clue) bool {
	match := patterns().goingOn.FindStringSubmatch(c.lower)
	return match != nil && match[1] == "" && !c.quoted()
}
