package scheduler

import (
	"log/slog"
	"time"
)

// Stored times are readings of a wall clock, which can jump. The loop moves them
// along with each jump, in memory, so that it judges by the time that has passed.

const (
	// leastJump is above the time between the readings of the two clocks.
	leastJump = time.Second
	// commitLag is how much older than its commit a stored time may be.
	commitLag = 10 * time.Second
)

// steadyClock remembers how far each of a pool's stored times is off.
type steadyClock struct {
	// wall is the wall clock's reading at the last look.
	wall time.Time
	// shifts are by the stored time, in Unix microseconds.
	shifts map[int64]time.Duration
}

// correct shifts the times in a state that was just read, given the wall clock's reading
// and the time that has passed since the last look. It returns how far the clock has jumped.
func (c *steadyClock) correct(state *poolState, wall time.Time, passed time.Duration) (jump time.Duration) {
	// What is new was written since the last look, whatever its writer's clock said.
	var lastLook time.Time
	if !c.wall.IsZero() {
		lastLook = wall.Add(-passed - commitLag)
		if jump = wall.Sub(c.wall) - passed; jump.Abs() < leastJump {
			jump = 0
		}
	}
	shifts := make(map[int64]time.Duration, len(c.shifts))
	shift := func(stored *time.Time, earliest, latest time.Time) {
		if stored == nil || stored.IsZero() {
			return
		}
		by, known := c.shifts[stored.UnixMicro()]
		if known {
			by += jump
		} else if stored.Before(earliest) || stored.After(latest) {
			by = latest.Sub(*stored)
		}
		shifts[stored.UnixMicro()], *stored = by, stored.Add(by)
	}
	for i := range state.live {
		attempt := &state.live[i]
		for _, stored := range []*time.Time{&attempt.CreatedAt, attempt.PlacedAt, attempt.StartedAt, attempt.DecidedAt, attempt.StacksAskedAt} {
			shift(stored, lastLook, wall)
		}
		for _, instance := range attempt.Instances {
			shift(instance.SeenAt, lastLook, wall)
			if instance.Exit != nil {
				shift(&instance.Exit.ReportedAt, lastLook, wall)
			}
			if instance.Activity != nil {
				shift(&instance.Activity.QuietSince, time.Time{}, wall) // it is reported long after it began
			}
		}
	}
	for _, queued := range state.queued {
		shift(queued.NotBefore, time.Time{}, wall.Add(maxBackOff))
	}
	c.wall, c.shifts = wall, shifts
	return jump
}

// look fixes the moment by which a state that was just read is judged.
func (l *poolLoop) look(state *poolState) {
	now := time.Now()
	jump := l.clock.correct(state, now.Round(0).UTC(), now.Sub(l.now))
	l.now = now
	// The server or its database may have stood still since the pass began.
	if jump != 0 || now.Sub(l.lastPass) > l.limits.silence/3 {
		l.upSince = now
	}
	if jump != 0 {
		slog.Warn("the clock has jumped, or the machine has slept; jobs' time limits leave that out", "pool", l.pool.Name, "by", jump.Round(time.Second))
		// These are compared with stored times, and upSince now stands in for them.
		l.awayAt = time.Time{}
		for id := range l.calls.states {
			l.calls.note(id, func(state *callState) { state.busyAt = time.Time{} })
		}
	}
}
