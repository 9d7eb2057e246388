package joblogs

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// follower is the Go client, following through a server on loopback.
type follower struct {
	server  *httptest.Server
	updates chan client.LogUpdate
	ended   chan error
}

func (w *world) follow(t *testing.T, ref service.JobRef, want client.LogFollow, authenticate Authenticator) *follower {
	f := &follower{updates: make(chan client.LogUpdate), ended: make(chan error, 1)}
	f.server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		stream := Stream{Authenticate: authenticate, Job: ref, Follow: want}
		stream.Follow.Cursor = r.FormValue("cursor")
		if err := w.ServeStream(rw, r, stream); err != nil {
			http.Error(rw, err.Error(), service.Explain(err).Status)
		}
	}))
	t.Cleanup(f.server.Close)
	go func() {
		defer close(f.updates)
		f.ended <- must(client.New(f.server.URL, "")).FollowLogs(t.Context(), ref.Workspace, ref.ID, want, func(update client.LogUpdate) error {
			f.updates <- update
			return nil
		})
	}()
	return f
}

func as(caller rbac.Caller) Authenticator {
	return func(context.Context) (rbac.Caller, error) { return caller, nil }
}

// until returns the lines up to the update that satisfies done, or up to the feed's end.
func (f *follower) until(done func(client.LogUpdate) bool) (lines []client.LogLine) {
	for update := range f.updates {
		if lines = append(lines, update.Lines...); done(update) {
			break
		}
	}
	return lines
}

func hasLines(update client.LogUpdate) bool { return len(update.Lines) > 0 }
func nothing(client.LogUpdate) bool         { return false }

func TestAFeedResumesAndEndsAfterTheLastLine(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		intake := w.open("worker-0")
		w.print(intake, "old", "a", "b")
		f := w.follow(t, w.job, client.LogFollow{Tail: new(2)}, as(w.owner))
		wantTexts(t, f.until(hasLines), "a", "b")

		w.send(intake, logs.Batch{First: intake.Next(), Open: []logs.Line{{Text: []byte("50%")}}})
		wantTexts(t, f.until(func(u client.LogUpdate) bool { return len(u.Open) == 1 && u.Open[0].Text == "50%" }))

		f.server.CloseClientConnections()
		w.print(w.open("worker-1"), "late, and older than the rest")
		wantTexts(t, f.until(hasLines), "late, and older than the rest")

		var rest []string
		for n := range 2*client.MaxLogLines + 1 {
			rest = append(rest, fmt.Sprint(n))
		}
		w.print(intake, rest...)
		w.finish(w.job, 0)
		wantTexts(t, f.until(nothing), rest...)
		if err := <-f.ended; err != nil {
			t.Fatal(err)
		}
	})
}

func TestAFeedEndsWithTheCallersRights(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		member := w.newUser("member", "developer")
		ref := w.newJob(member)
		intake := must(w.Open(w.ctx, ref.ID, 1, "worker-0"))
		w.print(intake, "allowed")

		var signedOut atomic.Bool
		byRight := w.follow(t, ref, client.LogFollow{}, as(member))
		byToken := w.follow(t, ref, client.LogFollow{}, func(context.Context) (rbac.Caller, error) {
			if signedOut.Load() {
				return rbac.Caller{}, service.Refuse(http.StatusUnauthorized, "unauthenticated", "signed out")
			}
			return w.owner, nil
		})
		wantTexts(t, byRight.until(hasLines), "allowed")
		wantTexts(t, byToken.until(hasLines), "allowed")

		signedOut.Store(true)
		w.write(func(tx *models.Tx) error { return tx.SetRoles(w.workspace.ID, member.UserID, nil) })
		w.print(intake, "too late")
		for status, f := range map[int]*follower{http.StatusNotFound: byRight, http.StatusUnauthorized: byToken} {
			wantTexts(t, f.until(nothing))
			if err := <-f.ended; !client.HasStatus(err, status) {
				t.Errorf("got %v, want status %d", err, status)
			}
		}
	})
}
