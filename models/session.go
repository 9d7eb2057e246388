package models

import "time"

// Session is one sign-in. A token holds only while its session's row exists.
type Session struct {
	ID     string
	UserID int64
	// KeyID names the secret key that signed the token.
	KeyID       string
	RefreshHash string
	CreatedAt   time.Time
	ExpiresAt   time.Time
}

// SessionUser returns the user whom a session signs in, unless they are disabled.
func (q Queries) SessionUser(sessionID string) (*User, error) {
	return one[User](q.orm.Where("id = (SELECT user_id FROM sessions WHERE id = ?) AND NOT disabled", sessionID))
}

// SessionWithRefreshHash returns the session that a refresh token belongs to, unless it has run out.
func (q Queries) SessionWithRefreshHash(hash string) (*Session, error) {
	return one[Session](q.orm.Where("refresh_hash = ? AND expires_at > ?", hash, Now()))
}

// ExtendSession stores a session's new end and key. One that has been deleted stays so.
func (tx *Tx) ExtendSession(session *Session) error {
	return tx.orm.Model(session).Select("expires_at", "key_id").Updates(session).Error
}

// NewestSession returns the latest sign-in that has not ended.
func (q Queries) NewestSession() (*Session, error) {
	return one[Session](q.orm.Order("expires_at DESC"))
}

// CreateSession stores a new session.
func (tx *Tx) CreateSession(session *Session) error { return tx.orm.Create(session).Error }

// DeleteSession ends one session.
func (tx *Tx) DeleteSession(id string) error {
	return tx.orm.Where("id = ?", id).Delete(&Session{}).Error
}

// DeleteSessionsOf ends all of a user's sessions.
func (tx *Tx) DeleteSessionsOf(userID int64) error {
	return tx.orm.Where("user_id = ?", userID).Delete(&Session{}).Error
}

// DeleteExpiredSessionsOf clears away a user's sessions that have run out.
func (tx *Tx) DeleteExpiredSessionsOf(userID int64) error {
	return tx.orm.Where("user_id = ? AND expires_at < ?", userID, Now()).Delete(&Session{}).Error
}
