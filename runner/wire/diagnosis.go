package wire

import "time"

const (
	// QuietAfter is when a runner reports silence, unless hang_timeout is shorter.
	QuietAfter = time.Minute
	// IdleGPUTime outlasts loading a model, compiling it, and writing a checkpoint.
	IdleGPUTime = 15 * time.Minute

	// MaxProcesses holds eight ranks with their data loaders' workers.
	MaxProcesses = 128
	// MaxFrames reaches from a collective down to the user's code.
	MaxFrames = 40
)

// Line is one of a command's last lines.
type Line struct {
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	Stderr bool      `json:"stderr,omitempty"`
	Text   string    `json:"text"`
}

// Activity is whether an instance shows signs of life. It is sent when it changes.
type Activity struct {
	// Quiet says that it has printed nothing new for QuietFor. That is a length
	// and not a time, so that the nodes' clocks need not agree.
	Quiet    bool          `json:"quiet,omitempty"`
	QuietFor time.Duration `json:"quiet_for,omitempty"`
	// Habit is the longest pause that it came out of, or 0 if it has printed nothing.
	Habit time.Duration `json:"habit,omitempty"`
	// Busy says that it used CPU, I/O or GPU lately, and Stopped that one of its
	// processes is suspended. Both are set only while it is quiet.
	Busy    bool `json:"busy,omitempty"`
	Stopped bool `json:"stopped,omitempty"`
	// IdleGPUs counts its devices that have done nothing for IdleGPUTime.
	IdleGPUs int `json:"idle_gpus,omitempty"`
}

// Stacks answers an order's StacksRound.
type Stacks struct {
	Round     int       `json:"round"`
	Processes []Process `json:"processes"`
}

// Process is where one of an instance's processes is.
type Process struct {
	PID    int    `json:"pid"`
	Parent int    `json:"parent"`
	Name   string `json:"name"`
	State  string `json:"state"`
	Wait   string `json:"wait,omitempty"`
	// Frames are those of Python's main thread, the innermost first.
	Frames []string `json:"frames,omitempty"`
}
