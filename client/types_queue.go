package client

import "github.com/trainyard/trainyard/jobspec"

// ArrayPlace is a job's place in its array.
type ArrayPlace struct {
	// ID is the array's, which is also that of its first job.
	ID    int64 `json:"id"`
	Index int   `json:"index"`
	// Size is the number of jobs that the array was submitted with.
	Size int `json:"size"`
}

// Array is the jobs of one submission with a list of indexes. It counts those
// that still exist and that the caller may read.
type Array struct {
	ID        int64  `json:"id"`
	Name      string `json:"name"`
	Workspace string `json:"workspace"`
	Jobs      int    `json:"jobs"`
	// States has the number of jobs in each state that any is in.
	States map[JobState]int `json:"states"`
	// Ended says that every job is in a final state.
	Ended bool `json:"ended"`
	// MayStop says that there are jobs left which the caller may stop.
	MayStop bool `json:"may_stop"`
}

// JobChange changes the fields that are set.
type JobChange struct {
	// Priority can be changed while the job is queued.
	Priority   *int                `json:"priority,omitempty"`
	Visibility *jobspec.Visibility `json:"visibility,omitempty"`
}

// Forecast is what would become of a job if it were submitted now. For an array
// it is about the first job.
type Forecast struct {
	Pool string `json:"pool"`
	// Jobs is the number of jobs that would be queued.
	Jobs int `json:"jobs"`
	// Nodes are where the instances would start at once, in rank order; none if the job would wait.
	Nodes []string `json:"nodes"`
	// Waiting is null if the job would start at once.
	Waiting *Waiting `json:"waiting" extensions:"x-nullable"`
	// Preempts is the number of running jobs that would make way for it.
	Preempts int `json:"preempts"`
	// Notes are further things to know before submitting.
	Notes []string `json:"notes"`
	// SharedFolder says how the pool shares a batch script's submit_dir, so that it could run in_place. It is absent if it does not.
	SharedFolder FolderSharing `json:"shared_folder,omitempty"`
}

// FolderSharing is how a pool's jobs reach a folder.
type FolderSharing string

// The ways.
const (
	SharedByStorage FolderSharing = "storage" // it is on storage that is open to the workspace
	SharedByServer  FolderSharing = "server"  // the server's machine has such a folder, which is the caller's only if they are on that machine
)

// SharedGPUNote is for whoever asks for a fraction of a GPU.
const SharedGPUNote = "A share of a GPU is not enforced: jobs on the same GPU can each use all of its memory and time."
