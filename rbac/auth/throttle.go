package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"sync"
	"time"
)

// Rate allows Burst events at once, and one more after each Every. Its state is
// one time: when the whole burst is available again.
type Rate struct {
	Burst int
	Every time.Duration
}

// Wait returns how long it is until the next event is allowed.
func (r Rate) Wait(full, now time.Time) time.Duration {
	if !full.After(now) {
		return 0
	}
	return max(0, full.Sub(now)-time.Duration(r.Burst-1)*r.Every)
}

// Spend returns the state after one event.
func (r Rate) Spend(full, now time.Time) time.Time {
	if full.Before(now) {
		full = now
	}
	return full.Add(r.Every)
}

// How many wrong passwords are allowed.
var (
	// sourceRate is for one user from one address or known device, and forgives a run of typing errors.
	sourceRate = Rate{10, time.Minute}
	// addressRate slows one address that tries many users. A whole office may share it.
	addressRate = Rate{100, 5 * time.Second}
	// userRate slows many addresses that try one user.
	userRate = Rate{50, time.Minute}
)

// generationSize bounds the throttle's memory, to some 10 MB in two generations.
const generationSize = 50_000

// Guess is one try of a password.
type Guess struct {
	Username, Address string
	// Device is a device token or session that has been verified for this user, or empty.
	Device string
}

// ThrottledError refuses a guess without looking at it.
type ThrottledError struct{ Wait time.Duration }

func (e *ThrottledError) Error() string {
	return fmt.Sprintf("too many wrong passwords; try again in %s", e.Wait)
}

type counterKey [16]byte

type counter struct {
	full time.Time
	// proven marks a source from which the right password has come.
	proven bool
}

// Throttle slows the guessing of passwords. Others' failures never count
// against a source that has signed in before, and other addresses' failures
// never against a source's first try.
type Throttle struct {
	// checking holds the guesses in progress, which are all that can overshoot a limit.
	checking chan struct{}
	now      func() time.Time

	mu            sync.Mutex
	recent, older map[counterKey]counter
}

// NewThrottle returns a throttle that has seen no guess.
func NewThrottle() *Throttle {
	return &Throttle{checking: make(chan struct{}, parallelHashes), now: time.Now, recent: map[counterKey]counter{}}
}

// Try runs check, which says whether the guess is right, or returns a
// *ThrottledError or ErrBusy.
func (t *Throttle) Try(ctx context.Context, guess Guess, check func() (bool, error)) (bool, error) {
	if err := t.admit(guess); err != nil {
		return false, err
	}
	if err := takeSlot(ctx, t.checking); err != nil {
		return false, err
	}
	defer func() { <-t.checking }()
	// Those that were ahead in the queue may have used up the limit.
	if err := t.admit(guess); err != nil {
		return false, err
	}
	right, err := check()
	if err == nil {
		t.record(guess, right)
	}
	return right, err
}

func (t *Throttle) admit(guess Guess) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	sourceKey, addressKey, userKey := guess.keys()
	now, source := t.now(), t.get(sourceKey)
	wait := sourceRate.Wait(source.full, now)
	if guess.Device == "" && !source.proven {
		wait = max(wait, addressRate.Wait(t.get(addressKey).full, now))
		if !source.full.IsZero() {
			wait = max(wait, userRate.Wait(t.get(userKey).full, now))
		}
	}
	if wait > 0 {
		return &ThrottledError{Wait: (wait + time.Second - 1).Truncate(time.Second)}
	}
	return nil
}

func (t *Throttle) record(guess Guess, right bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sourceKey, addressKey, userKey := guess.keys()
	now := t.now()
	if right {
		// The failures stay: they may be a guesser's, at the same address.
		t.put(sourceKey, counter{full: t.get(sourceKey).full, proven: true})
		return
	}
	for key, rate := range map[counterKey]Rate{sourceKey: sourceRate, addressKey: addressRate, userKey: userRate} {
		// No debt beyond the burst, so that a limit lifts soon after an attack.
		if count := t.get(key); rate.Wait(count.full, now) == 0 {
			t.put(key, counter{rate.Spend(count.full, now), count.proven})
		}
	}
}

func (t *Throttle) get(key counterKey) counter {
	if count, ok := t.recent[key]; ok {
		return count
	}
	return t.older[key]
}

func (t *Throttle) put(key counterKey, count counter) {
	if len(t.recent) >= generationSize {
		t.recent, t.older = map[counterKey]counter{}, t.recent
	}
	t.recent[key] = count
}

func (g Guess) keys() (source, address, user counterKey) {
	key := func(parts ...string) counterKey {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
		return counterKey(sum[:len(counterKey{})])
	}
	network := networkOf(g.Address)
	if source = key("pair", g.Username, network); g.Device != "" {
		source = key("device", g.Device)
	}
	return source, key("address", network), key("user", g.Username)
}

// networkOf counts an IPv6 /64 as one address, since one machine may have all of it.
func networkOf(address string) string {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return address
	}
	if ip = ip.Unmap(); ip.Is4() {
		return ip.String()
	}
	return netip.PrefixFrom(ip, 64).Masked().String()
}
