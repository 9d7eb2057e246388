package runner

import (
	"hash/maphash"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	// Of a flood that has something new, so many lines are looked at in each period.
	judgedLines  = 100
	judgedPeriod = 250 * time.Millisecond
	// stampedBytes is how far into a line a time or a level is looked for.
	stampedBytes = 200
	// rememberedWarnings holds a warning that comes with a native stack.
	rememberedWarnings = 64
	openLines          = 2
)

var noveltyPatterns = sync.OnceValue(func() (p struct{ stamp, warning *regexp.Regexp }) {
	p.stamp = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d|\b[IWE]\d{3,4}\b|\d\d:\d\d:\d\d(?:[.,]\d+)?`)
	p.warning = regexp.MustCompile(`(?i)warn|\[[WE]\d|^frame #|^exception raised|^$`)
	return p
})

// novelty tells output that shows progress from output that only repeats: the
// same line again, or a warning seen lately, but for the time of day in it.
type novelty struct {
	// last is when something new was printed, or else when the command started.
	last time.Time
	// habit is the longest pause between two new things, and 0 before the first.
	habit time.Duration

	seed maphash.Seed
	// previous is by stream, and then again for the streams' unfinished lines.
	previous [2 * openLines]uint64
	// verbatim is the same with the times left in, which is much quicker to tell.
	verbatim [2 * openLines]uint64
	warnings []uint64

	period time.Time
	judged int
}

func (n *novelty) begin(now time.Time) { *n = novelty{last: now, seed: maphash.MakeSeed()} }

// hear takes a line, or the present state of an unfinished one.
func (n *novelty) hear(stream int, text []byte, now time.Time) {
	if now.Sub(n.period) > judgedPeriod {
		n.period, n.judged = now, 0
	}
	if n.judged++; n.judged > judgedLines && !n.last.Before(n.period) || n.last.IsZero() {
		return
	}
	whole := maphash.Bytes(n.seed, text)
	if whole == n.verbatim[stream] {
		return
	}
	n.verbatim[stream] = whole
	head, rest := text[:min(len(text), stampedBytes)], text[min(len(text), stampedBytes):]
	mark := maphash.Bytes(n.seed, noveltyPatterns().stamp.ReplaceAll(head, nil)) + maphash.Bytes(n.seed, rest)
	if mark == n.previous[stream] || slices.Contains(n.warnings, mark) {
		return
	}
	n.previous[stream] = mark
	if noveltyPatterns().warning.Match(head) {
		n.warnings = append(n.warnings[max(len(n.warnings)-rememberedWarnings+1, 0):], mark)
	}
	n.habit, n.last = max(n.habit, now.Sub(n.last), time.Millisecond), now
}

// silence returns since when the command has printed nothing new, and its habit.
func (o *output) silence() (since time.Time, habit time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.novelty.last, o.novelty.habit
}

// beginSilence starts the clock, as the command starts.
func (o *output) beginSilence() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.novelty.begin(time.Now())
}
