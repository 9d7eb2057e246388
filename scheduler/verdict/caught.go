package verdict

import (
	"slices"
	"strings"
	"time"
)

// Which errors the program caught and went on from.

const (
	// streamSkew is how far a line on one stream can seem to follow an error on
	// the other although it was printed before.
	streamSkew = 100 * time.Millisecond
	// A program that lives this long after a line was not ended by it.
	longAfter = 30 * time.Second
	// After an exception or a hardware fault it may be stuck until its peers time out.
	longestStuck = time.Hour
)

func isBar(c clue) bool { return patterns().bar.MatchString(c.Text) }

// isWork reports whether a line shows a program at its work. What a traceback
// quotes, a tracker's closing summary and "failed at step 9" do not.
func isWork(c clue) bool {
	if strings.HasPrefix(c.Text, " ") || strings.HasPrefix(c.lower, "wandb:") {
		return false
	}
	return patterns().progress.MatchString(c.lower) && !patterns().givingUp.MatchString(c.lower)
}

// wentOnUntil returns the index of the first line that the program did not
// plainly go on from. An error before it was caught.
func wentOnUntil(clues []clue, end time.Time) (first int) {
	for at, c := range slices.Backward(clues) {
		if c.tellsOfFailure() && slices.ContainsFunc(clues[at+1:], c.isOvertakenBy) {
			first = at + 1
			break
		}
	}
	// Often only rank 0 prints, so for the others only time shows it.
	for at := first; at < len(clues); at++ {
		if c := clues[at]; c.tellsOfFailure() {
			if end.Sub(c.Time) <= c.reach() {
				break
			}
			first = at + 1
		}
	}
	return first
}

func (c clue) tellsOfFailure() bool { return c.cause != "" || c.raises || c.echo != "" }

// reach is how long before an instance's end the line can still be its cause.
func (c clue) reach() time.Duration {
	if c.raises || c.cause == Hardware || c.cause == Crash || c.echo == timeoutEcho {
		return longestStuck
	}
	return longAfter
}

// isOvertakenBy reports whether a later line shows that the program went on from this failure.
func (c clue) isOvertakenBy(later clue) bool {
	gap := later.Time.Sub(c.Time)
	switch {
	// Another rank of the same instance can still print after one has died.
	case c.uncaught() || later.tellsOfFailure():
		return false
	case isBar(later): // which is drawn once more as Python exits
		return gap > longAfter
	case saysItGoesOn(later) || isWork(later):
		return later.Stderr == c.Stderr || gap > streamSkew
	default:
		// After a hardware fault, the timeout that it leads to is printed much later.
		return !c.raises && c.cause != "" && gap > longAfter && (c.cause != Hardware || !later.Stderr)
	}
}
