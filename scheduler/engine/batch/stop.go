package batch

import (
	"context"
	"fmt"
	"time"

	"github.com/trainyard/trainyard/runner/keeper"
)

const (
	// ownEndTime is how long keepers get to end a running allocation themselves.
	// Cancelling each one would make the site's accounts show no job as completed.
	ownEndTime = 2 * keeper.LeaseInterval
	// cancelInterval paces the cancels of a job that stays.
	cancelInterval = 15 * time.Second
)

// Stop takes the lease away, waits until the cluster has ended the allocation, and clears it away.
func (e *Engine) Stop(ctx context.Context, attemptID int64) error {
	attempts, _ := e.current() // whatever the last call did, a record is what it was
	if attempts[attemptID] == nil {
		polled, err := e.views.since(ctx, time.Now())
		if attempts = polled.value; err != nil {
			return err
		}
	}
	known := attempts[attemptID]
	if known == nil {
		e.note(attemptID, nil)
		return nil
	}
	a, err := e.shell.account(ctx, known.User)
	if err != nil {
		return err
	}
	dir := a.attemptDir(attemptID)
	if _, err := a.must(ctx, fmt.Sprintf("rm -rf %[1]s/%s %[1]s/%[3]s", dir, keeper.LeaseFile, keeper.BootDir)); err != nil {
		return err
	}
	began := time.Now()
	var cancelled time.Time
	err = e.await(ctx, attemptID, func(s *seen) (bool, error) {
		if s.phase() == Over {
			if s != nil && !s.read {
				return false, fmt.Errorf("the jobs of the Unix user %s cannot be looked at; the server's log says why", s.User)
			}
			return true, nil
		}
		var ids []string
		for _, job := range s.jobs {
			if job.Phase == Waiting || job.Phase == Running && time.Since(began) > ownEndTime {
				ids = append(ids, job.ID)
			}
		}
		if len(ids) == 0 || time.Since(cancelled) < cancelInterval {
			return false, nil
		}
		// It fails for a job that has just ended, so only the next look tells.
		cancelled = time.Now()
		_, err := a.run(ctx, e.manager.Cancel(ids)...)
		return false, err
	})
	if err != nil {
		return err
	}
	return e.forget(ctx, a, attemptID)
}

func (e *Engine) forget(ctx context.Context, a *unixAccount, id int64) error {
	login, err := e.shell.account(ctx, "")
	if err != nil {
		return err
	}
	// Files that the storage still holds open must not hold the attempt's quota too.
	if _, err := a.execute(ctx, false, removal(a.attemptDir(id))); err != nil {
		return err
	}
	if _, err := login.must(ctx, "rm -f "+login.recordFile(id)); err != nil {
		return err
	}
	e.note(id, nil)
	return nil
}

func (a *unixAccount) attemptDir(id int64) string { return fmt.Sprintf("%s/attempts/%d", a.root, id) }

func (a *unixAccount) recordFile(id int64) string { return fmt.Sprintf("%s/records/%d", a.root, id) }
