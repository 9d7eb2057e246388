// Package plan decides which jobs start and where, which make way, and why the
// rest wait. It is pure: a snapshot goes in and a plan comes out, with no
// database, clock or engine.
package plan

import (
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Snapshot is a pool at one moment.
type Snapshot struct {
	Setup
	Now     time.Time
	Running []Running
	Waiting []Job
	// PastUse is what each workspace's ended attempts used.
	PastUse map[int64]Usage
	// Mix is what past jobs asked for.
	Mix   []Habit
	Carry Carry
}

// Setup is the part of a pool that jobs do not change.
type Setup struct {
	Policy Policy
	Nodes  []Node
	// Quotas are by workspace. One that has none is neither owed nor limited.
	Quotas map[int64]Quota
	// Windows is the maintenance that has begun or is planned.
	Windows []Window
}

// DefaultMinRunTime keeps a burst of submissions from ending jobs that have only just begun.
const DefaultMinRunTime = 10 * time.Second

// Policy is a pool's choices.
type Policy struct {
	// FIFO starts jobs strictly in the order of their submission.
	FIFO bool
	// MinRunTime protects a job that has just started from preemption.
	MinRunTime time.Duration
	// DomainLabel is the node label that names a network domain.
	DomainLabel string
	// AdmitOnly leaves room and placement to the cluster. Jobs start without nodes, and none is preempted.
	AdmitOnly bool
	// ExclusiveGetsGPUs says that the cluster gives an exclusive instance all of its node's GPUs, whatever it names.
	ExclusiveGetsGPUs bool
	// SkipEstimates spares a caller that reads none the estimates behind the head
	// of the queue. They decide nothing, and are most of a pass's work on a small pool.
	SkipEstimates bool
}

// Node is one machine.
type Node struct {
	Name    string
	CPUs    jobspec.Decimal
	Memory  jobspec.Size
	GPUs    int
	GPUType string
	Labels  map[string]string
	// Foreign lists the devices that outside processes use.
	Foreign []int
	// ForeignCPUs and ForeignMemory are what those use.
	ForeignCPUs   jobspec.Decimal
	ForeignMemory jobspec.Size
	// Unavailable nodes take no work now, but may again.
	Unavailable bool
	upkeep
}

// Quota is a workspace's share of a pool. A nil limit is no limit.
type Quota struct {
	Guaranteed Resources
	MaxGPUs    *jobspec.Decimal
	MaxCPUs    *jobspec.Decimal
	MaxMemory  *jobspec.Size
	// MaxUserGPUs bounds what each user of the workspace holds at once.
	MaxUserGPUs *jobspec.Decimal
	MaxJobGPUs  *jobspec.Decimal
}

// Job is what the planner knows of a job. It never knows how long one will
// really run.
type Job struct {
	ID, Workspace, User int64
	Priority            int
	Preemptible         bool
	Submitted           time.Time
	// Limit is the longest that an attempt holds its devices; 0 is unknown.
	Limit time.Duration
	// Grace is the part of Limit that follows max_duration, or would.
	Grace  time.Duration
	Demand *Demand
	// Preferred, if set, takes the place of Demand where the pool could meet it.
	Preferred *Demand
	// At most ArrayCap jobs of one Array run at once; 0 is any number.
	Array    int64
	ArrayCap int
	// Inspects lets a job that checks nodes run on them during their maintenance.
	Inspects bool
}

// Running is a job that holds devices.
type Running struct {
	Job
	Started time.Time
	// Ending says that it has been told to stop.
	Ending     bool
	Placements []Placement
}

// Placement is an instance on a node.
type Placement struct {
	Node    string
	Devices []int
	Resources
}

// Carry is what one plan hands on to the next snapshot.
type Carry struct {
	Reservation *Reservation `json:"reservation,omitempty"`
	// Preempting lists the jobs for which others are being ended.
	Preempting []int64 `json:"preempting,omitempty"`
	// Rescued is the long-waiting job that goes ahead of all others.
	Rescued int64 `json:"rescued,omitempty"`
	// RescueEnded is when the last such job left the queue.
	RescueEnded time.Time `json:"rescue_ended,omitzero"`
}

// Reservation keeps room on particular nodes for the job at the head of the queue.
type Reservation struct {
	JobID int64    `json:"job"`
	Nodes []string `json:"nodes"`
	// Guests are preemptible jobs that were let onto the nodes, and make way when the job is due.
	Guests []int64 `json:"guests,omitempty"`
	// Start is when run limits say that the room is free; zero is unknown.
	Start time.Time `json:"start,omitzero"`
	// Firm says that GPUs have stood idle for it. Fair share alone then no longer
	// takes it away, which would waste them.
	Firm bool `json:"firm,omitempty"`
}

// Plan is what to do. Every waiting job is in either Starts or Waits.
type Plan struct {
	Starts      []Start
	Preemptions []Preemption
	// Waits starts with the Ranked jobs, in the order of the queue. The rest could
	// not start even if every job ended.
	Waits  []Wait
	Ranked int
	Carry  Carry
}

// Start places a whole gang, in the order of its demand's groups.
type Start struct {
	JobID      int64
	Placements []Placement
}

// Preemption ends a running job's attempt to make room for a waiting one.
type Preemption struct {
	JobID, ForJobID int64
}

// Wait says why a job does not start.
type Wait struct {
	JobID  int64
	Reason string
	// Message continues a sentence that starts with the job.
	Message string
	// EstimatedStart is zero where run limits allow no estimate.
	EstimatedStart time.Time
}

// The reasons to wait.
const (
	ReasonQuota         = "quota"
	ReasonCapacity      = "capacity"
	ReasonFragmentation = "fragmentation"
	ReasonPriority      = "priority"
	ReasonPreemption    = "preemption"
	ReasonArray         = "array"
	ReasonImpossible    = "impossible"
	ReasonMaintenance   = "maintenance"
)

// Make plans one snapshot.
func Make(snapshot Snapshot) Plan {
	if slices.ContainsFunc(snapshot.Waiting, func(job Job) bool { return job.Inspects }) {
		return withInspectors(snapshot)
	}
	pool := NewPool(snapshot.Setup)
	pool.SetMix(snapshot.Mix)
	for _, running := range snapshot.Running {
		pool.Add(running)
	}
	return pool.Plan(snapshot.Now, snapshot.Waiting, snapshot.PastUse, snapshot.Carry)
}
