package wire

import (
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Launch is for a job whose command runs once, and starts tasks on its peers.
type Launch struct {
	// Key is the same for all of the attempt's runners, and lets them trust each other.
	Key []byte `json:"key"`
	// Idle says that this instance has no command of its own.
	Idle  bool            `json:"idle,omitempty"`
	Roles map[string]Room `json:"roles"`
	// Batch makes the command a script.
	Batch *jobspec.Batch    `json:"batch,omitempty"`
	Facts jobspec.FileFacts `json:"facts"`
	Pool  string            `json:"pool"`
	Array string            `json:"array,omitempty"`
	Limit time.Duration     `json:"limit,omitempty"`
}

// Room is what each instance of a role has for tasks.
type Room struct {
	Slots     int `json:"slots"`
	CPUs      int `json:"cpus"`
	Component int `json:"component,omitempty"`
}
