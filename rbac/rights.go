// Package rbac knows who the caller is and what they may do.
package rbac

// Caller is whoever makes a request.
type Caller struct {
	UserID   int64
	Username string
	// Admin marks an account admin, who needs no grant anywhere.
	Admin bool
	// Address is where the request came from, for the audit log.
	Address string
}

// Right is something that a role allows in a workspace.
type Right string

// The rights. Every member may see the workspace, its members and its pools.
const (
	ManageMembers  Right = "members.manage"
	ManageSettings Right = "settings.manage"
	ReadAudit      Right = "audit.read"
	CreateJobs     Right = "jobs.create"
	ReadJobs       Right = "jobs.read"
	// ManageJobs is stopping, deleting and sharing a job, and changing its priority.
	ManageJobs Right = "jobs.manage"
)

// Rights lists every right.
var Rights = []Right{ManageMembers, ManageSettings, ReadAudit, CreateJobs, ReadJobs, ManageJobs}

// Scope is whose things a right covers. Each of Own and Shared stands alone,
// and All includes both.
type Scope string

// The scopes.
const (
	Own    Scope = "own"
	Shared Scope = "shared"
	All    Scope = "all"
)
