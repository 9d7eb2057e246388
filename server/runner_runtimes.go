package server

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service/runtimes"
)

func (a *runnerAPI) sendRuntime(w http.ResponseWriter, r *http.Request, link *scheduler.Link) error {
	var wanted wire.RuntimeRequest
	if err := json.NewDecoder(io.LimitReader(r.Body, maxBodyBytes)).Decode(&wanted); err != nil {
		http.Error(w, "the request for a runtime cannot be read", http.StatusConflict)
		return nil //nolint:nilerr // asking again would not help
	}
	var found wire.Runtime
	version, err := link.Runtime(r.Context(), wanted.Reference)
	if err == nil && version != nil {
		found, err = a.runtimes.ForRunner(r.Context(), version, wanted.Shared)
	}
	if err == nil {
		_ = json.NewEncoder(w).Encode(found) // the runner asks again
	}
	return err
}

func (a *runnerAPI) sendArchive(w http.ResponseWriter, r *http.Request, link *scheduler.Link) error {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // nothing has the id 0
	offset, _ := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
	content, err := a.runtimes.Archive(r.Context(), link.Job, id, offset)
	buffered := bufio.NewReader(content)
	if err == nil {
		// A runner that is cut off asks again from there, and so hears of a lost part.
		_, err = buffered.Peek(1)
	}
	if errors.Is(err, runtimes.ErrLost) {
		http.Error(w, err.Error(), http.StatusGone)
		return nil
	} else if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if _, err := io.Copy(w, buffered); err != nil {
		logRunnerError(r.Context(), "could not send a runtime's archive", err, "job", link.Job.ID)
		_ = http.NewResponseController(w).Flush() // the connection is dropped either way
		panic(http.ErrAbortHandler)
	}
	return nil
}
