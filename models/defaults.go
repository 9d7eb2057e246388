package models

import "github.com/trainyard/trainyard/jobspec"

// Defaults fill in what a workspace's jobs leave out. A zero field sets nothing.
type Defaults struct {
	Pool string `json:"pool,omitempty"`
	// ImageID is a shared image's. It is for pools that run containers.
	ImageID int64 `json:"image_id,omitempty"`
	// Secrets are names, looked up for each job's owner. One that they lack is left out.
	Secrets    []string           `json:"secrets,omitempty"`
	Visibility jobspec.Visibility `json:"visibility,omitempty"`
	// Cache is the folder for pip's cache and HF_HOME. It may not exist yet.
	Cache *Place `json:"cache,omitempty"`
}

// SaveDefaults stores the defaults of a locked workspace.
func (tx *Tx) SaveDefaults(workspace *Workspace) error {
	return tx.orm.Model(workspace).Select("defaults").Updates(workspace).Error
}
