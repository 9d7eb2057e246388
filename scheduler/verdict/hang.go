package verdict

import (
	"cmp"
	"slices"
	"time"
)

const (
	// busyPatience is how much longer a gang that still computes may be silent.
	// It cannot be for ever, since ranks that wait in NCCL look busy.
	busyPatience = 5
	// A gang is suspected after habitFactor times its longest earlier pause.
	habitFactor = 10
	// LeastSuspicious is the shortest silence that is ever suspected.
	LeastSuspicious = time.Minute
	// unknownHabit stands in for a gang that has printed nothing yet.
	unknownHabit = time.Minute
)

// Silence is an instance, or a gang, that prints nothing new.
type Silence struct {
	Since time.Time
	// Habit is the longest pause that it came out of, or 0 if it has printed nothing.
	Habit time.Duration
	// Busy says that it uses CPU, I/O or GPU, and Stopped that one of its
	// processes is suspended.
	Busy, Stopped bool
}

// OfGang returns the silence of a gang whose instances are all silent. Often
// only one of them ever prints, so the habit is that of the last to speak.
func OfGang(instances []Silence) Silence {
	gang := slices.MaxFunc(instances, func(a, b Silence) int { return a.Since.Compare(b.Since) })
	for _, s := range instances {
		gang.Busy, gang.Stopped = gang.Busy || s.Busy, gang.Stopped || s.Stopped
	}
	return gang
}

// HangsAt returns when the silence is a hang, if it lasts.
func (s Silence) HangsAt(timeout time.Duration) time.Time {
	if s.Busy && !s.Stopped {
		timeout *= busyPatience
	}
	return s.Since.Add(timeout)
}

// SuspectAt returns when the silence is far longer than the habit, if it lasts.
// A job with a timeout has said how long it may compute in silence.
func (s Silence) SuspectAt(timeout time.Duration) time.Time {
	suspicious := max(habitFactor*cmp.Or(s.Habit, unknownHabit), LeastSuspicious)
	if s.Busy && !s.Stopped {
		suspicious = max(suspicious, timeout)
	}
	return s.HangsAt(suspicious)
}
