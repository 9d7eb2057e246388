package wire

import "time"

// Step is what a readiness check asks of a node next. One of its parts is set.
type Step struct {
	// ID grows with each step, so that a repeated one is done once.
	ID     int     `json:"id"`
	Survey *Survey `json:"survey,omitempty"`
	// Write asks for the speed of a volume. All nodes write at once, as for a checkpoint.
	Write     *Volume    `json:"write,omitempty"`
	Meet      *Meeting   `json:"meet,omitempty"`
	AllReduce *AllReduce `json:"all_reduce,omitempty"`
	End       bool       `json:"end,omitempty"`
}

// Survey asks for all that a node can find out alone.
type Survey struct {
	// Key is the check's own. It opens a connection to a peer, and names the check's files.
	Key string `json:"key"`
	// Seat numbers the node within the check.
	Seat    int      `json:"seat"`
	Volumes []Volume `json:"volumes,omitempty"`
	// Mounts asks for the mount table, where the job sees the node's own.
	Mounts bool `json:"mounts,omitempty"`
	// GitURL is not tried if its host has an address in one of the networks in Avoid.
	GitURL string   `json:"git_url,omitempty"`
	Avoid  []string `json:"avoid,omitempty"`
	// Command is an admin's shell text that tests other accelerators.
	Command string `json:"command,omitempty"`
}

// Volume is a registered storage. Folders are where in it to try to write, in that order.
type Volume struct {
	Name     string   `json:"name"`
	Label    string   `json:"label"`
	Path     string   `json:"path"`
	Folders  []string `json:"folders"`
	ReadOnly bool     `json:"read_only,omitempty"`
}

// Meeting has the peers to connect to, and whose files to look for, by seat.
type Meeting struct {
	Peers []Neighbour `json:"peers"`
}

// Neighbour is another node of a check.
type Neighbour struct {
	Seat    int    `json:"seat"`
	Address string `json:"address"`
}

// AllReduce is one node's part in a PyTorch all-reduce.
type AllReduce struct {
	Master string `json:"master"`
	Rank   int    `json:"rank"`
	Size   int    `json:"size"`
	GPUs   bool   `json:"gpus,omitempty"`
}

// Answer is what a node saw in a step. Each error is text, and empty for none.
type Answer struct {
	Step  int    `json:"step"`
	Error string `json:"error,omitempty"`

	// Address is where the node listens for peers, and Master where it would for PyTorch.
	Address string      `json:"address,omitempty"`
	Master  string      `json:"master,omitempty"`
	Clock   Clock       `json:"clock,omitzero"`
	Disks   []Disk      `json:"disks,omitempty"`
	GPUs    GPUReport   `json:"gpus,omitzero"`
	Mounts  *MountTable `json:"mounts,omitempty"`
	// Volumes is in the order of the survey's.
	Volumes []VolumeState `json:"volumes,omitempty"`
	Git     Outcome       `json:"git,omitzero"`
	Command Outcome       `json:"command,omitzero"`
	PyTorch Outcome       `json:"pytorch,omitzero"`

	Written Transfer `json:"written,omitzero"`
	// Links is in the order of the meeting's peers.
	Links []Link `json:"links,omitempty"`
}

// Outcome is how a program ended. Missing says that the node does not have it.
type Outcome struct {
	Missing bool   `json:"missing,omitempty"`
	Output  string `json:"output,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Clock bounds how far the node's clock is ahead of the server's.
type Clock struct {
	Least time.Duration `json:"least"`
	Most  time.Duration `json:"most"`
	Error string        `json:"error,omitempty"`
}

// Disk is the room in one of a job's folders.
type Disk struct {
	Name  string `json:"name"`
	Free  int64  `json:"free"`
	Error string `json:"error,omitempty"`
}

// GPUReport is what nvidia-smi says of the instance's devices.
type GPUReport struct {
	Outcome
	Devices []GPUState `json:"devices,omitempty"`
}

// GPUState is one device. Fault is empty for a healthy one.
type GPUState struct {
	UUID    string `json:"uuid"`
	Driver  string `json:"driver"`
	UsedMiB int64  `json:"used_mib"`
	Fault   string `json:"fault,omitempty"`
}

// MountTable is what a node has mounted, and the paths that it mounts at boot.
type MountTable struct {
	Mounted []MountPoint `json:"mounted"`
	AtBoot  []string     `json:"at_boot"`
}

// MountPoint is one mounted file system.
type MountPoint struct {
	Path   string `json:"path"`
	Type   string `json:"type"`
	Source string `json:"source"`
}

// VolumeState says why a volume is not there, or cannot be written.
type VolumeState struct {
	Absent     string `json:"absent,omitempty"`
	Unwritable string `json:"unwritable,omitempty"`
}

// Transfer is an amount of data and its time.
type Transfer struct {
	Bytes int64         `json:"bytes"`
	Took  time.Duration `json:"took"`
}

// Link is the way to one peer. Sees says for each volume whether the peer's file was read.
type Link struct {
	Error   string        `json:"error,omitempty"`
	Latency time.Duration `json:"latency,omitempty"`
	Sent    Transfer      `json:"sent,omitzero"`
	Sees    []bool        `json:"sees,omitempty"`
}

// QuickCheck asks a runner to look at its node before it gets ready.
type QuickCheck struct {
	// GPUs is the number of devices that the instance has for itself.
	GPUs int `json:"gpus,omitempty"`
}
