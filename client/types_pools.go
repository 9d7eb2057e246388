package client

import (
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/jobspec"
)

// Pool is a set of nodes behind one engine.
type Pool struct {
	Name   string `json:"name"`
	Engine string `json:"engine"`
	// Simulated says that the processes are real and the devices are not.
	Simulated bool `json:"simulated"`
	// Images says that the pool runs containers.
	Images bool `json:"images"`
	// Isolation is namespaces, landlock or none.
	Isolation string `json:"isolation"`
	// AllowUnisolated lets members' jobs run although Isolation is none.
	AllowUnisolated bool `json:"allow_unisolated"`
	// Error says why the engine cannot be reached; it is empty if it can.
	Error    string          `json:"error,omitempty"`
	GPUs     jobspec.Decimal `json:"gpus" swaggertype:"number"`
	FreeGPUs jobspec.Decimal `json:"free_gpus" swaggertype:"number"`
	// SharesGPUs says that jobs may ask for a fraction of a GPU. The share is not enforced.
	SharesGPUs bool      `json:"shares_gpus"`
	Order      PoolOrder `json:"order"`
	// MinRunTime protects a job that has just started from preemption.
	MinRunTime jobspec.Duration `json:"min_run_time" swaggertype:"string"`
	// MaxPreemptGrace bounds a preempted job's time from SIGTERM to SIGKILL.
	MaxPreemptGrace jobspec.Duration `json:"max_preempt_grace" swaggertype:"string"`
	// DomainLabel is the node label that names a network domain.
	DomainLabel string `json:"domain_label"`
	// StartTimeout is how long a gang may take to get ready. A pull, and a wait in the cluster's queue, do not count.
	StartTimeout jobspec.Duration `json:"start_timeout" swaggertype:"string"`
	// Places says that the cluster has its own queue and chooses the nodes, so that Trainyard only admits.
	Places bool `json:"places"`
	// NeedsImage says that a job must name an image.
	NeedsImage bool `json:"needs_image"`
	// LosesOutput says that the pool has no shared storage for outputs. OutputRoot is where it keeps them otherwise.
	LosesOutput bool   `json:"loses_output"`
	OutputRoot  string `json:"output_root,omitempty"`
	// OutputRetention is how long outputs are kept after their job has ended. Without one, they last until it is deleted.
	OutputRetention jobspec.Duration `json:"output_retention,omitempty" swaggertype:"string"`
	// Settings are the engine's, as far as they were given. They, Credentials and Mark are shown to account admins who ask for this one pool.
	Settings Settings `json:"settings,omitempty" swaggertype:"object"`
	// Credentials names the secret settings that are set.
	Credentials []string `json:"credentials,omitempty"`
	// Mark is on all that the pool makes in its cluster.
	Mark  string `json:"mark,omitempty"`
	Nodes []Node `json:"nodes"`
	// Maintenance is that which has begun or is planned.
	Maintenance []Maintenance `json:"maintenance,omitempty"`
}

// PoolOrder is how a pool orders its queue.
type PoolOrder string

// The orders.
const (
	FairShare PoolOrder = "fair_share"
	FIFO      PoolOrder = "fifo"
)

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
	// Suspect is set, for account admins, on a node that has failed several users' jobs.
	Suspect *Suspicion `json:"suspect,omitempty"`
	// Labels are the engine's, with AdminLabels laid over them.
	Labels      map[string]string `json:"labels,omitempty"`
	AdminLabels map[string]string `json:"admin_labels,omitempty"`
}

// Suspicion counts the last week's attempts that a node lost, or that met a hardware error on it.
type Suspicion struct {
	Faults int `json:"faults"`
	Users  int `json:"users"`
}

func (s Suspicion) String() string {
	return fmt.Sprintf("failed %d attempts of %d users in the last week", s.Faults, s.Users)
}

// Suspects returns the nodes that are flagged.
func (p Pool) Suspects() []Node {
	return slices.DeleteFunc(slices.Clone(p.Nodes), func(node Node) bool { return node.Suspect == nil })
}

// PoolChange changes the fields that are set.
type PoolChange struct {
	AllowUnisolated *bool             `json:"allow_unisolated,omitempty"`
	Order           *PoolOrder        `json:"order,omitempty"`
	MinRunTime      *jobspec.Duration `json:"min_run_time,omitempty" swaggertype:"string"`
	MaxPreemptGrace *jobspec.Duration `json:"max_preempt_grace,omitempty" swaggertype:"string"`
	// DomainLabel goes back to its default if it is empty.
	DomainLabel *string `json:"domain_label,omitempty"`
	// StartTimeout goes back to its default if it is 0.
	StartTimeout *jobspec.Duration `json:"start_timeout,omitempty" swaggertype:"string"`
	// OutputRetention is for added pools; 0 keeps outputs until their job is deleted.
	OutputRetention *jobspec.Duration `json:"output_retention,omitempty" swaggertype:"string"`
	// Settings changes the engine's settings that it names. Null restores a default, or removes a credential.
	Settings Settings `json:"settings,omitempty" swaggertype:"object"`
}

// LabelChange changes admins' labels on nodes, and leaves the labels that it does not name.
type LabelChange struct {
	Nodes  []string          `json:"nodes" binding:"required"`
	Set    map[string]string `json:"set,omitempty"`
	Remove []string          `json:"remove,omitempty"`
}

// PoolList is a list of pools.
type PoolList struct {
	Pools []Pool `json:"pools"`
}
