package client

import (
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// PoolJob is a job as everyone who shares its pool sees it.
type PoolJob struct {
	// Hidden marks a job that the caller may not read. It has no id, name, owner or workspace.
	Hidden    bool   `json:"hidden"`
	ID        int64  `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Owner     string `json:"owner,omitempty"`
	Workspace string `json:"workspace,omitempty"`

	Instances int `json:"instances"`
	// GPUs are those of the whole gang.
	GPUs        jobspec.Decimal `json:"gpus" swaggertype:"number"`
	Priority    int             `json:"priority"`
	Preemptible bool            `json:"preemptible"`
	CreatedAt   time.Time       `json:"created_at"`
}

// PoolPage selects a part of a pool's nodes or queue.
type PoolPage struct {
	Offset int `form:"offset"`
	// Limit is 100 unless it is given, and at most 1000.
	Limit int `form:"limit"`
}

// NodeState is what a node can be used for.
type NodeState string

// The states of a node.
const (
	NodeIdle        NodeState = "idle"
	NodePartlyUsed  NodeState = "partly_used"
	NodeFull        NodeState = "full"
	NodeReserved    NodeState = "reserved"
	NodeUnavailable NodeState = "unavailable"
)

// NodeStates lists the states of a node.
var NodeStates = []NodeState{NodeIdle, NodePartlyUsed, NodeFull, NodeReserved, NodeUnavailable}

// MapFilter narrows a pool's map.
type MapFilter struct {
	// Query matches part of a node's name, its GPU type or a label written as name=value, in any case.
	Query string    `form:"q"`
	State NodeState `form:"state"`
	PoolPage
}

// PoolMap says who holds what on a page of a pool's nodes.
type PoolMap struct {
	// Total counts the nodes that match the filter, on all pages.
	Total int `json:"total"`
	// Counts has the number of nodes in each state, of those that match q.
	Counts map[NodeState]int `json:"counts"`
	Nodes  []MapNode         `json:"nodes"`
	// Jobs are those that this page refers to, by index.
	Jobs []PoolJob `json:"jobs"`
	// Reservation is null unless nodes are kept for the job at the head of the queue.
	Reservation *Reservation `json:"reservation" extensions:"x-nullable"`
}

// MapNode is a node with what is on it.
type MapNode struct {
	Node
	State   NodeState `json:"state"`
	Devices []Device  `json:"devices"`
	// Holds has an entry for each instance on the node, with or without GPUs.
	Holds []Hold `json:"holds"`
}

// Holders adds up the node's holds by job, without their devices.
func (n MapNode) Holders() (holders []Hold) {
	for _, hold := range n.Holds {
		at := slices.IndexFunc(holders, func(holder Hold) bool { return holder.Job == hold.Job })
		if at < 0 {
			at, holders = len(holders), append(holders, Hold{Job: hold.Job})
		}
		holders[at].GPUs += hold.GPUs
		holders[at].CPUs += hold.CPUs
		holders[at].Memory += hold.Memory
	}
	return holders
}

// Device is one GPU. Its index is its place in the list.
type Device struct {
	// Used is the part that jobs were given, from 0 to 1. A fraction's share is not enforced.
	Used jobspec.Decimal `json:"used" swaggertype:"number"`
	// Outside says that a process which Trainyard did not start is using it.
	Outside bool `json:"outside"`
}

// Hold is what one instance was given.
type Hold struct {
	// Job is an index into the map's jobs.
	Job     int   `json:"job"`
	Devices []int `json:"devices"`
	Resources
}

// Share returns how much of each of its devices the instance was given.
func (h Hold) Share() jobspec.Decimal { return min(h.GPUs, jobspec.One) }

// Reservation keeps room for the job at the head of the queue.
type Reservation struct {
	// Job is an index into the map's jobs.
	Job int `json:"job"`
	// Nodes counts the reserved nodes, on all pages.
	Nodes int `json:"nodes"`
	// EstimatedStart is null where run limits allow no estimate.
	EstimatedStart *time.Time `json:"estimated_start" extensions:"x-nullable"`
}

// PoolQueue is a page of a pool's waiting jobs: those with a place in their order, and then the rest.
type PoolQueue struct {
	// Total counts the waiting jobs, on all pages.
	Total int          `json:"total"`
	Jobs  []QueueEntry `json:"jobs"`
}

// QueueEntry is a waiting job.
type QueueEntry struct {
	PoolJob
	Waiting Waiting `json:"waiting"`
}
