package verdict

import (
	"fmt"
	"slices"
	"strings"
)

// exception is what Python printed for one failure: an exception, and those
// that led to it or that it wraps.
type exception struct {
	// first and last are the clues that raise, and end is where the next exception starts.
	first, last, end int
}

// chainLinks stand between two exceptions that are one failure.
var chainLinks = []string{"the above exception", "original traceback", "terminated with the following error", "+-+-----"}

// messageLines is how far an exception's message may go on below its first line.
const messageLines = 4

func exceptionsIn(clues []clue) (found []exception) {
	linked := false
	for i, c := range clues {
		switch {
		case !c.raises:
			linked = linked || mentions(c.lower, chainLinks)
			continue
		case linked && len(found) > 0:
			found[len(found)-1].last = i
		default:
			if len(found) > 0 {
				found[len(found)-1].end = i
			}
			found = append(found, exception{first: i, last: i, end: len(clues)})
		}
		linked = false
	}
	return found
}

// isEcho reports whether the exception only tells of another process's failure.
func (e exception) isEcho(clues []clue) bool {
	end := e.last + 1
	// NCCL gives its reason on the next lines. After any other they are another rank's.
	if strings.Contains(clues[e.last].lower, "nccl") {
		end = min(e.end, e.last+messageLines)
	}
	return slices.ContainsFunc(clues[e.first:end], func(c clue) bool { return c.echo != "" })
}

// ruled returns the exception's line that names a cause, or -1. A crash below it
// is another matter.
func (e exception) ruled(clues []clue) int {
	at := strongestRule(clues, e.first, e.end)
	if at >= 0 && clues[at].cause == Crash && !clues[at].raises {
		return -1
	}
	return at
}

// telling returns the line that says most: one that names a cause, or else the last.
func (e exception) telling(clues []clue) int {
	// Programs often try an import, and go on without it in the handler.
	if at := e.ruled(clues); at >= 0 && (clues[at].cause != Environment || at >= e.last) {
		return at
	}
	// A pool raises its worker's exception again, far from where it happened.
	if clues[e.first].Text == clues[e.last].Text {
		return e.first
	}
	return e.last
}

// ownException returns the exception that most likely ended the instance: the
// first that is known to be uncaught, or else the last, a thread's only if there
// is no other.
func ownException(clues []clue) (exception, bool) {
	own := slices.DeleteFunc(exceptionsIn(clues), func(e exception) bool { return e.isEcho(clues) && e.ruled(clues) < 0 })
	if len(own) == 0 {
		return exception{}, false
	}
	if at := slices.IndexFunc(own, func(e exception) bool { return clues[e.last].uncaught() }); at >= 0 {
		return own[at], true
	}
	for _, e := range slices.Backward(own) {
		if !clues[e.first].inThread {
			return e, true
		}
	}
	return own[len(own)-1], true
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
			if c.rank != clues[at].rank {
				continue // the ranks of an instance print all at once
			}
			if c.raises || strings.HasPrefix(c.Text, "Traceback") {
				break
			}
			add(c)
		}
		return stack
	}
	if current := slices.IndexFunc(clues[at:], func(c clue) bool { return strings.HasPrefix(c.Text, "Current thread") }); current >= 0 {
		for _, c := range clues[at+current+1:] {
			if c.rank != "" {
				continue
			}
			if c.Stderr && !strings.HasPrefix(c.Text, " ") {
				break
			}
			add(c)
		}
	}
	return stack
}
