package wire

// TunnelPath, followed by a tunnel's id, is the WebSocket by which a runner
// answers it. Only the first answer is taken.
const TunnelPath = "/runner/tunnels/"

// Tunnel asks a runner to dial back, and says what the other end may do.
type Tunnel struct {
	ID string `json:"id"`
	// Admin says that an account admin asks.
	Admin bool `json:"admin,omitempty"`
	// One of Task and Port is set.
	Task *Task `json:"task,omitempty"`
	Port int   `json:"port,omitempty"`
}

// Task is a program to start beside the instance's command.
type Task struct {
	// Args are bytes, since JSON would mend text that is not UTF-8. None means a shell.
	Args [][]byte `json:"args,omitempty"`
	// Env holds NAME=VALUE pairs to add to the command's variables.
	Env [][]byte `json:"env,omitempty"`
	// Dir is absolute, or relative to the working folder.
	Dir []byte `json:"dir,omitempty"`
}
