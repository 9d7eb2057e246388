package access

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

// SessionLife outlasts a long training run that a terminal follows. It can be
// long because each request checks that the session still exists.
const SessionLife = 30 * 24 * time.Hour

func wrongCredentials() error {
	return service.Refuse(http.StatusUnauthorized, "wrong_credentials", "the username or password is wrong")
}

func unauthenticated(reason string) error {
	return service.Refuse(http.StatusUnauthorized, "unauthenticated", "%s; sign in again", reason)
}

// Login trades a username and password for a token.
func (s *Service) Login(ctx context.Context, credentials client.Credentials, address string) (client.Session, error) {
	user, err := s.db.Read(ctx).UserNamed(canonicalUsername(credentials.Username))
	if errors.Is(err, models.ErrNotFound) {
		user = &models.User{}
	} else if err != nil {
		return client.Session{}, err
	}
	matches, err := auth.CheckPassword(ctx, user.PasswordHash, credentials.Password)
	if err != nil {
		return client.Session{}, explainBusy(err)
	}
	if !matches {
		return client.Session{}, wrongCredentials()
	}

	expires := models.Now().Add(SessionLife).Truncate(time.Second)
	session := &models.Session{ID: rand.Text(), UserID: user.ID, KeyID: s.keys.ID(), ExpiresAt: expires}
	token, err := s.keys.SignToken(session.ID, expires)
	if err != nil {
		return client.Session{}, err
	}
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		// The password may have changed during the check, and that change must
		// not miss this session.
		current, err := tx.LockUser(user.ID)
		switch {
		case err != nil:
			return err
		case current.PasswordHash != user.PasswordHash:
			return wrongCredentials()
		case current.Disabled:
			return service.Refuse(http.StatusUnauthorized, "disabled", "this user is disabled; an account admin can enable it")
		}
		if err := tx.DeleteExpiredSessionsOf(user.ID); err != nil {
			return err
		}
		if err := tx.CreateSession(session); err != nil {
			return err
		}
		return service.Audit(tx, callerFor(user, address), "session.login", userTarget(user.Username), "")
	})
	if err != nil {
		return client.Session{}, err
	}
	return client.Session{Token: token, ExpiresAt: expires, User: viewUser(user)}, nil
}

// Authenticate returns whom a token signs in. It costs one indexed read, so an
// open stream can repeat it.
func (s *Service) Authenticate(ctx context.Context, token, address string) (rbac.Caller, error) {
	sessionID, err := s.keys.VerifyToken(token)
	if err != nil {
		return rbac.Caller{}, unauthenticated(err.Error())
	}
	user, err := s.db.Read(ctx).SessionUser(sessionID)
	if errors.Is(err, models.ErrNotFound) {
		return rbac.Caller{}, unauthenticated("the session has ended")
	} else if err != nil {
		return rbac.Caller{}, err
	}
	return callerFor(user, address), nil
}

// Logout revokes a token. One that no longer works is no error.
func (s *Service) Logout(ctx context.Context, token, address string) error {
	sessionID, refusal := s.keys.VerifyToken(token)
	if refusal != nil {
		return nil
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		user, err := tx.SessionUser(sessionID)
		if errors.Is(err, models.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if err := tx.DeleteSession(sessionID); err != nil {
			return err
		}
		return service.Audit(tx, callerFor(user, address), "session.logout", userTarget(user.Username), "")
	})
}

// KeyDiffers reports whether the latest sign-in went through a server with
// another secret key, as when replicas were not given the same one.
func (s *Service) KeyDiffers(ctx context.Context) (bool, error) {
	session, err := s.db.Read(ctx).NewestSession()
	if errors.Is(err, models.ErrNotFound) {
		return false, nil
	}
	return err == nil && session.KeyID != s.keys.ID(), err
}

func callerFor(user *models.User, address string) rbac.Caller {
	return rbac.Caller{UserID: user.ID, Username: user.Username, Admin: user.Admin, Address: models.Storable(address)}
}
