package jobspec

import "time"

// Limits on what a spec holds. Each is well above what real jobs bring.
const (
	// MaxSpecBytes bounds a spec's text, also with its aliases expanded.
	MaxSpecBytes = 1 << 20
	// MaxNameLength, in characters, bounds a job's name and the names it refers to.
	MaxNameLength = 255
	// MaxInstances bounds a gang, whose members are all placed in one transaction.
	MaxInstances = 4096
	// MaxRoles bounds the roles of a job; frameworks know five at most.
	MaxRoles = 64
	// MaxRoleNameLength leaves room for "-4095" in a host name of 63 characters.
	MaxRoleNameLength = 58
	// MaxVariables bounds the variables of the job, and those of each role.
	MaxVariables = 1000
	// MaxArgs bounds a list of arguments.
	MaxArgs = 4096
	// MaxArgBytes is the longest command, argument or NAME=VALUE that Linux passes to a program.
	MaxArgBytes = 128<<10 - 1
	// MaxExecBytes bounds an instance's command and variables together. It is half
	// of macOS's limit, which leaves room for the variables that Trainyard adds.
	MaxExecBytes = 512 << 10
	// MaxTasks bounds an instance's tasks, as its CPUs are bounded.
	MaxTasks = 65536
	// MaxVertexJobBytes leaves half of a variable for the gang's addresses.
	MaxVertexJobBytes = 64 << 10
	// MaxPriority goes first.
	MaxPriority = 9
	// MaxRestarts bounds the attempts, and so the rows, that a crash loop leaves.
	MaxRestarts = 1000
)

// These are beyond any machine, and keep sums over a gang from overflowing.
const (
	maxGPUs     = 1024 * One
	maxCPUs     = 65536 * One
	maxMemory   = 1024 * TiB
	maxDuration = Duration(3650 * 24 * time.Hour)
)

const (
	// maxStopGrace is room for the largest checkpoint, and bounds how long a stopped job holds its GPUs.
	maxStopGrace = Duration(time.Hour)
	// maxSelectors bounds a job's node labels, and a role's GPU types.
	maxSelectors = 64
	// maxPathLength is Linux's PATH_MAX.
	maxPathLength = 4096
	// maxDepth bounds nesting. A spec has four levels.
	maxDepth = 16
	// maxProblems bounds a reply to input that is wrong throughout.
	maxProblems = 100
	// maxQuoted, in characters, bounds how much of the input a message repeats.
	maxQuoted = 80
)
