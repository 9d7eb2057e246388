package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// failureRate keeps strangers from filling the audit log: under 3,000 rows a day.
var failureRate = auth.Rate{Burst: 100, Every: 30 * time.Second}

// tryPassword checks a password under the throttle. The user is the zero value
// if there is none of that name, and is then treated alike.
func (s *Service) tryPassword(ctx context.Context, user *models.User, guess auth.Guess, password string) (bool, error) {
	matches, err := s.throttle.Try(ctx, guess, func() (bool, error) { return auth.CheckPassword(ctx, user.PasswordHash, password) })
	if throttled, ok := errors.AsType[*auth.ThrottledError](err); ok {
		s.failures.skip()
		problem := service.Refuse(http.StatusTooManyRequests, "throttled", "%v", throttled)
		problem.RetryAfter = int(throttled.Wait.Seconds())
		return false, problem
	}
	if err == nil && !matches {
		s.auditFailure(ctx, user.Username, guess.Address, "wrong password")
	}
	return matches, explainBusy(err)
}

// failureBudget decides which failed sign-ins get a row, and counts the rest.
type failureBudget struct {
	mu      sync.Mutex
	full    time.Time
	skipped int
}

func (b *failureBudget) skip() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.skipped++
}

func (b *failureBudget) take() (skipped int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if failureRate.Wait(b.full, now) > 0 {
		b.skipped++
		return 0, false
	}
	skipped, b.skipped, b.full = b.skipped, 0, failureRate.Spend(b.full, now)
	return skipped, true
}

// auditFailure takes the name only of a user who exists: another may be a
// password that was typed in the wrong box.
func (s *Service) auditFailure(ctx context.Context, username, address, reason string) {
	skipped, ok := s.failures.take()
	if !ok {
		return
	}
	if skipped > 0 {
		reason += fmt.Sprintf("; %d earlier tries have no row", skipped)
	}
	caller := rbac.Caller{Username: cmp.Or(username, "(unknown)"), Address: models.Storable(address)}
	// Hanging up must not keep a guess off the record.
	err := s.db.Write(context.WithoutCancel(ctx), func(tx *models.Tx) error {
		return tx.Audit(models.AuditEntry{
			Actor: caller.Username, Address: caller.Address, Action: "session.login_failed", Target: userTarget(caller.Username), Detail: reason, Refused: true,
		})
	})
	if err != nil {
		slog.ErrorContext(ctx, "could not audit a failed sign-in", "error", err)
	}
}
