package client

import "time"

// Role is a named set of rights in a workspace.
type Role struct {
	Name string `json:"name"`
	// Title is a built-in role's name in Alibaba PAI.
	Title       string `json:"title"`
	Description string `json:"description"`
	BuiltIn     bool   `json:"built_in"`
	// Levels has a custom role's level for each module.
	Levels map[string]string `json:"levels,omitempty"`
	// Rights has, for each right that the role holds, whose things it covers: own, shared or all.
	Rights map[string][]string `json:"rights"`
	// MaxPriority is the highest priority that the role may ask for.
	MaxPriority int `json:"max_priority"`
	// Members counts those who hold the role.
	Members int `json:"members"`
	// Grantable says that the caller may give, take and change the role.
	Grantable bool `json:"grantable"`
} // @name WorkspaceRole

// RoleList is every role of a workspace, the built-in ones first.
type RoleList struct {
	Roles []Role `json:"roles"`
}

// NewRole asks for a custom role to be created.
type NewRole struct {
	Name        string `json:"name" binding:"required"`
	Description string `json:"description,omitempty"`
	// Levels gives each of jobs, datasets, images, code, secrets and members one of
	// none (the default), read, own and full.
	Levels map[string]string `json:"levels,omitempty"`
	// MaxPriority defaults to a developer's if the role creates jobs, and else to 0.
	MaxPriority *int `json:"max_priority,omitempty"`
}

// RoleChange changes the fields, and the modules' levels, that are set. A
// built-in role takes only MaxPriority.
type RoleChange struct {
	Description *string           `json:"description,omitempty"`
	Levels      map[string]string `json:"levels,omitempty"`
	MaxPriority *int              `json:"max_priority,omitempty"`
}

// NewOwner names the member who takes a workspace over.
type NewOwner struct {
	Username string `json:"username" binding:"required"`
}

// MemberRights is what a user may do in a workspace, and through which role.
type MemberRights struct {
	Username string   `json:"username"`
	Roles    []string `json:"roles"`
	// Disabled users can use none of their rights.
	Disabled bool `json:"disabled"`
	// Rights has an entry for every right, held or not.
	Rights      []HeldRight `json:"rights"`
	MaxPriority int         `json:"max_priority"`
	// MaxPriorityThrough names the roles that allow MaxPriority.
	MaxPriorityThrough []string `json:"max_priority_through"`
}

// HeldRight is how far one right of a user reaches.
type HeldRight struct {
	Right       string `json:"right"`
	Description string `json:"description"`
	// Scopes is whose things it covers: own, shared or all. It is empty if the right is not held.
	Scopes []string `json:"scopes"`
	// Through names the roles that give it, or "owner" or "account admin".
	Through []string `json:"through"`
}

// The outcomes of an AuditEntry.
const (
	OutcomeDone    = "done"
	OutcomeRefused = "refused"
)

// AuditEntry is one change or one refusal.
type AuditEntry struct {
	ID      int64     `json:"id"`
	Time    time.Time `json:"time"`
	Actor   string    `json:"actor"`
	Address string    `json:"address"`
	// Workspace is empty for what concerns the account.
	Workspace string `json:"workspace"`
	// Action is like job.submit.
	Action string `json:"action"`
	// Target is like job/7, or a refused request's method and path.
	Target string `json:"target"`
	Detail string `json:"detail"`
	// Outcome is done or refused.
	Outcome string `json:"outcome"`
	// Count is how many requests the entry stands for: 1, except in a flood of refusals.
	Count int64 `json:"count"`
}

// AuditFilter selects entries of the audit log. An empty field selects all.
type AuditFilter struct {
	Workspace string `form:"workspace"`
	Actor     string `form:"actor"`
	// Action is a whole action, or its part before the dot.
	Action string `form:"action"`
	// Text is part of the target or the detail, in any case.
	Text    string `form:"text"`
	Outcome string `form:"outcome"`
	// From and To are times in RFC 3339, or dates in UTC. To is left out.
	From   string `form:"from"`
	To     string `form:"to"`
	Limit  int    `form:"limit"`
	Cursor string `form:"cursor"`
}

// AuditPage is one page of the audit log, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor"`
}
