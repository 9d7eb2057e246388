package server

import (
	"errors"
	"io"
	"net/http"

	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler"
)

func (a *runnerAPI) agreeOnCommit(w http.ResponseWriter, r *http.Request, link *scheduler.Link) error {
	proposed, err := io.ReadAll(io.LimitReader(r.Body, wire.MaxCommitBytes+1))
	if err != nil {
		return err
	}
	agreed, err := link.AgreeOnCommit(r.Context(), string(proposed))
	if errors.Is(err, scheduler.ErrNoCommit) {
		http.Error(w, err.Error(), http.StatusConflict)
		return nil
	}
	if err == nil {
		_, _ = io.WriteString(w, agreed) // the runner asks again
	}
	return err
}
