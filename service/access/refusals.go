package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// RefusalsPerHour is how many of one actor's refusals get an entry each. It is
	// far more than a person causes. Beyond it, they are only counted.
	RefusalsPerHour = 500
	// RefusalsKept bounds one actor's refusals on disk, to about 10 MB.
	RefusalsKept = 10_000
	// maxRefusalText keeps a long path from making a large entry, in characters.
	maxRefusalText = 300
	// recordTimeout bounds how long a refusal waits for its entry.
	recordTimeout = 10 * time.Second

	floodAction = "request.flood"
	anonymous   = "(anonymous)"
)

// Refused is where every failed request of the API and the console passes, once
// its transaction has ended. It records a 403, or a 404 that hides something,
// and returns the error with the names of those who can grant a missing right.
func (s *Service) Refused(r *http.Request, caller rbac.Caller, workspace string, err error) error {
	problem, hidden := service.Explain(err), service.IsHidden(err)
	if problem.Status != http.StatusForbidden && !hidden {
		return err
	}
	// Hanging up must not keep a refusal out of the log.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), recordTimeout)
	defer cancel()
	entry := models.AuditEntry{
		Actor: cmp.Or(caller.Username, anonymous), Address: caller.Address,
		Action: "request.forbidden", Target: r.Method + " " + r.URL.Path, Detail: problem.Detail,
	}
	if hidden {
		entry.Action, entry.Detail = "request.hidden", "it exists, and was reported as missing"
	}
	q := s.db.Read(ctx)
	if row, missing := q.WorkspaceNamed(models.Storable(workspace)); missing == nil {
		entry.WorkspaceID, entry.Workspace = &row.ID, row.Name
		if problem.Right != "" {
			// The refusal stands without the names.
			if names, _ := q.ActiveHolders(row.ID, rbac.RoleAdmin, namesInMessage); len(names) > 0 {
				named := *problem
				named.Ask, named.Detail = names, problem.Detail+": ask "+strings.Join(names, " or ")
				err = &named
			}
		}
	}
	if failure := s.db.Write(ctx, func(tx *models.Tx) error { return recordRefusal(tx, entry) }); failure != nil {
		slog.Error("could not record a refusal in the audit log", "actor", entry.Actor, "error", failure)
	}
	return err
}

// recordRefusal keeps its budget in the log itself, so that it holds across replicas and restarts.
func recordRefusal(tx *models.Tx, entry models.AuditEntry) error {
	entry.Refused = true
	entry.Target = models.Storable(fmt.Sprintf("%.*s", maxRefusalText, entry.Target))
	entry.Detail = models.Storable(fmt.Sprintf("%.*s", maxRefusalText, entry.Detail))
	oldest, err := tx.Refusal(entry.Actor, RefusalsPerHour-1)
	if err != nil && !errors.Is(err, models.ErrNotFound) {
		return err
	}
	if err == nil && time.Since(oldest.Time) < time.Hour {
		newest, err := tx.Refusal(entry.Actor, 0)
		if err != nil {
			return err
		}
		if newest.Action == floodAction {
			return tx.RepeatRefusal(newest.ID)
		}
		entry.Action = floodAction
		entry.Detail = fmt.Sprintf("more than %d refusals in an hour; this one and those after it are only counted", RefusalsPerHour)
	}
	if err := tx.Audit(entry); err != nil {
		return err
	}
	return tx.TrimRefusals(entry.Actor, RefusalsKept)
}
