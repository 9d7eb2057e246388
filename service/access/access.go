// Package access holds the use cases for signing in, users, workspaces and members.
package access

import (
	"errors"
	"net/http"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// Service offers the use cases.
type Service struct {
	db   *models.DB
	keys *auth.Keyring
}

// New returns the service.
func New(db *models.DB, keys *auth.Keyring) *Service { return &Service{db: db, keys: keys} }

func findUser(q models.Queries, username string) (*models.User, error) {
	user, err := q.UserNamed(canonicalUsername(username))
	if errors.Is(err, models.ErrNotFound) {
		return nil, service.NotFound("user")
	}
	return user, err
}

// explainBusy turns a full queue of password hashes into advice.
func explainBusy(err error) error {
	if errors.Is(err, auth.ErrBusy) {
		return service.Refuse(http.StatusTooManyRequests, "busy", "%v; try again in a moment", err)
	}
	return err
}
