package joblogs

import (
	"context"
	"reflect"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// followPoll makes up for a lost notification, and is how long a revoked right may linger.
	followPoll = 2 * time.Second
	// followPause gathers the lines of a chatty job into fewer updates.
	followPause = 50 * time.Millisecond
	// followHeartbeat keeps proxies from closing a quiet feed.
	followHeartbeat = 15 * time.Second
)

// Authenticator checks a request's credentials. A feed calls it again and again.
type Authenticator func(context.Context) (rbac.Caller, error)

// Follow sends a job's lines as they arrive. The first update comes at once,
// and the last when the job is final and its last line is sent.
func (s *Service) Follow(ctx context.Context, authenticate Authenticator, ref service.JobRef, want client.LogFollow, send func(client.LogUpdate) error) error {
	fired, unsubscribe := s.db.Subscribe(models.LogTopic(ref.ID), models.JobTopic(ref.ID))
	defer unsubscribe()
	caller, err := authenticate(ctx)
	if err != nil {
		return err
	}
	sel, err := s.inJob(ctx, caller, ref, want.LogFilter)
	if err != nil {
		return err
	}
	cursor, err := s.followStart(ctx, sel, want)
	if err != nil {
		return err
	}

	var last client.LogUpdate
	var sentAt time.Time
	for {
		update, walked, err := s.nextUpdate(ctx, sel, cursor)
		if err != nil {
			return err
		}
		cursor = walked.End
		if len(update.Lines) > 0 || update.End || update.State != last.State || update.Notice != last.Notice ||
			!reflect.DeepEqual(update.Open, last.Open) || time.Since(sentAt) >= followHeartbeat {
			if err := send(update); err != nil || update.End {
				return err
			}
			last, sentAt = update, time.Now()
			last.Lines = nil
		}
		if err := awaitChange(ctx, fired, walked.More); err != nil {
			return err
		}

		if caller, err = authenticate(ctx); err != nil {
			return err
		}
		q := s.db.Read(ctx)
		job, _, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
		if err != nil {
			return err
		}
		if err := sel.loadJob(q, job); err != nil {
			return err
		}
	}
}

func (s *Service) followStart(ctx context.Context, sel *selection, want client.LogFollow) (logs.Cursor, error) {
	switch {
	case want.Cursor != "":
		cursor, err := parseCursor(want.Cursor)
		return cursor.Toward(false), err
	case want.Tail == nil:
		return logs.Cursor{}, nil
	case *want.Tail < 0:
		return logs.Cursor{}, service.BadRequest("tail must be 0 or more")
	case *want.Tail == 0:
		return logs.End(sel.Sources), nil
	}
	left := *want.Tail
	walked, err := sel.Walk(ctx, logs.End(sel.Sources).Toward(true), left, func(*logs.Hit) bool {
		left--
		return left > 0
	})
	return walked.End.Toward(false), err
}

func (s *Service) nextUpdate(ctx context.Context, sel *selection, from logs.Cursor) (client.LogUpdate, logs.Walked, error) {
	limited, cancel := context.WithTimeout(ctx, s.timeLimit)
	defer cancel()
	lines, walked, err := sel.collect(limited, from, client.MaxLogLines)
	update := client.LogUpdate{
		Lines: lines, Open: []client.LogLine{}, Cursor: walked.End.String(), State: sel.job.State, End: !walked.More && !sel.live(),
	}
	if !walked.More {
		update.Open = sel.openLines(ctx)
	}
	sel.highlight(update.Lines)
	sel.highlight(update.Open)
	// Running out of time loses nothing here: the next update goes on.
	_, update.Notice = sel.explain(logs.Shortfall{Damaged: walked.Damaged})
	return update, walked, err
}

// awaitChange returns when there may be something new to send.
func awaitChange(ctx context.Context, fired <-chan struct{}, behind bool) error {
	if behind {
		return ctx.Err()
	}
	earliest := time.Now().Add(followPause)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(followPoll):
	case <-fired:
		time.Sleep(time.Until(earliest))
	}
	return nil
}
