package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/trainyard/trainyard/runner/wire"
)

// steadyAttempts remembers which attempts just run on, so that a thousand heartbeats cost one read.
type steadyAttempts struct {
	mutex  sync.Mutex
	readAt time.Time
	// stacksRounds is by attempt.
	stacksRounds map[int64]int
}

// Heartbeat is Orders for when no notification has come. If one was lost, its news may wait for the next heartbeat.
func (l *Link) Heartbeat(ctx context.Context, hasGang bool) (wire.Order, error) {
	if hasGang && l.Job.Inputs.Inspection == nil {
		if round, steady, err := l.scheduler.steadyRound(ctx, l.id.attempt); steady || err != nil {
			return wire.Order{StacksRound: round}, err
		}
	}
	return l.Orders(ctx, hasGang)
}

func (s *Scheduler) steadyRound(ctx context.Context, attemptID int64) (round int, steady bool, err error) {
	if !s.steady.mutex.TryLock() {
		return 0, false, nil // a read that has stalled must not hold up other runners' orders
	}
	defer s.steady.mutex.Unlock()
	if time.Since(s.steady.readAt) >= s.limits.poll {
		rounds, err := s.DB.Read(ctx).SteadyAttempts()
		if err != nil {
			return 0, false, err
		}
		s.steady.stacksRounds, s.steady.readAt = rounds, time.Now()
	}
	round, steady = s.steady.stacksRounds[attemptID]
	return round, steady, nil
}
