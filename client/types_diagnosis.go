package client

import "time"

// Alert is something wrong with a job that still runs.
type Alert struct {
	// Kind is suspected_hang or idle_gpus.
	Kind string `json:"kind"`
	// Instance is the one that stands out, if one does.
	Instance string    `json:"instance,omitempty"`
	Message  string    `json:"message"`
	Since    time.Time `json:"since"`
}

// The kinds of alert, which are also kinds of event.
const (
	AlertSuspectedHang = "suspected_hang"
	AlertIdleGPUs      = "idle_gpus"
)

// Stacks is where the processes of a job's instances were at one moment.
type Stacks struct {
	Attempt int       `json:"attempt"`
	TakenAt time.Time `json:"taken_at"`
	// Groups are the processes that were at the same place, the largest first.
	Groups []StackGroup `json:"groups"`
	// Odd is the instance that stands out, if just one does, and Why continues
	// a sentence that starts with it.
	Odd string `json:"odd,omitempty"`
	Why string `json:"why,omitempty"`
	// Missing names the running instances that did not answer.
	Missing []string `json:"missing,omitempty"`
}

// StackGroup is processes with the same stack.
type StackGroup struct {
	// Frames are those of Python's main thread, the innermost first. Without
	// them, one line says where the process waits in the kernel.
	Frames    []string `json:"frames"`
	Instances []string `json:"instances"`
	Processes int      `json:"processes"`
	// InCollective says that they wait for their peers.
	InCollective bool `json:"in_collective"`
	Odd          bool `json:"odd"`
}

// Process is one process of an instance.
type Process struct {
	PID    int    `json:"pid"`
	Parent int    `json:"parent"`
	Name   string `json:"name"`
	// State is running, sleeping, blocked or stopped.
	State string `json:"state"`
	// Wait is the kernel's function that it sleeps in.
	Wait   string   `json:"wait,omitempty"`
	Frames []string `json:"frames,omitempty"`
}

// Attempt is one run of a job's whole gang.
type Attempt struct {
	Number int `json:"number"`
	// Outcome is succeeded, failed, stopped or preempted, and empty until that is settled.
	Outcome string `json:"outcome"`
	// Nodes are those that it was placed on, by name.
	Nodes   []string `json:"nodes"`
	Verdict *Verdict `json:"verdict" extensions:"x-nullable"`
	// PlacedAt is when it was given its devices, and StartedAt when its command started.
	PlacedAt  time.Time  `json:"placed_at"`
	StartedAt *time.Time `json:"started_at" extensions:"x-nullable"`
	EndedAt   *time.Time `json:"ended_at" extensions:"x-nullable"`
}

// AttemptList is every attempt of a job, the first first.
type AttemptList struct {
	Attempts []Attempt `json:"attempts"`
}
