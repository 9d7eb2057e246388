package auth

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestThrottle(t *testing.T) {
	throttle, now := NewThrottle(), time.Now()
	throttle.now = func() time.Time { return now }
	try := func(guess Guess, right bool) time.Duration {
		_, err := throttle.Try(t.Context(), guess, func() (bool, error) { return right, nil })
		if throttled, ok := errors.AsType[*ThrottledError](err); ok {
			return throttled.Wait
		}
		return 0
	}
	expect := func(who string, guess Guess, want time.Duration) {
		t.Helper()
		if got := try(guess, true); got != want {
			t.Errorf("%s waits %v, want %v", who, got, want)
		}
	}
	try(Guess{"bob", "office", ""}, true)
	for i := range sourceRate.Burst {
		try(Guess{"ann", fmt.Sprint("2001:db8::", i), ""}, false)
	}
	expect("the guesser's network", Guess{"ann", "2001:db8::ff", ""}, time.Minute)
	expect("a known device there", Guess{"ann", "2001:db8::ff", "laptop"}, 0)
	expect("another user there", Guess{"bob", "2001:db8::ff", ""}, 0)

	for i := range userRate.Burst {
		try(Guess{"ann", fmt.Sprint("192.0.2.", i), ""}, false)
	}
	expect("one of many guessers", Guess{"ann", "192.0.2.1", ""}, time.Minute)
	expect("the user at home", Guess{"ann", "home", ""}, 0)

	for i := range addressRate.Burst {
		try(Guess{fmt.Sprint("user", i), "office", ""}, false)
	}
	expect("one who tries every name", Guess{"cy", "office", ""}, addressRate.Every)
	expect("one who has signed in from there", Guess{"bob", "office", ""}, 0)

	now = now.Add(time.Minute)
	expect("the guesser, later", Guess{"ann", "2001:db8::ff", ""}, 0)

	for i := range generationSize {
		throttle.record(Guess{fmt.Sprint(i), fmt.Sprint(i), ""}, false)
	}
	if held := len(throttle.recent) + len(throttle.older); held > 2*generationSize {
		t.Errorf("the throttle holds %d counters", held)
	}
}

func TestGuessesAtOnceAreThrottledToo(t *testing.T) {
	for right, most := range map[bool]int{false: sourceRate.Burst + parallelHashes, true: 100} {
		throttle := NewThrottle()
		var checked atomic.Int64
		var guessing sync.WaitGroup
		for range 100 {
			guessing.Go(func() {
				_, _ = throttle.Try(t.Context(), Guess{Username: "ann"}, func() (bool, error) { checked.Add(1); return right, nil })
			})
		}
		guessing.Wait()
		if got := int(checked.Load()); got > most || got < most-parallelHashes {
			t.Errorf("right=%t: %d were checked, want about %d", right, got, most)
		}
	}
}
