package access

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
)

const (
	// DefaultTokenLife is enough for a script that signs in once, and limits
	// the worth of a token that leaks.
	DefaultTokenLife = 2 * time.Hour
	// DefaultSessionLife is how long a session lasts unused: longer than a holiday.
	DefaultSessionLife = 30 * 24 * time.Hour
)

func wrongCredentials() error {
	return service.Refuse(http.StatusUnauthorized, "wrong_credentials", "the username or password is wrong")
}

func disabledUser() error {
	return service.Refuse(http.StatusUnauthorized, "disabled", "this user is disabled; an account admin can enable it")
}

func unauthenticated(reason string) error {
	return service.Refuse(http.StatusUnauthorized, "unauthenticated", "%s; sign in again", reason)
}

// orEnded explains a session's missing row.
func orEnded(err error) error {
	if errors.Is(err, models.ErrNotFound) {
		return unauthenticated("the session has ended")
	}
	return err
}

// Login trades a username and password for a session.
func (s *Service) Login(ctx context.Context, credentials client.Credentials, address string) (client.Session, error) {
	username := canonicalUsername(credentials.Username)
	user, err := s.db.Read(ctx).UserNamed(username)
	if errors.Is(err, models.ErrNotFound) || err == nil && user.WorkspaceID != nil {
		user = &models.User{}
	} else if err != nil {
		return client.Session{}, err
	}
	guess := auth.Guess{Username: username, Address: address}
	if s.keys.KnowsDevice(credentials.DeviceToken, user.PasswordHash) {
		guess.Device = credentials.DeviceToken
	}
	if matches, err := s.tryPassword(ctx, user, guess, credentials.Password); err != nil {
		return client.Session{}, err
	} else if !matches {
		return client.Session{}, wrongCredentials()
	}
	if user.Disabled {
		s.auditFailure(ctx, user.Username, address, "disabled")
		return client.Session{}, disabledUser()
	}

	var session client.Session
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		// The user may have changed during the check, and that change must not
		// miss this session.
		current, err := tx.LockUser(user.ID)
		switch {
		case err != nil:
			return err
		case current.PasswordHash != user.PasswordHash || current.Disabled:
			return wrongCredentials()
		}
		session, err = s.openSession(tx, user, s.settings.SessionLife, address, "")
		return err
	})
	if err != nil {
		return client.Session{}, err
	}
	session.DeviceToken = s.keys.NewDeviceToken(user.PasswordHash)
	return session, nil
}

func (s *Service) openSession(tx *models.Tx, user *models.User, life time.Duration, address, detail string) (client.Session, error) {
	refreshToken, hash := auth.NewOpaqueToken(auth.RefreshTokenPrefix)
	session := &models.Session{ID: rand.Text(), UserID: user.ID, KeyID: s.keys.ID(), RefreshHash: hash, ExpiresAt: fromNow(life)}
	if err := tx.DeleteExpiredSessionsOf(user.ID); err != nil {
		return client.Session{}, err
	}
	if err := tx.CreateSession(session); err != nil {
		return client.Session{}, err
	}
	if err := service.Audit(tx, callerFor(user, address), "session.login", userTarget(user.Username), detail); err != nil {
		return client.Session{}, err
	}
	return s.issue(session, user, refreshToken)
}

// fromNow rounds up to the whole seconds of a JWT.
func fromNow(life time.Duration) time.Time {
	return models.Now().Add(life + time.Second).Truncate(time.Second)
}

// issue signs a token that ends no later than its session.
func (s *Service) issue(session *models.Session, user *models.User, refreshToken string) (client.Session, error) {
	expires := fromNow(s.settings.TokenLife)
	if expires.After(session.ExpiresAt) {
		expires = session.ExpiresAt
	}
	token, err := s.keys.SignToken(session.ID, expires)
	return client.Session{
		Token: token, ExpiresAt: expires, RefreshToken: refreshToken, RefreshExpiresAt: session.ExpiresAt, User: viewUser(user),
	}, err
}

// Refresh returns a new token of a session. The refresh token stays the same,
// so that processes and tabs which share it cannot sign each other out.
func (s *Service) Refresh(ctx context.Context, refreshToken string) (client.Session, error) {
	q := s.db.Read(ctx)
	session, err := q.SessionWithRefreshHash(auth.HashToken(refreshToken))
	if err != nil {
		return client.Session{}, orEnded(err)
	}
	user, err := q.SessionUser(session.ID)
	if err != nil {
		return client.Session{}, orEnded(err)
	}
	// A user of single sign-on must go back to the provider in the end, which
	// may no longer know them.
	if later := fromNow(s.settings.SessionLife); user.Issuer == "" && later.After(session.ExpiresAt) {
		session.ExpiresAt, session.KeyID = later, s.keys.ID()
		if err := s.db.Write(ctx, func(tx *models.Tx) error { return tx.ExtendSession(session) }); err != nil {
			return client.Session{}, err
		}
	}
	return s.issue(session, user, refreshToken)
}

// Authenticate returns whom a session's token or an API token signs in. It
// costs one indexed read, so an open stream can repeat it.
func (s *Service) Authenticate(ctx context.Context, token, address string) (rbac.Caller, error) {
	if strings.HasPrefix(token, auth.APITokenPrefix) {
		return s.authenticateAPIToken(ctx, token, address)
	}
	return s.AuthenticateSession(ctx, token, address)
}

// AuthenticateSession is Authenticate where API tokens are not welcome.
func (s *Service) AuthenticateSession(ctx context.Context, token, address string) (rbac.Caller, error) {
	sessionID, err := s.keys.VerifyToken(token)
	if err != nil {
		return rbac.Caller{}, unauthenticated(err.Error())
	}
	user, err := s.db.Read(ctx).SessionUser(sessionID)
	if err != nil {
		return rbac.Caller{}, orEnded(err)
	}
	caller := callerFor(user, address)
	caller.SessionID = sessionID
	return caller, nil
}

// Logout ends a token's session, or revokes an API token. One that no longer
// works is no error.
func (s *Service) Logout(ctx context.Context, token, address string) error {
	caller, err := s.Authenticate(ctx, token, address)
	switch {
	case client.HasStatus(err, http.StatusUnauthorized):
		return nil
	case err != nil:
		return err
	case caller.TokenID != 0:
		return s.RevokeAPIToken(ctx, caller, caller.TokenID)
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.DeleteSession(caller.SessionID); err != nil {
			return err
		}
		return service.Audit(tx, caller, "session.logout", userTarget(caller.Username), "")
	})
}

// KeyDiffers reports whether the latest sign-in went through a server with a
// secret key that this one lacks, as when replicas were not given the same.
func (s *Service) KeyDiffers(ctx context.Context) (bool, error) {
	session, err := s.db.Read(ctx).NewestSession()
	if errors.Is(err, models.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, known := s.keys.WithID(session.KeyID)
	return !known, nil
}

func callerFor(user *models.User, address string) rbac.Caller {
	return rbac.Caller{UserID: user.ID, Username: user.Username, Admin: user.Admin, Address: models.Storable(address)}
}
