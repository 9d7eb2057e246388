package client

import (
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// JobState is where a job is in its life.
type JobState string

// The states of a job.
const (
	Queued    JobState = "queued"
	Starting  JobState = "starting"
	Running   JobState = "running"
	Stopping  JobState = "stopping"
	Succeeded JobState = "succeeded"
	Failed    JobState = "failed"
	Stopped   JobState = "stopped"
)

// JobStates lists every state, in the order of a job's life.
var JobStates = []JobState{Queued, Starting, Running, Stopping, Succeeded, Failed, Stopped}

// Final reports whether the job has ended: its processes are gone, and its
// last line can be read.
func (s JobState) Final() bool { return s == Succeeded || s == Failed || s == Stopped }

// Job is a submitted spec and what has become of it.
type Job struct {
	ID        int64    `json:"id"`
	Name      string   `json:"name"`
	Workspace string   `json:"workspace"`
	Owner     string   `json:"owner"`
	Pool      string   `json:"pool"`
	State     JobState `json:"state"`
	// Attempt is the number of the latest attempt, or 0 before the first.
	Attempt int          `json:"attempt"`
	Spec    jobspec.Spec `json:"spec"`
	// Commit is that of the job's code source, once an instance has fetched it.
	Commit string `json:"commit,omitempty"`
	// Runtimes are those that it has loaded, each as NAME/VERSION. Later attempts keep them.
	Runtimes []string `json:"runtimes,omitempty"`
	// Array is null for a job on its own.
	Array *ArrayPlace `json:"array" extensions:"x-nullable"`
	// Resumes is the job whose output folder this one took over, if you can read that job.
	Resumes int64 `json:"resumes,omitempty"`
	// ResumedBy are the jobs that resumed this one, of those that you may read.
	ResumedBy []int64 `json:"resumed_by,omitempty"`
	// SharesOutput says that other jobs use its output folder, which would outlast its deletion.
	SharesOutput bool `json:"shares_output,omitempty"`
	// Instances are those of the latest attempt, in rank order.
	Instances []Instance `json:"instances"`
	// Waiting is set while the job is queued.
	Waiting *Waiting `json:"waiting" extensions:"x-nullable"`
	// Pending is what the pool says holds up a job that is starting, such as the pull of its image.
	Pending string `json:"pending,omitempty"`
	// Output is about the output folder of a job on an added pool.
	Output *JobOutput `json:"output,omitempty"`
	// Verdict is about the latest failed attempt, and null after success.
	Verdict *Verdict `json:"verdict" extensions:"x-nullable"`
	// Alert is set while a running job seems to hang, or leaves its GPUs idle.
	Alert *Alert `json:"alert" extensions:"x-nullable"`
	// Actions are those that would succeed for the caller now.
	Actions   []JobAction `json:"actions"`
	CreatedAt time.Time   `json:"created_at"`
	// StartedAt is when the first attempt began to run.
	StartedAt  *time.Time `json:"started_at" extensions:"x-nullable"`
	FinishedAt *time.Time `json:"finished_at" extensions:"x-nullable"`
	// Read is only in the reply to a submit, of a file that is no plain spec.
	Read *FileReading `json:"read,omitempty"`
}

// JobAction is something that can be done to a job.
type JobAction string

// The actions on a job.
const (
	ActionStop       JobAction = "stop"
	ActionClone      JobAction = "clone"
	ActionResume     JobAction = "resume"
	ActionDelete     JobAction = "delete"
	ActionTakeStacks JobAction = "take_stacks"
	ActionForceEnd   JobAction = "force_end"

	ActionSetPriority   JobAction = "set_priority"
	ActionSetVisibility JobAction = "set_visibility"

	// ActionExec is running a command in the job, or forwarding a port of it.
	ActionExec JobAction = "exec"
)

// InstanceState is where an instance is in its attempt.
type InstanceState string

// The states of an instance.
const (
	InstancePending   InstanceState = "pending"   // no runner yet
	InstancePreparing InstanceState = "preparing" // fetching code
	InstanceReady     InstanceState = "ready"     // waiting for the gang
	InstanceRunning   InstanceState = "running"
	InstanceSucceeded InstanceState = "succeeded"
	InstanceFailed    InstanceState = "failed"
	InstanceStopped   InstanceState = "stopped" // ended by Trainyard
	InstanceLost      InstanceState = "lost"    // its runner went away
)

// Instance is one member of a gang.
type Instance struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Rank is null for parameter servers and evaluators.
	Rank  *int          `json:"rank" extensions:"x-nullable"`
	State InstanceState `json:"state"`
	// Node is empty until the instance is placed.
	Node string `json:"node"`
	// GPUs are device indexes on the node.
	GPUs     []int  `json:"gpus"`
	ExitCode *int   `json:"exit_code" extensions:"x-nullable"`
	Signal   string `json:"signal,omitempty"`
}

// Waiting says why a job has not started.
type Waiting struct {
	// Reason is quota, capacity, fragmentation, priority or another short code.
	Reason string `json:"reason"`
	// Message continues a sentence that starts with the job, and ends with the estimate in UTC if there is one.
	Message string `json:"message"`
	// Position is the place in the pool's queue, from 1. It is null for a job that
	// waits for something other than its turn.
	Position *int `json:"position" extensions:"x-nullable"`
	// EstimatedStart is null where run limits allow no estimate.
	EstimatedStart *time.Time `json:"estimated_start" extensions:"x-nullable"`
}

// Verdict says why an attempt failed.
type Verdict struct {
	// Cause is user_error, crash, environment, time_limit or another short code.
	Cause    string `json:"cause"`
	Attempt  int    `json:"attempt"`
	Instance string `json:"instance"`
	Node     string `json:"node,omitempty"`
	Message  string `json:"message"`
	// Line is the number of the instance's line that shows the cause, and Text its start.
	Line int64  `json:"line,omitempty"`
	Text string `json:"text,omitempty"`
	// Signal is what killed it, such as SIGSEGV.
	Signal string `json:"signal,omitempty"`
	// Stack is Python's, the innermost frame first.
	Stack []string `json:"stack,omitempty"`
	// Echoes names the first of the instances that only reported losing a peer.
	Echoes []string `json:"echoes,omitempty"`
	// Advice is what to try.
	Advice string `json:"advice,omitempty"`
}

// JobFilter narrows a list of jobs. Its zero value asks for the newest.
type JobFilter struct {
	States []JobState `form:"state"`
	// Tags must all be on a job.
	Tags []string `form:"tag"`
	// Name matches part of a job's name, in any case.
	Name   string `form:"name"`
	Owner  string `form:"owner"`
	Pool   string `form:"pool"`
	Array  int64  `form:"array"`
	Limit  int    `form:"limit"`
	Cursor string `form:"cursor"`
}

// JobList is one page of jobs, newest first.
type JobList struct {
	Jobs []Job `json:"jobs"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor"`
}

// Event is something that the platform did or saw, about one job.
type Event struct {
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	// Kind is the state that the job entered, or another short code.
	Kind     string `json:"kind"`
	Attempt  int    `json:"attempt"`
	Instance string `json:"instance,omitempty"`
	Message  string `json:"message"`
}

// EventFilter narrows a list of events.
type EventFilter struct {
	// Query and Mode are as in LogFilter. They see an event's kind, instance and message.
	Query  string `form:"q"`
	Mode   string `form:"mode"`
	Limit  int    `form:"limit"`
	Cursor string `form:"cursor"`
}

// EventList is one page of events, oldest first.
type EventList struct {
	Events []Event `json:"events"`
	// Notice explains a query that may not do what was meant.
	Notice string `json:"notice,omitempty"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor"`
}
