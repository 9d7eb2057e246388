package client

import "time"

// Credentials are a user's name and password.
type Credentials struct {
	Username string `json:"username" binding:"required"`
	Password string `json:"password" binding:"required"`
	// DeviceToken, from an earlier sign-in, keeps others' wrong guesses from delaying this one.
	DeviceToken string `json:"device_token,omitempty"`
}

// Session is the result of signing in.
type Session struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	// RefreshToken gets new tokens until RefreshExpiresAt, which each use of a password's session moves on.
	RefreshToken     string    `json:"refresh_token"`
	RefreshExpiresAt time.Time `json:"refresh_expires_at"`
	// DeviceToken is for the next sign-in from this device. It is no proof of identity.
	DeviceToken string `json:"device_token,omitempty"`
	User        User   `json:"user"`
}

// User is someone who can sign in.
type User struct {
	Username string `json:"username"`
	// Admin marks an account admin, who may do everything, everywhere.
	Admin    bool `json:"admin"`
	Disabled bool `json:"disabled"`
	// SSO marks a user of single sign-on, who has no password.
	SSO       bool      `json:"sso"`
	CreatedAt time.Time `json:"created_at"`
}

// NewUser asks for a user to be created.
type NewUser struct {
	Username string `json:"username" binding:"required"`
	Password string `json:"password" binding:"required"`
	Admin    bool   `json:"admin,omitempty"`
}

// UserChange changes the fields that are set.
type UserChange struct {
	// Password is the new password. Setting it signs the user out everywhere.
	Password *string `json:"password,omitempty"`
	// CurrentPassword must come with Password, unless the caller is an account admin.
	CurrentPassword string `json:"current_password,omitempty"`
	Admin           *bool  `json:"admin,omitempty"`
	Disabled        *bool  `json:"disabled,omitempty"`
}

// UserList is every user of the account.
type UserList struct {
	Users []User `json:"users"`
}

// Workspace is where a team keeps its jobs.
type Workspace struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Owner       string `json:"owner"`
	// Roles are the caller's roles here. An account admin needs none.
	Roles []string `json:"roles"`
	// Rights are what the caller may do here, to their own things at least.
	Rights []string `json:"rights"`
	// MaxPriority is the highest priority that the caller may ask for here.
	MaxPriority int       `json:"max_priority"`
	CreatedAt   time.Time `json:"created_at"`
}

// NewWorkspace asks for a workspace to be created.
type NewWorkspace struct {
	Name        string `json:"name" binding:"required"`
	Description string `json:"description,omitempty"`
}

// WorkspaceList is the workspaces that the caller may see.
type WorkspaceList struct {
	Workspaces []Workspace `json:"workspaces"`
}

// Member is a user with roles in a workspace.
type Member struct {
	Username string   `json:"username"`
	Roles    []string `json:"roles"`
	Owner    bool     `json:"owner"`
	Disabled bool     `json:"disabled"`
	// ServiceAccount marks a member that is a program, and cannot own the workspace.
	ServiceAccount bool `json:"service_account"`
}

// MemberRoles replaces a member's roles.
type MemberRoles struct {
	Roles []string `json:"roles" binding:"required"`
}

// MemberList is every member of a workspace.
type MemberList struct {
	Members []Member `json:"members"`
}

// ServerInfo describes the server that answered.
type ServerInfo struct {
	Version string `json:"version"`
	// Machine is an opaque mark of the server's machine, by which a client can
	// tell that it runs on the same one.
	Machine string `json:"machine"`
	// SSO says that users can sign in through an identity provider.
	SSO bool `json:"sso"`
}
