package client

import "time"

// Refresh asks for a new token of a session.
type Refresh struct {
	RefreshToken string `json:"refresh_token" binding:"required"`
}

// TokenScope is how much of its user's rights an API token has.
type TokenScope string

// The scopes.
const (
	ScopeFull TokenScope = "full"
	ScopeRead TokenScope = "read"
)

// APIToken describes a token for programs, without its secret.
type APIToken struct {
	ID    int64      `json:"id"`
	Name  string     `json:"name"`
	Scope TokenScope `json:"scope"`
	// Workspace, unless empty, is the only one that the token reaches.
	Workspace string    `json:"workspace"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	// LastUsedAt may be up to ten minutes behind.
	LastUsedAt *time.Time `json:"last_used_at" extensions:"x-nullable"`
}

// NewAPIToken asks for a token. One that asks with a token gets no more than
// that token has, and what is left out is taken from it.
type NewAPIToken struct {
	Name string `json:"name" binding:"required"`
	// Scope is full by default.
	Scope     TokenScope `json:"scope,omitempty"`
	Workspace string     `json:"workspace,omitempty"`
	// ExpiresAt is in 90 days by default.
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
}

// CreatedAPIToken is the one reply that holds a token's secret.
type CreatedAPIToken struct {
	APIToken
	Token string `json:"token"`
}

// APITokenList is a user's API tokens.
type APITokenList struct {
	Tokens []APIToken `json:"tokens"`
}

// ServiceAccount is a member of one workspace that only programs act as.
type ServiceAccount struct {
	Name string `json:"name"`
	// Username is WORKSPACE:NAME, by which it is a member and owns jobs.
	Username  string     `json:"username"`
	Roles     []string   `json:"roles"`
	Tokens    []APIToken `json:"tokens"`
	CreatedAt time.Time  `json:"created_at"`
}

// NewServiceAccount asks for a service account.
type NewServiceAccount struct {
	Name  string   `json:"name" binding:"required"`
	Roles []string `json:"roles" binding:"required"`
}

// ServiceAccountList is a workspace's service accounts.
type ServiceAccountList struct {
	ServiceAccounts []ServiceAccount `json:"service_accounts"`
}
