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
