// Package rbac knows who the caller is and what they may do.
package rbac

import "strings"

// Caller is whoever makes a request.
type Caller struct {
	UserID   int64
	Username string
	// Admin marks an account admin, who needs no grant anywhere.
	Admin bool
	// Address is where the request came from, for the audit log.
	Address string
	// Either SessionID names the caller's sign-in, or TokenID their API token.
	SessionID string
	TokenID   int64
	Limits    Limits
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
	// ExecJobs is running a command inside a job.
	ExecJobs Right = "jobs.exec"
)

// The rights over assets. To read one is to see its description, to use it is
// to give it to a job, and to manage it is to change, share or delete it.
const (
	CreateDatasets Right = "datasets.create"
	ReadDatasets   Right = "datasets.read"
	UseDatasets    Right = "datasets.use"
	ManageDatasets Right = "datasets.manage"
	CreateImages   Right = "images.create"
	ReadImages     Right = "images.read"
	UseImages      Right = "images.use"
	ManageImages   Right = "images.manage"
	CreateCode     Right = "code.create"
	ReadCode       Right = "code.read"
	UseCode        Right = "code.use"
	ManageCode     Right = "code.manage"
	CreateSecrets  Right = "secrets.create"
	ReadSecrets    Right = "secrets.read"
	UseSecrets     Right = "secrets.use"
	ManageSecrets  Right = "secrets.manage"
)

// Rights lists every right.
var Rights = []Right{
	ManageMembers, ManageSettings, ReadAudit,
	CreateJobs, ReadJobs, ManageJobs, ExecJobs,
	CreateDatasets, ReadDatasets, UseDatasets, ManageDatasets,
	CreateImages, ReadImages, UseImages, ManageImages,
	CreateCode, ReadCode, UseCode, ManageCode,
	CreateSecrets, ReadSecrets, UseSecrets, ManageSecrets,
}

// Scope is whose things a right covers. Each of Own and Shared stands alone,
// and All includes both.
type Scope string

// The scopes.
const (
	Own    Scope = "own"
	Shared Scope = "shared"
	All    Scope = "all"
)

// Description says what the right allows.
func (r Right) Description() string {
	switch r {
	case ManageMembers:
		return "Change members and roles"
	case ManageSettings:
		return "Change the workspace's settings"
	case ReadAudit:
		return "Read the audit log"
	case ReadJobs:
		return "Read jobs, with their logs and outputs"
	case ManageJobs:
		return "Stop, delete and change jobs"
	case ExecJobs:
		return "Run a command inside jobs"
	case ReadSecrets:
		return "See secrets' names"
	}
	things, verb, _ := strings.Cut(string(r), ".")
	if things == string(Code) {
		things = "code sources"
	}
	return map[string]string{"create": "Create ", "read": "See ", "use": "Use ", "manage": "Change and delete "}[verb] + things
}
