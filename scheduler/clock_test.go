package scheduler

import (
	"errors"
	"testing"
	"time"

	"github.com/trainyard/trainyard/models"
)

// stateAt returns a state whose times were all stored at one moment, and those times.
func stateAt(stored time.Time) (*poolState, []*time.Time) {
	instance := models.Instance{SeenAt: new(stored), Exit: &models.Exit{ReportedAt: stored}, Activity: &models.Activity{QuietSince: stored}}
	state := &poolState{queued: []models.QueuedJob{{NotBefore: new(stored)}}, live: []models.Attempt{{
		CreatedAt: stored, PlacedAt: new(stored), StartedAt: new(stored), DecidedAt: new(stored), StacksAskedAt: new(stored),
		Instances: []models.Instance{instance},
	}}}
	a := &state.live[0]
	return state, []*time.Time{
		&a.CreatedAt, a.PlacedAt, a.StartedAt, a.DecidedAt, a.StacksAskedAt,
		instance.SeenAt, &instance.Exit.ReportedAt, &instance.Activity.QuietSince, state.queued[0].NotBefore,
	}
}

func TestStoredTimesAgeByTheTimeThatPasses(t *testing.T) {
	var clock steadyClock
	stored := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	wall, age := stored.Add(time.Hour), time.Hour
	for _, jump := range []time.Duration{0, 0, 3 * time.Hour, 0, -9 * time.Hour, 0, 6 * time.Hour} {
		wall, age = wall.Add(time.Second+jump), age+time.Second
		state, times := stateAt(stored)
		if noticed := clock.correct(state, wall, time.Second); noticed != jump {
			t.Errorf("a jump of %s was taken for %s", jump, noticed)
		}
		for i, corrected := range times {
			if wall.Sub(*corrected) != age {
				t.Errorf("after a jump of %s, time %d is %s old, want %s", jump, i, wall.Sub(*corrected), age)
			}
		}
	}
}

func TestAHeartbeatIsFreshWhateverItsReplicasClockSays(t *testing.T) {
	for _, off := range []time.Duration{-3 * time.Hour, 3 * time.Hour} {
		var clock steadyClock
		wall := models.Now()
		clock.correct(&poolState{}, wall, 0)
		for age := time.Duration(0); age < 3*time.Minute; age += time.Minute {
			state := &poolState{live: []models.Attempt{{Instances: []models.Instance{{SeenAt: new(wall.Add(off))}}}}}
			clock.correct(state, wall.Add(time.Minute+age), time.Minute)
			if got := wall.Add(time.Minute + age).Sub(*state.live[0].Instances[0].SeenAt); got != age {
				t.Errorf("from a clock that is off by %s, a heartbeat is %s old, want %s", off, got, age)
			}
		}
	}
}

func TestADeadReplicasLeaseDoesNotLastLongerWhenTheClockIsSetBack(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		dead := newPoolLoop(r.Scheduler, r.pool, r.engine)
		r.must(dead.lead(t.Context()))
		r.write(func(tx *models.Tx) error { return tx.HoldLease(dead.lease, 3*time.Hour) })
		other := r.Config
		other.Replica = "two"
		r.must(newPoolLoop(New(other), r.pool, r.engine).lead(t.Context()))
		if err := dead.write(t.Context(), func(*models.Tx) error { return nil }); !errors.Is(err, models.ErrLeaseHeld) {
			t.Fatalf("the old holder got %v", err)
		}
	})
}
