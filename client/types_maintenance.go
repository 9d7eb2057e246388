package client

import (
	"slices"
	"time"

	"github.com/trainyard/trainyard/internal/prose"
)

// MaintenanceKind says what becomes of the jobs that run when maintenance begins.
type MaintenanceKind string

// The kinds of maintenance. Both keep new jobs off their nodes.
const (
	Cordon MaintenanceKind = "cordon" // running jobs go on
	Drain  MaintenanceKind = "drain"  // running jobs finish, or are requeued at the deadline
)

// MaintenanceState is how far maintenance has come.
type MaintenanceState string

// The states, in their order.
const (
	MaintenancePlanned  MaintenanceState = "planned"
	MaintenanceEmptying MaintenanceState = "emptying"
	MaintenanceQuiet    MaintenanceState = "quiet"
	MaintenanceChecking MaintenanceState = "checking"
	MaintenanceEnded    MaintenanceState = "ended"
)

// NewMaintenance closes nodes to new jobs, now or later.
type NewMaintenance struct {
	Kind MaintenanceKind `json:"kind" binding:"required"`
	// Nodes is empty for the whole pool.
	Nodes []string `json:"nodes,omitempty"`
	// Reason is shown to every member who may use the pool.
	Reason string `json:"reason,omitempty"`
	// StartsAt is now by default.
	StartsAt *time.Time `json:"starts_at,omitempty"`
	// Deadline is when a drain stops and requeues what still runs. A planned drain's is its start by default; one that starts now has none.
	Deadline *time.Time `json:"deadline,omitempty"`
	// EndsAt is when the nodes are checked and resumed without being asked.
	EndsAt *time.Time `json:"ends_at,omitempty"`
}

// MaintenanceChange changes the fields that are set. A deadline turns a cordon into a drain.
type MaintenanceChange struct {
	Reason   *string    `json:"reason,omitempty"`
	Deadline *time.Time `json:"deadline,omitempty"`
	EndsAt   *time.Time `json:"ends_at,omitempty"`
}

// Reopening asks for nodes to take work again.
type Reopening struct {
	// Nodes resumes only these of the maintenance's nodes, as a maintenance of their own.
	Nodes []string `json:"nodes,omitempty"`
	// SkipCheck resumes at once, without the readiness check.
	SkipCheck bool `json:"skip_check,omitempty"`
}

// Maintenance is a time in which some of a pool's nodes take no work.
type Maintenance struct {
	ID   int64           `json:"id"`
	Pool string          `json:"pool"`
	Kind MaintenanceKind `json:"kind"`
	// Nodes is empty for the whole pool.
	Nodes  []string         `json:"nodes"`
	Reason string           `json:"reason"`
	State  MaintenanceState `json:"state"`
	Author string           `json:"author"`
	// CheckError says why the last try to resume left the nodes closed.
	CheckError string     `json:"check_error,omitempty"`
	StartsAt   time.Time  `json:"starts_at"`
	Deadline   *time.Time `json:"deadline" extensions:"x-nullable"`
	EndsAt     *time.Time `json:"ends_at" extensions:"x-nullable"`
	QuietAt    *time.Time `json:"quiet_at" extensions:"x-nullable"`
	EndedAt    *time.Time `json:"ended_at" extensions:"x-nullable"`
}

// Begun reports whether the nodes are closed now.
func (m Maintenance) Begun() bool {
	return m.State != MaintenancePlanned && m.State != MaintenanceEnded
}

// Covers reports whether a node is one of its own.
func (m Maintenance) Covers(node string) bool {
	return len(m.Nodes) == 0 || slices.Contains(m.Nodes, node)
}

// Where names the nodes for a message.
func (m Maintenance) Where() string {
	const shown = 4
	if len(m.Nodes) == 0 {
		return "the whole pool"
	}
	return prose.FirstFew(m.Nodes, shown)
}

// MaintenanceStatus is maintenance with what still runs on its nodes.
type MaintenanceStatus struct {
	Maintenance
	// Running counts the jobs on the nodes, and Jobs has the first hundred.
	Running int          `json:"running"`
	Jobs    []RunningJob `json:"jobs"`
	// QuietBy is when run limits and the deadline will have ended them all, if they will.
	QuietBy *time.Time `json:"quiet_by" extensions:"x-nullable"`
}

// RunningJob is a job on nodes in maintenance.
type RunningJob struct {
	PoolJob
	State JobState `json:"state"`
	// EndsBy is when its run limit or the deadline will have ended it, if either will.
	EndsBy *time.Time `json:"ends_by" extensions:"x-nullable"`
}

// MaintenanceList is a pool's maintenance that has not ended, oldest first, and then the latest that has.
type MaintenanceList struct {
	Maintenance []MaintenanceStatus `json:"maintenance"`
}
