package client

import (
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// StorageKind says what is behind a storage.
type StorageKind string

// The kinds of storage.
const (
	NFS         StorageKind = "nfs"
	BlockDevice StorageKind = "block"
	HostPath    StorageKind = "host"
	PVC         StorageKind = "pvc"
)

// StorageKinds lists every kind of storage.
var StorageKinds = []StorageKind{NFS, BlockDevice, HostPath, PVC}

// NewStorage registers storage that the nodes have mounted.
type NewStorage struct {
	Name string      `json:"name" binding:"required"`
	Kind StorageKind `json:"kind" binding:"required"`
	// Source is SERVER:/EXPORT for nfs, the device for block, the claim's name for pvc, and empty for host.
	Source string `json:"source,omitempty"`
	// MountPath is where it is mounted on the nodes.
	MountPath   string `json:"mount_path" binding:"required"`
	ReadOnly    bool   `json:"read_only,omitempty"`
	Description string `json:"description,omitempty"`
}

// StorageChange changes the fields that are set.
type StorageChange struct {
	Source      *string `json:"source,omitempty"`
	MountPath   *string `json:"mount_path,omitempty"`
	ReadOnly    *bool   `json:"read_only,omitempty"`
	Description *string `json:"description,omitempty"`
}

// Storage is registered storage, as account admins see it.
type Storage struct {
	Name        string         `json:"name"`
	Kind        StorageKind    `json:"kind"`
	Source      string         `json:"source"`
	MountPath   string         `json:"mount_path"`
	ReadOnly    bool           `json:"read_only"`
	Description string         `json:"description"`
	Grants      []StorageGrant `json:"grants"`
	CreatedAt   time.Time      `json:"created_at"`
	// MountCommand mounts it on a node, as root, and Fstab is its line of /etc/fstab. A host path and a claim have neither.
	MountCommand string `json:"mount_command,omitempty"`
	Fstab        string `json:"fstab,omitempty"`
	// WriteSpeed is what a readiness check last measured, in MB/s.
	WriteSpeed int64      `json:"write_mb_s,omitempty"`
	MeasuredAt *time.Time `json:"measured_at,omitempty"`
}

// StorageList is all registered storage, by name.
type StorageList struct {
	Storage []Storage `json:"storage"`
}

// StorageTerms are what a workspace gets of a storage.
type StorageTerms struct {
	// Folder is relative to the storage's top. With none, the workspace gets all of it.
	Folder   string `json:"folder,omitempty"`
	ReadOnly bool   `json:"read_only,omitempty"`
	// Open shows the whole folder to each of the workspace's jobs, at its path on the nodes. Otherwise a job gets only the datasets that it names.
	Open bool `json:"open,omitempty"`
}

// StorageGrant lets a workspace use a storage.
type StorageGrant struct {
	Workspace string `json:"workspace"`
	StorageTerms
}

// GrantedStorage is a storage as a workspace's members see it.
type GrantedStorage struct {
	Name string      `json:"name"`
	Kind StorageKind `json:"kind"`
	// Path is the granted folder, on the nodes.
	Path     string `json:"path"`
	ReadOnly bool   `json:"read_only"`
	// Open says that every job sees the folder at Path, and not only its datasets.
	Open        bool   `json:"open"`
	Description string `json:"description"`
}

// GrantedStorageList is the storage that a workspace may use, by name.
type GrantedStorageList struct {
	Storage []GrantedStorage `json:"storage"`
}

// StorageQuestion asks what storage a checkpoint needs.
type StorageQuestion struct {
	// Checkpoint is a size, and Within a length of time.
	Checkpoint string `form:"checkpoint"`
	Within     string `form:"within"`
	// K is from 6 to 8, and 8 by default.
	K float64 `form:"k"`
	// Tiers are in MB/s per TiB, besides 500 and 1000.
	Tiers []int `form:"tier"`
	// Measured is a speed in MB/s to compare with.
	Measured int64 `form:"measured"`
}

// StoragePlan is what a checkpoint needs. As everywhere, GB means GiB, and so do MB and TB mean MiB and TiB.
type StoragePlan struct {
	Checkpoint jobspec.Size      `json:"checkpoint" swaggertype:"string"`
	Within     jobspec.Duration  `json:"within" swaggertype:"string"`
	K          float64           `json:"k"`
	Bandwidth  int64             `json:"bandwidth_mb_s"`
	Tiers      []TierPlan        `json:"tiers"`
	Measured   []SpeedComparison `json:"measured"`
}

// TierPlan is the smallest capacity of a tier that is enough, and the bandwidth that it gives.
type TierPlan struct {
	Tier      int     `json:"mb_s_per_tib"`
	Capacity  float64 `json:"capacity_tb"`
	Bandwidth int64   `json:"bandwidth_mb_s"`
}

// SpeedComparison holds a measured speed against a plan.
type SpeedComparison struct {
	// Storage is empty for the speed that came with the question.
	Storage    string     `json:"storage,omitempty"`
	Speed      int64      `json:"write_mb_s"`
	MeasuredAt *time.Time `json:"measured_at,omitempty"`
	Enough     bool       `json:"enough"`
	// Takes is how long a checkpoint takes at this speed.
	Takes jobspec.Duration `json:"takes" swaggertype:"string"`
}
