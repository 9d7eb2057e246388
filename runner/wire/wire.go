// Package wire holds the messages between a runner and the server.
//
// They travel over one WebSocket: a Report or an Order as a JSON text frame,
// a logs.Batch as a binary frame. Each side states where it stands and not
// what changed, and states it again after a reconnect, so a lost or repeated
// message does no harm. Unknown fields are ignored.
package wire

import (
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Version is the protocol that this release's runners speak. A server accepts
// every version from OldestVersion on, because runners outlive an upgrade.
const (
	Version       = 1
	OldestVersion = 1
)

// Routes of the runner API. A reply of 401, 409, 410 or 426 is final: the
// runner ends its command, if any, and exits. Anything else is tried again.
const (
	ConnectPath = "/runner/connect"
	// CodePath serves the job's code as a tar stream.
	CodePath = "/runner/code"
	// ProgramPath, followed by a SHA-256 in hex, serves that build of the runner. It needs no token.
	ProgramPath = "/runner/program/"
)

// Headers of every request. The runner makes up its key and trades its token
// for it: the server keeps the first key that it sees with a token, so the
// trade is safe to repeat and a second runner is refused.
const (
	VersionHeader = "Trainyard-Runner-Version"
	TokenHeader   = "Trainyard-Runner-Token"
	KeyHeader     = "Trainyard-Runner-Key"
)

// Heartbeat is the longest that either side stays silent. An empty Report or
// Order serves as a heartbeat.
const Heartbeat = 5 * time.Second

// Order is a message from the server.
type Order struct {
	// Assignment is in the first order of each connection.
	Assignment *Assignment `json:"assignment,omitempty"`
	// NextLine is the first line that the server has not stored. It comes with
	// the assignment and in answer to each batch.
	NextLine int64 `json:"next_line,omitempty"`
	// Gang is sent when every instance is ready: the command may start.
	Gang []Peer `json:"gang,omitempty"`
	Stop *Stop  `json:"stop,omitempty"`
	// StacksRound asks for stacks each time that it grows.
	StacksRound int `json:"stacks_round,omitempty"`
	// Tunnels are those that wait for the runner to dial back.
	Tunnels []Tunnel `json:"tunnels,omitempty"`
	// Step is the latest of a readiness check.
	Step *Step `json:"step,omitempty"`
	// Release says that the exit and the last line are stored: the runner may exit.
	Release bool `json:"release,omitempty"`
}

// Assignment tells a runner what to run.
type Assignment struct {
	Workspace string            `json:"workspace"`
	JobID     int64             `json:"job_id"`
	JobName   string            `json:"job_name"`
	Attempt   int               `json:"attempt"`
	Instance  string            `json:"instance"`
	Framework jobspec.Framework `json:"framework"`
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	PythonEnv string            `json:"python_env,omitempty"`
	// ImageArgs go to the image's entry point, in a job without Command and Args.
	ImageArgs []string `json:"image_args,omitempty"`
	Inputs
	// Launch is set for a batch script or an MPI job, and Vertex for a job from a Vertex AI file.
	Launch *Launch         `json:"launch,omitempty"`
	Vertex *jobspec.Vertex `json:"vertex,omitempty"`
	// Inspects says that the job has no command, and does the steps of a readiness check.
	Inspects   bool        `json:"inspects,omitempty"`
	QuickCheck *QuickCheck `json:"quick_check,omitempty"`
	// HasCode says that CodePath has files for the working folder.
	HasCode bool `json:"has_code,omitempty"`
	// HangTimeout is the silence that the server wants to hear of; 0 is none.
	HangTimeout time.Duration `json:"hang_timeout,omitempty"`
	// GangTimeout is how long a ready runner waits for the others.
	GangTimeout time.Duration `json:"gang_timeout"`
}

// Peer is one instance of the gang. The gang is in rank order.
type Peer struct {
	Name  string          `json:"name"`
	Role  string          `json:"role"`
	Index int             `json:"index"`
	Rank  int             `json:"rank"` // jobspec.NoRank for ps and evaluators
	GPUs  jobspec.Decimal `json:"gpus"`
	Endpoint
}

// Endpoint is where peers reach an instance.
type Endpoint struct {
	// Host resolves on every instance of the gang.
	Host    string `json:"host"`
	Address string `json:"address"`
	Ports   []int  `json:"ports"`
}

// Stop asks for SIGTERM now and SIGKILL after Grace. A runner whose command has
// not started reports an exit without starting it.
type Stop struct {
	Grace time.Duration `json:"grace"`
}

// Report is a message from a runner.
type Report struct {
	Status   *Status   `json:"status,omitempty"`
	Notice   *Notice   `json:"notice,omitempty"`
	Activity *Activity `json:"activity,omitempty"`
	Stacks   *Stacks   `json:"stacks,omitempty"`
	// Output comes from the first instance of a gang with a folder on shared storage.
	Output *OutputSize `json:"output,omitempty"`
	// Sample comes with a heartbeat, once the command has run for a while.
	Sample *Sample `json:"sample,omitempty"`
}

// OutputSize is what the output folder holds.
type OutputSize struct {
	Bytes int64 `json:"bytes"`
	Files int64 `json:"files"`
	// AtLeast says that the count was cut short.
	AtLeast bool `json:"at_least,omitempty"`
}

// Sample is what an instance's processes use.
type Sample struct {
	Time time.Time `json:"time"`
	// CPUs is the mean number of busy cores since the previous sample.
	CPUs float64 `json:"cpus"`
	// Memory is the sum of the resident sets, in bytes.
	Memory    int64 `json:"memory"`
	Processes int   `json:"processes"`
	// GPUs is read less often than the rest, and is empty in between.
	GPUs []GPUSample `json:"gpus,omitempty"`
}

// GPUSample is the state of one assigned device, whoever uses it.
type GPUSample struct {
	UUID string `json:"uuid"`
	// Utilization is in percent, and Memory in bytes.
	Utilization int   `json:"utilization"`
	Memory      int64 `json:"memory"`
}

// Status is all that a runner has reached. Its fields are only ever filled in.
type Status struct {
	// Ready is set once the code is in place and the ports are reserved.
	Ready *Endpoint `json:"ready,omitempty"`
	// Node comes with Ready, where only the runner knows where a cluster has put it.
	Node    string `json:"node,omitempty"`
	Started bool   `json:"started,omitempty"`
	// Answer is that to the latest step of a readiness check.
	Answer *Answer `json:"answer,omitempty"`
	// Exit is reported at once, ahead of any lines that still wait.
	Exit *Exit `json:"exit,omitempty"`
	// Drained says that the server has acknowledged the last line.
	Drained bool `json:"drained,omitempty"`
}

// Exit is how an instance's command ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal's number.
	Code   int    `json:"code"`
	Signal string `json:"signal,omitempty"` // such as SIGSEGV
	// Stopped says that a Stop, or a SIGTERM to the runner, had arrived first, so
	// the exit is no evidence.
	Stopped bool `json:"stopped,omitempty"`
	// Error says why the command could not be started.
	Error string `json:"error,omitempty"`
	// Unfit says that Error is why the node has failed the quick check.
	Unfit bool `json:"unfit,omitempty"`
	// Hint is advice for a failure, such as how to allow a hidden path.
	Hint string    `json:"hint,omitempty"`
	Time time.Time `json:"time"`
	// Tail is the last lines before a failure, or before the order to stop.
	Tail []Line `json:"tail,omitempty"`
	// MemoryKill says that the kernel killed some process for memory just before.
	MemoryKill bool `json:"memory_kill,omitempty"`
	// Launched says that the instance had no command, and ran tasks for the first. Code
	// and the evidence are then those of a task that failed before the stop, if any.
	Launched bool `json:"launched,omitempty"`
	// Progressed says that the output folder changed while the command ran.
	Progressed bool `json:"progressed,omitempty"`
}

// Notice is something for the job's events. ID counts up from 1 per runner,
// so that the server can drop one that is sent again.
type Notice struct {
	ID      int    `json:"id"`
	Message string `json:"message"`
}
