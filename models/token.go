package models

import "time"

// APIToken lets a program act as a user or a service account.
type APIToken struct {
	ID     int64
	UserID int64
	// ParentID is the token that made this one, and whose end is this one's too.
	ParentID    *int64
	Name        string
	Hash        string
	ReadOnly    bool
	WorkspaceID *int64
	CreatedAt   time.Time
	ExpiresAt   time.Time
	LastUsedAt  *time.Time
}

// TableName overrides GORM's guess.
func (APIToken) TableName() string { return "api_tokens" }

// APIToken returns a token by id.
func (q Queries) APIToken(id int64) (*APIToken, error) {
	return one[APIToken](q.orm.Where("id = ?", id))
}

// Bearer is what a request must know about an API token and its user.
type Bearer struct {
	TokenID, UserID int64
	Username        string
	Admin, Disabled bool
	ReadOnly        bool
	WorkspaceID     *int64
	ExpiresAt       time.Time
	LastUsedAt      *time.Time
}

// BearerOf returns the token with a hash, in one read.
func (q Queries) BearerOf(hash string) (*Bearer, error) {
	return one[Bearer](q.orm.Raw(`SELECT t.id AS token_id, user_id, username, admin, disabled, read_only, workspace_id, expires_at, last_used_at
		FROM api_tokens t JOIN users ON users.id = user_id WHERE hash = ?`, hash))
}

// APITokensOf returns a user's tokens, oldest first.
func (q Queries) APITokensOf(userID int64) ([]APIToken, error) {
	return all[APIToken](q.orm.Where("user_id = ?", userID).Order("id"))
}

// CreateAPIToken stores a new token.
func (tx *Tx) CreateAPIToken(token *APIToken) error { return tx.orm.Create(token).Error }

// MarkAPITokenUsed records a use.
func (tx *Tx) MarkAPITokenUsed(id int64) error {
	return tx.orm.Model(&APIToken{ID: id}).Update("last_used_at", Now()).Error
}

// DeleteAPIToken revokes a token, and those that it made.
func (tx *Tx) DeleteAPIToken(id int64) error { return tx.orm.Delete(&APIToken{ID: id}).Error }

// DeleteAPITokensOf revokes all of a user's tokens.
func (tx *Tx) DeleteAPITokensOf(userID int64) error {
	return tx.orm.Where("user_id = ?", userID).Delete(&APIToken{}).Error
}

// ServiceAccounts returns a workspace's service accounts, by name.
func (q Queries) ServiceAccounts(workspaceID int64) ([]User, error) {
	return all[User](q.orm.Where("home_workspace_id = ? AND NOT disabled", workspaceID).Order("username"))
}

// RetireUser disables a user under another name. The row stays for its jobs.
func (tx *Tx) RetireUser(id int64, username string) error {
	return tx.orm.Model(&User{ID: id}).Updates(map[string]any{"username": username, "disabled": true}).Error
}
