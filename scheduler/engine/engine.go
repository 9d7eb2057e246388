// Package engine is the boundary between the scheduler and whatever runs a
// pool's machines.
package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Engine starts one runner per instance, and knows which of them still exist.
//
// For one attempt the scheduler calls Start, then List any number of times,
// then Stop, and never Start and Stop at once. It records each call before
// making it and repeats it after an error or a restart, so both must be
// idempotent on the attempt's id. Calls for different attempts overlap.
// An error means "unknown", never "finished".
type Engine interface {
	// Nodes reports the pool's nodes, and what others use on them.
	Nodes(ctx context.Context) ([]Node, error)
	// Start starts the attempt's runners. It never starts one twice.
	Start(ctx context.Context, attempt Attempt) error
	// Stop kills whatever is left of the attempt, without grace, and clears it
	// away. Nil confirms that it is gone. An unknown attempt is no error.
	Stop(ctx context.Context, attemptID int64) error
	// List reports every attempt that was started and not yet stopped, also by
	// an earlier run of the server.
	List(ctx context.Context) ([]Held, error)
}

// Watcher is an engine that can say when List is worth calling again.
type Watcher interface {
	Changes() <-chan struct{}
}

// Examiner is an engine whose List may be stale. It is asked, right before the
// Stop of a failed attempt, whether the cluster had a hand in the failure.
type Examiner interface {
	Examine(ctx context.Context, attemptID int64) (*Fault, error)
}

// OutputKeeper is an engine whose jobs' output folders the server can reach.
type OutputKeeper interface {
	// OutputDir returns the folder's path on the server, or "" if it has none.
	// It may not exist yet, and everything in it was written by untrusted code.
	OutputDir(job Job) string
}

// Describer is an engine that knows more about what it can run.
type Describer interface {
	Traits() Traits
}

// Traits is what the door must know about a pool before it accepts a job.
type Traits struct {
	// Images says that the engine runs container images.
	Images bool `json:"images,omitempty"`
	// NeedsImage says that a job must name one, since the pool has no default.
	NeedsImage bool `json:"needs_image,omitempty"`
	// Places says that the cluster chooses nodes and devices, and has a queue of
	// its own: the planner only admits, and instances come without either.
	Places bool `json:"places,omitempty"`
	// LosesOutput says that the pool has no shared storage for output folders.
	LosesOutput bool `json:"loses_output,omitempty"`
	// SharesGPUs says that instances may have fractions of one GPU.
	SharesGPUs bool `json:"shares_gpus,omitempty"`
	// Simulated says that the nodes and their GPUs are only declared.
	Simulated bool `json:"simulated,omitempty"`
	// Isolation is how jobs are kept from the server and from each other.
	Isolation Isolation `json:"isolation,omitempty"`
}

// Isolation is the strength of a pool's sandbox.
type Isolation string

// The kinds of isolation, strongest first.
const (
	Namespaces  Isolation = "namespaces"
	Landlock    Isolation = "landlock"
	NoIsolation Isolation = "none"
)

// Node is one machine of a pool.
type Node struct {
	Name   string
	CPUs   jobspec.Decimal
	Memory jobspec.Size
	GPUs   []GPU
	Labels map[string]string
	// ForeignCPUs and ForeignMemory are what others use.
	ForeignCPUs   jobspec.Decimal
	ForeignMemory jobspec.Size
	// Unavailable says why the node takes no work; it is empty if it does.
	Unavailable string
}

// MaxGPUsPerNode is above what any server holds. It bounds a count that an admin declares.
const MaxGPUsPerNode = 64

// GPU is one device. Its position in Node.GPUs is its device index.
type GPU struct {
	Type   string
	Memory jobspec.Size
	// Foreign says that a process outside Trainyard uses it.
	Foreign bool
}

// Job names the job that an attempt belongs to.
type Job struct {
	ID          int64
	WorkspaceID int64
	// OutputID, unless 0, is the job whose output folder this one uses.
	OutputID int64
	// Name, Workspace and Owner are users' text, for labels and for mapping to accounts.
	Name, Workspace, Owner string
	// Spec is for what a cluster's own scheduler must know. It holds no secret's value.
	Spec *jobspec.Spec
}

// Attempt is one run of a whole gang.
type Attempt struct {
	ID  int64
	Job Job
	// Trusted marks an account admin's job, which may see the whole machine. No container does.
	Trusted   bool
	Instances []Instance
	Mounts    []Mount
	// Inspects marks one node's part of a readiness check, which needs the network of a gang across nodes.
	Inspects bool
	// Withheld has the node paths of all registered storage. An engine that shows
	// a job any of the node's files must show none of these, other than by Mounts.
	Withheld []string
}

// Instance is one runner to start.
type Instance struct {
	Name string
	Node string
	// Devices are indexes into the node's GPUs.
	Devices []int
	// GPUs is their amount, also where the cluster chooses them.
	GPUs   jobspec.Decimal
	CPUs   jobspec.Decimal
	Memory jobspec.Size
	Image  string
	// SharedMemory is the size of /dev/shm, or 0 for the engine's default.
	SharedMemory jobspec.Size
	// Token lets the runner connect. It must not reach arguments or variables.
	Token string
}

// Held is an attempt that an engine still holds.
type Held struct {
	AttemptID int64
	// Ended names the instances whose runners have exited, each with what the
	// engine knows of the cause, which may be nothing.
	Ended map[string]string
	// Pending says why runners have not started yet, if the engine knows.
	Pending *Pending
	// Nodes has the node of each instance that the cluster has placed by itself.
	Nodes map[string]string
	// Fault says that the cluster has ended the attempt, or will never start it.
	Fault *Fault
}

// Pending is a wait on the cluster's side.
type Pending struct {
	Message string
	// Queued says that the cluster's own queue holds the attempt, so that no deadline runs.
	Queued bool
	// Busy says that work goes on, such as a slow pull, so that the deadline waits for it.
	Busy bool
	// EstimatedStart is zero if unknown.
	EstimatedStart time.Time
}

// Fault is what a cluster did to an attempt.
type Fault struct {
	Kind FaultKind
	// Instance is empty if the whole attempt is meant.
	Instance string
	// Message has the cluster's own words.
	Message string
}

// FaultKind decides the verdict, and whether the job runs again.
type FaultKind string

// The kinds of fault. The first two requeue the job without using a retry.
const (
	LostRace    FaultKind = "lost_race"    // others took the planned room first
	Preempted   FaultKind = "preempted"    // preempted, evicted or deleted by the cluster
	NodeFailed  FaultKind = "node_failed"  // a retry can mend it
	OutOfMemory FaultKind = "memory"       // killed at its memory limit
	TimedOut    FaultKind = "timed_out"    // killed at the cluster's run limit
	Cancelled   FaultKind = "cancelled"    // cancelled from outside
	ImageFailed FaultKind = "image_failed" // the image cannot be had or started
	Refused     FaultKind = "refused"      // the cluster does not accept it
)

// Refusal is an error of Start that is final: nothing was started, and asking again will not help.
type Refusal struct{ Fault }

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a Refusal. The instance is empty if the whole attempt is meant.
func Refuse(kind FaultKind, instance, format string, args ...any) error {
	return &Refusal{Fault{Kind: kind, Instance: instance, Message: fmt.Sprintf(format, args...)}}
}
