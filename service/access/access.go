// Package access holds the use cases for signing in, users, workspaces and members.
package access

import (
	"errors"
	"net/http"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// Service offers the use cases.
type Service struct {
	db       *models.DB
	keys     *auth.Keyring
	settings Settings
	throttle *auth.Throttle
	failures failureBudget
}

// Settings say how users sign in.
type Settings struct {
	TokenLife, SessionLife time.Duration
	// SSO is nil without single sign-on.
	SSO *SSO
}

// New returns the service, with the default settings.
func New(db *models.DB, keys *auth.Keyring) *Service {
	return NewWith(db, keys, Settings{TokenLife: DefaultTokenLife, SessionLife: DefaultSessionLife})
}

// NewWith returns the service.
func NewWith(db *models.DB, keys *auth.Keyring, settings Settings) *Service {
	return &Service{db: db, keys: keys, settings: settings, throttle: auth.NewThrottle()}
}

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
