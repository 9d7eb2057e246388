package joblogs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

// Stream is a request to follow a job as server-sent events.
type Stream struct {
	Authenticate Authenticator
	Job          service.JobRef
	Follow       client.LogFollow
	// Render, if set, turns each update into what is sent as JSON.
	Render func(client.LogUpdate) (any, error)
}

// ServeStream sends each update as a message whose id is its cursor, and
// honours Last-Event-ID. A refusal on the way is sent as an event named
// problem. It returns an error only if it has written nothing.
func (s *Service) ServeStream(w http.ResponseWriter, r *http.Request, stream Stream) error {
	stream.Follow.Cursor = cmp.Or(r.Header.Get("Last-Event-ID"), stream.Follow.Cursor)
	control := http.NewResponseController(w)
	var started, broken bool
	send := func(head string, value any) error {
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if !started {
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
			head, started = "retry: 1000\n"+head, true
		}
		if _, err = fmt.Fprintf(w, "%s\ndata: %s\n\n", head, data); err == nil {
			err = control.Flush()
		}
		broken = err != nil
		return err
	}

	err := s.Follow(r.Context(), stream.Authenticate, stream.Job, stream.Follow, func(update client.LogUpdate) (err error) {
		var value any = update
		if stream.Render != nil {
			if value, err = stream.Render(update); err != nil {
				return err
			}
		}
		return send("id: "+update.Cursor, value)
	})
	if err == nil || !started {
		return err
	}
	if broken || r.Context().Err() != nil {
		return nil
	}
	// After the server's own fault the stream just ends, and the follower resumes.
	if problem := service.Explain(err); problem.Status < http.StatusInternalServerError {
		_ = send("event: problem", problem) // there is no one else to tell
	} else {
		slog.Error("a feed of log lines failed", "job", stream.Job.ID, "error", err)
	}
	return nil
}
