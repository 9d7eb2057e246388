package client

import "github.com/trainyard/trainyard/jobspec"

// QuotaLimits is a workspace's share of a pool. A limit that is absent or null
// is no limit, and 0 is zero.
type QuotaLimits struct {
	// GPUs are guaranteed. What the workspace leaves idle is lent to preemptible jobs.
	GPUs jobspec.Decimal `json:"gpus" swaggertype:"number"`
	// CPUs are guaranteed.
	CPUs jobspec.Decimal `json:"cpus" swaggertype:"number"`
	// Memory is guaranteed.
	Memory    jobspec.Size     `json:"memory" swaggertype:"string"`
	MaxGPUs   *jobspec.Decimal `json:"max_gpus" swaggertype:"number" extensions:"x-nullable"`
	MaxCPUs   *jobspec.Decimal `json:"max_cpus" swaggertype:"number" extensions:"x-nullable"`
	MaxMemory *jobspec.Size    `json:"max_memory" swaggertype:"string" extensions:"x-nullable"`
	// MaxUserGPUs bounds what each member holds at once.
	MaxUserGPUs *jobspec.Decimal `json:"max_user_gpus" swaggertype:"number" extensions:"x-nullable"`
	MaxJobGPUs  *jobspec.Decimal `json:"max_job_gpus" swaggertype:"number" extensions:"x-nullable"`
	// MaxRunTime bounds the max_duration of new jobs, and is given to those without one.
	MaxRunTime *jobspec.Duration `json:"max_run_time" swaggertype:"string" extensions:"x-nullable"`
}

// Quota opens a pool to a workspace.
type Quota struct {
	Workspace string `json:"workspace"`
	Pool      string `json:"pool"`
	QuotaLimits
	// Used is what the workspace's jobs hold now.
	Used Resources `json:"used"`
	// Warnings say which guarantees the pool cannot keep.
	Warnings []string `json:"warnings"`
}

// Resources are amounts of what jobs hold.
type Resources struct {
	GPUs   jobspec.Decimal `json:"gpus" swaggertype:"number"`
	CPUs   jobspec.Decimal `json:"cpus" swaggertype:"number"`
	Memory jobspec.Size    `json:"memory" swaggertype:"string"`
}

// QuotaList is a list of quotas.
type QuotaList struct {
	Quotas []Quota `json:"quotas"`
}
