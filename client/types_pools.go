package client

import "github.com/trainyard/trainyard/jobspec"

// Pool is a set of nodes behind one engine.
type Pool struct {
	Name   string `json:"name"`
	Engine string `json:"engine"`
	// Simulated says that the processes are real and the devices are not.
	Simulated bool `json:"simulated"`
	// Isolation is namespaces, landlock or none.
	Isolation string `json:"isolation"`
	// AllowUnisolated lets members' jobs run although Isolation is none.
	AllowUnisolated bool `json:"allow_unisolated"`
	// Error says why the engine cannot be reached; it is empty if it can.
	Error    string          `json:"error,omitempty"`
	GPUs     jobspec.Decimal `json:"gpus" swaggertype:"number"`
	FreeGPUs jobspec.Decimal `json:"free_gpus" swaggertype:"number"`
	Nodes    []Node          `json:"nodes"`
}

// Node is one machine of a pool.
type Node struct {
	Name     string          `json:"name"`
	CPUs     jobspec.Decimal `json:"cpus" swaggertype:"number"`
	Memory   jobspec.Size    `json:"memory" swaggertype:"string"`
	GPUType  string          `json:"gpu_type"`
	GPUs     jobspec.Decimal `json:"gpus" swaggertype:"number"`
	FreeGPUs jobspec.Decimal `json:"free_gpus" swaggertype:"number"`
	// Unavailable says why the node takes no work; it is empty if it does.
	Unavailable string `json:"unavailable,omitempty"`
}

// PoolChange changes the fields that are set.
type PoolChange struct {
	AllowUnisolated *bool `json:"allow_unisolated,omitempty"`
}

// PoolList is a list of pools.
type PoolList struct {
	Pools []Pool `json:"pools"`
}
