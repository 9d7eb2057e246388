package client

import (
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// MaxRuntimeBytes is the largest archive of a runtime: several times CUDA with PyTorch.
const MaxRuntimeBytes = 64 << 30

// RuntimeKind says where a runtime's files are.
type RuntimeKind string

// The kinds of runtime.
const (
	RuntimeArchive RuntimeKind = "archive" // uploaded, and unpacked for jobs
	RuntimeFolder  RuntimeKind = "folder"  // on the nodes
	RuntimeConda   RuntimeKind = "conda"   // an environment on the nodes
)

// NewRuntimeVersion adds a version to a runtime, or begins a runtime. The first version is the default.
type NewRuntimeVersion struct {
	Version string      `json:"version" binding:"required"`
	Kind    RuntimeKind `json:"kind" binding:"required"`
	// Path is the folder or the conda environment on the nodes.
	Path string `json:"path,omitempty"`
	// SHA256 is an archive's, in hex.
	SHA256 string `json:"-"`
	// Env's values may use $RUNTIME_DIR, and variables of the job such as $PATH.
	Env         map[string]string `json:"env,omitempty"`
	Description string            `json:"description,omitempty"`
	// Check is the command of its check job.
	Check string `json:"check,omitempty"`
}

// Runtime is named software that jobs load.
type Runtime struct {
	Name string `json:"name"`
	// Default is the version that the bare name loads, and Previous the one that a rollback returns to, if any.
	Default  string `json:"default"`
	Previous string `json:"previous,omitempty"`
	// Versions has the newest first.
	Versions []RuntimeVersion `json:"versions"`
}

// RuntimeVersion never changes: a fix is a new one.
type RuntimeVersion struct {
	Version     string            `json:"version"`
	Kind        RuntimeKind       `json:"kind"`
	Path        string            `json:"path,omitempty"`
	SHA256      string            `json:"sha256,omitempty"`
	Size        int64             `json:"size,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Description string            `json:"description"`
	Check       string            `json:"check,omitempty"`
	// LastCheck is its latest check job, and Jobs counts those that use it and have not ended. Only account admins get either.
	LastCheck *RuntimeCheckJob `json:"last_check,omitempty"`
	Jobs      int              `json:"jobs,omitempty"`
	Author    string           `json:"author"`
	CreatedAt time.Time        `json:"created_at"`
}

// RuntimeCheckJob is a job that has tried a version.
type RuntimeCheckJob struct {
	ID        int64    `json:"id"`
	Workspace string   `json:"workspace"`
	State     JobState `json:"state"`
}

// RuntimeList is every runtime, by name.
type RuntimeList struct {
	Runtimes []Runtime `json:"runtimes"`
}

// RuntimeCheck asks for a job that tries a version.
type RuntimeCheck struct {
	Workspace string `json:"workspace" binding:"required"`
	Pool      string `json:"pool,omitempty"`
	// Command is by default the version's own check. Without one, the job only loads the runtime.
	Command  string          `json:"command,omitempty"`
	Image    string          `json:"image,omitempty"`
	Replicas int             `json:"replicas,omitempty"`
	GPUs     jobspec.Decimal `json:"gpus,omitempty" swaggertype:"number"`
}

// RuntimeDefault names the version that the bare name should load.
type RuntimeDefault struct {
	Version string `json:"version" binding:"required"`
	// Force takes a version whose last check failed.
	Force bool `json:"force,omitempty"`
}
