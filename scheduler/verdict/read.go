package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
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
	// Time are then those of the echo, or without a Time of the last complaint.
	Cause string    `json:"cause,omitempty"`
	Line  int64     `json:"line,omitempty"`
	Text  string    `json:"text,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	// Stack has the innermost frame first.
	Stack []string `json:"stack,omitempty"`
	Echo  string   `json:"echo,omitempty"`
	// ChildCode is how a launcher says that its worker ended: below zero for a signal.
	ChildCode int `json:"child_code,omitempty"`
	// Fatal says that the error ends a process, so that a crash after it is only its way out.
	Fatal bool `json:"fatal,omitempty"`
}

// Read finds what ended an instance in the last lines before its end.
func Read(tail []Line, end time.Time) Findings {
	var found Findings
	clues := cluesOf(tail)
	// A launcher's report repeats its workers' errors, and adds one of its own.
	if at := launcherReport(clues); at >= 0 {
		found.point(clues[at])
		found.Echo, found.ChildCode = launcherEcho, childCode(clues[at:])
		clues, end = clues[:at], clues[at].Time
	}
	clues = clues[wentOnUntil(clues, end):]
	for _, kind := range []string{launcherEcho, peerEcho, timeoutEcho} {
		if at := slices.IndexFunc(clues, func(c clue) bool { return c.echo == kind }); at >= 0 {
			found.Echo = kind
			found.point(clues[at])
		}
	}

	if at := decisiveClue(clues); at >= 0 {
		c := clues[at]
		found.point(c)
		found.Cause, found.Stack, found.Fatal = cmp.Or(c.cause, UserError), stackAt(clues, at), c.uncaught() || c.cause == UserError
		if c.cause == Crash && found.ChildCode >= 0 {
			found.ChildCode = cmp.Or(-workerSignal(clues[at:]), found.ChildCode)
		}
	} else if at := lastComplaint(clues, end); at >= 0 && (found.Echo == "" || found.Echo == launcherEcho && found.ChildCode > 0) {
		found.point(clues[at])
		found.Time = time.Time{} // too weak to say who failed first
	}
	return found
}

func (f *Findings) point(c clue) {
	f.Line, f.Time, f.Text = c.Number, c.Time, fmt.Sprintf("%.*s", maxTextRunes, strings.TrimSpace(c.Text))
}

func exitCodeIn(c clue) (code int) {
	if match := patterns().childExit.FindStringSubmatch(c.lower); match != nil {
		code, _ = strconv.Atoi(match[1]) // the pattern takes only a short number
	}
	return code
}

// launcherReport returns the line on which a launcher gives up on its workers,
// or -1. An exit code that the program went on from is not that.
func launcherReport(clues []clue) int {
	report := -1
	for i, c := range clues {
		switch {
		case report < 0 && exitCodeIn(c) != 0:
			report = i
		case report < 0:
		case isWork(c) && !isBar(c):
			report = -1
		// torchrun itself may raise anything while it shuts down.
		case c.raises && c.echo == "" && !strings.Contains(clues[report].lower, "local_rank"):
			report = -1
		}
	}
	return report
}

// childCode returns the most telling of the exit codes in a launcher's report.
// Workers that lose a peer exit with 1, abort, or are terminated by the launcher.
func childCode(report []clue) int {
	for _, c := range report {
		if code := exitCodeIn(c); code != 0 && !followsAnEcho(code) {
			return code
		}
	}
	return exitCodeIn(report[0])
}

// workerSignal returns the signal that, as its parent says, killed a spawned
// process or a data loader's worker, or 0.
func workerSignal(clues []clue) int {
	for _, c := range clues {
		if match := patterns().workerSignal.FindStringSubmatch(c.lower); match != nil {
			for number, s := range signals {
				if strings.EqualFold(match[1], s.name) || match[1] == s.description {
					return number
				}
			}
		}
	}
	return 0
}

// decisiveClue returns the line that names the instance's own failure, or -1.
func decisiveClue(clues []clue) int {
	strongest := strongestRule(clues, 0, len(clues))
	own, raised := ownException(clues)
	if !raised {
		return strongest
	}
	// A driver, or a data loader's worker, says what is wrong before anything raises.
	if strongest >= 0 && !clues[strongest].raises && (clues[strongest].cause == Hardware || clues[strongest].cause == SharedMemory) {
		return strongest
	}
	raising := own.telling(clues)
	crash := slices.IndexFunc(clues, func(c clue) bool { return strings.HasPrefix(c.lower, "fatal python error") })
	if crash >= 0 && !explainsCrash(clues[raising], clues[crash]) {
		return crash
	}
	return raising
}

// explainsCrash reports whether an exception is the reason for a crash, and not
// its result or an error that was caught before it.
func explainsCrash(raising, crash clue) bool {
	if raising.cause == Hardware || raising.cause == SharedMemory {
		return true
	}
	aborted := raising.cause != "" && strings.Contains(crash.lower, "aborted")
	return raising.Number < crash.Number && (raising.uncaught() || aborted)
}

// strongestRule returns the line in a range whose rule comes first, or -1.
func strongestRule(clues []clue, from, to int) int {
	for _, rule := range rules {
		if at := slices.IndexFunc(clues[from:to], func(c clue) bool { return c.cause == rule.cause }); at >= 0 {
			return from + at
		}
	}
	return -1
}

// lastComplaint returns the last line that sounds like an error, or -1 if there
// is none since the program was last at work.
func lastComplaint(clues []clue, end time.Time) int {
	for at, c := range slices.Backward(clues) {
		if isWork(c) || end.Sub(c.Time) > longAfter {
			break
		}
		if !c.quoted() && c.echo == "" && patterns().complaint.MatchString(c.lower) {
			return at
		}
	}
	return -1
}
