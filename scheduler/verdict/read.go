package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/logs"
)

const (
	// streamSkew is how far a line on one stream can seem to follow an error on
	// the other although it was printed before.
	streamSkew = 100 * time.Millisecond
	// Output this long after a line shows that the line was not the end.
	longAfter = 30 * time.Second

	maxFrames    = 30
	maxTextRunes = 300
)

// Line is one of the last lines that an instance printed before it exited or
// was told to stop.
type Line struct {
	Number int64
	Time   time.Time
	Stderr bool
	Text   string
}

// The kinds of echo, the most telling first.
const (
	timeoutEcho  = "timeout"
	peerEcho     = "peer"
	launcherEcho = "launcher"
)

// Findings is what an instance's last lines say.
type Findings struct {
	// Cause is empty if they name no failure of the instance's own. Line, Text and
	// Time are then those of the echo, if any.
	Cause string    `json:"cause,omitempty"`
	Line  int64     `json:"line,omitempty"`
	Text  string    `json:"text,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	// Stack has the innermost frame first.
	Stack []string `json:"stack,omitempty"`
	Echo  string   `json:"echo,omitempty"`
	// ChildCode is how a launcher says that its worker ended: below zero for a signal.
	ChildCode int `json:"child_code,omitempty"`
}

// clue is a line, cleaned and judged on its own.
type clue struct {
	Line
	lower       string
	cause, echo string
	// raises marks the last line of a traceback, and ranked one that PyTorch
	// printed for an exception that nothing caught.
	raises, ranked bool
}

func cluesOf(tail []Line) []clue {
	clues := make([]clue, len(tail))
	inTraceback := false
	for i, line := range tail {
		c, text := &clues[i], string(logs.Plain([]byte(line.Text)))
		c.Line, c.Text = line, patterns().prefix.ReplaceAllString(text, "")
		c.lower, c.ranked = strings.ToLower(c.Text), len(c.Text) < len(text)
		c.cause = causeOf(c.lower)
		switch {
		case mentions(c.lower, timeoutEchoes):
			c.echo = timeoutEcho
		case mentions(c.lower, peerEchoes):
			c.echo = peerEcho
		case mentions(c.lower, launcherEchoes):
			c.echo = launcherEcho
		}
		c.raises = patterns().exception.MatchString(c.Text)
		switch indented := c.Text == "" || c.Text[0] == ' '; {
		case strings.HasPrefix(c.Text, "Traceback (most recent call last)"):
			inTraceback = true
		case inTraceback && !indented && c.Stderr:
			// An exception may have any name, but not one with a space.
			name, _, _ := strings.Cut(c.Text, ":")
			c.raises = c.raises || !strings.ContainsAny(name, " [")
			inTraceback = !c.raises
		}
	}
	return clues
}

// Read finds what ended an instance in its last lines.
func Read(tail []Line) Findings {
	clues := cluesOf(tail)
	var found Findings
	// A launcher's report repeats its workers' errors, and adds one of its own.
	for i, c := range clues {
		if match := patterns().childExit.FindStringSubmatch(c.lower); match != nil && match[1] != "0" {
			found.ChildCode, _ = strconv.Atoi(match[1])
			found.point(&c)
			found.Echo, clues = launcherEcho, clues[:i]
			break
		}
	}
	clues = clues[wentOnUntil(clues):]
	for _, kind := range []string{launcherEcho, peerEcho, timeoutEcho} {
		if at := slices.IndexFunc(clues, func(c clue) bool { return c.echo == kind }); at >= 0 {
			found.Echo = kind
			found.point(&clues[at])
		}
	}

	decisive := decisiveClue(clues)
	if decisive < 0 {
		return found
	}
	found.Cause, found.Stack = clues[decisive].cause, stackAt(clues, decisive)
	if found.Cause == "" {
		found.Cause = UserError
	}
	found.point(&clues[decisive])
	return found
}

func (f *Findings) point(c *clue) {
	f.Line, f.Time, f.Text = c.Number, c.Time, fmt.Sprintf("%.*s", maxTextRunes, strings.TrimSpace(c.Text))
}

// wentOnUntil returns the index of the first line that the program did not
// plainly go on from. An error before it was caught.
func wentOnUntil(clues []clue) (first int) {
	var pending []int // errors that nothing has followed yet
	for i, c := range clues {
		if c.cause != "" || c.raises || c.echo != "" {
			pending = append(pending, i)
			continue
		}
		// Source lines in a traceback, and a tracker's closing summary, are not progress.
		working := patterns().progress.MatchString(c.lower) && !strings.HasPrefix(c.Text, " ") && !strings.HasPrefix(c.lower, "wandb:")
		pending = slices.DeleteFunc(pending, func(at int) bool {
			failure := &clues[at]
			gap := c.Time.Sub(failure.Time)
			// Another rank of the same instance can still print after one has died.
			over := !failure.ranked && working && (c.Stderr == failure.Stderr || gap > streamSkew) || !failure.raises && gap > longAfter
			if over {
				first = max(first, at+1)
			}
			return over
		})
	}
	return first
}

// decisiveClue returns the line that names the instance's own failure, or -1.
func decisiveClue(clues []clue) int {
	// The last exception that is no echo, with those that led to it.
	for end := len(clues); ; {
		last := lastIndex(clues[:end], func(c clue) bool { return c.raises })
		if last < 0 {
			break
		}
		start := chainStart(clues, last)
		if ruled := strongestRule(clues, start, end); ruled >= 0 && clues[ruled].cause != Crash {
			return ruled
		}
		if !slices.ContainsFunc(clues[start:min(end, last+messageLines)], func(c clue) bool { return c.echo != "" }) ||
			chainIsOwn(clues[start:last+1]) {
			// A data loader's worker says why it died before its parent raises.
			if ruled := strongestRule(clues, 0, last); ruled >= 0 && clues[ruled].cause == SharedMemory {
				return ruled
			}
			return last
		}
		end = start
	}
	return strongestRule(clues, 0, len(clues))
}

// messageLines is how far an exception's message may go on below its first line.
const messageLines = 4

// chainIsOwn reports whether an echo that follows some exceptions is from
// another rank of the instance, and not a part of their message.
func chainIsOwn(chain []clue) bool {
	last := chain[len(chain)-1]
	return !slices.ContainsFunc(chain, func(c clue) bool { return c.echo != "" }) && !strings.Contains(last.lower, "nccl")
}

// chainStart returns the first of the exceptions that Python printed as one chain.
func chainStart(clues []clue, last int) int {
	for {
		before := lastIndex(clues[:last], func(c clue) bool { return c.raises })
		chained := before >= 0 && slices.ContainsFunc(clues[before:last], func(c clue) bool {
			return strings.Contains(c.lower, "the above exception") || strings.HasPrefix(c.lower, "original traceback")
		})
		if !chained {
			return last
		}
		last = before
	}
}

// strongestRule returns the line in a range whose rule comes first, or -1.
// Source lines that a traceback quotes do not count.
func strongestRule(clues []clue, from, to int) int {
	for _, rule := range rules {
		at := slices.IndexFunc(clues[from:to], func(c clue) bool { return c.cause == rule.cause && !strings.HasPrefix(c.Text, "    ") })
		if at >= 0 {
			return from + at
		}
	}
	return -1
}

func lastIndex(clues []clue, test func(clue) bool) int {
	for i, c := range slices.Backward(clues) {
		if test(c) {
			return i
		}
	}
	return -1
}

// stackAt returns the frames that go with a line: those above an exception, or
// those of the crashed thread below a fatal error.
func stackAt(clues []clue, at int) (stack []string) {
	add := func(c clue) {
		if match := patterns().frame.FindStringSubmatch(c.Text); match != nil && len(stack) < maxFrames {
			stack = append(stack, fmt.Sprintf("%.*s (%.*s:%s)", maxTextRunes, match[3], maxTextRunes, match[1], match[2]))
		}
	}
	if clues[at].raises {
		for _, c := range slices.Backward(clues[:at]) {
			if c.raises || strings.HasPrefix(c.Text, "Traceback") {
				break
			}
			add(c)
		}
		return stack
	}
	if current := slices.IndexFunc(clues[at:], func(c clue) bool { return strings.HasPrefix(c.Text, "Current thread") }); current >= 0 {
		for _, c := range clues[at+current+1:] {
			if c.Stderr && !strings.HasPrefix(c.Text, " ") {
				break
			}
			add(c)
		}
	}
	return stack
}
