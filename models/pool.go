package models

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// LocalPool is the name of the pool that the first start creates, and of its engine.
const LocalPool = "local"

// Pool is a set of nodes behind one engine.
type Pool struct {
	ID     int64
	Name   string
	Engine string
	// Host names the one machine that a local pool belongs to.
	Host            string
	AllowUnisolated bool
	// NodeLabels are admins' labels, by node. They are kept apart from the nodes,
	// which each report of the engine replaces.
	NodeLabels map[string]map[string]string `gorm:"serializer:json"`
	Connection
	PoolPolicy
	PoolStatus
	CheckSettings client.CheckSettings `gorm:"serializer:json"`
	// Removed pools are left out of every query but that by id.
	Removed   bool
	CreatedAt time.Time
}

// PoolPolicy is how a pool orders and preempts. What is nil or empty has its default.
type PoolPolicy struct {
	FIFO            bool `gorm:"column:fifo"`
	MinRunTime      *jobspec.Duration
	MaxPreemptGrace *jobspec.Duration
	DomainLabel     string
	StartTimeout    jobspec.Duration
	// OutputRetention is 0 where outputs are kept until their job is deleted.
	OutputRetention jobspec.Duration
}

// PoolStatus is what the pool's engine last reported, kept so that every
// replica can check a job against it.
type PoolStatus struct {
	Images      bool
	SharesGPUs  bool `gorm:"column:shares_gpus"`
	Simulated   bool
	Isolation   string
	NeedsImage  bool
	Places      bool
	LosesOutput bool
	OutputRoot  string
	Error       string
}

// Node is one machine of a pool, as its engine last reported it.
type Node struct {
	PoolID      int64           `gorm:"primaryKey"`
	Name        string          `gorm:"primaryKey"`
	CPUs        jobspec.Decimal `gorm:"column:cpus"`
	Memory      jobspec.Size
	GPUs        []GPU             `gorm:"column:gpus;serializer:json;not null"`
	Labels      map[string]string `gorm:"serializer:json;not null"`
	Unavailable string
	// ForeignCPUs and ForeignMemory are what others use.
	ForeignCPUs   jobspec.Decimal `gorm:"column:foreign_cpus"`
	ForeignMemory jobspec.Size
}

// GPU is one device of a node.
type GPU struct {
	Type    string       `json:"type"`
	Memory  jobspec.Size `json:"memory,omitempty"`
	Foreign bool         `json:"foreign,omitempty"`
}

// GPUType returns the type of the node's GPUs. A node that mixes types has all their names.
func (n *Node) GPUType() string {
	var types []string
	for _, gpu := range n.GPUs {
		if !slices.Contains(types, gpu.Type) {
			types = append(types, gpu.Type)
		}
	}
	return strings.Join(types, ", ")
}

// LabelsOf returns the engine's labels for a node, with admins' laid over them.
func (p *Pool) LabelsOf(node *Node) map[string]string {
	if len(p.NodeLabels[node.Name]) == 0 {
		return node.Labels
	}
	labels := map[string]string{}
	maps.Copy(labels, node.Labels)
	maps.Copy(labels, p.NodeLabels[node.Name])
	return labels
}

// Pools returns every pool, by name.
func (q Queries) Pools() ([]Pool, error) { return all[Pool](q.orm.Where("NOT removed").Order("name")) }

// Pool returns a pool by id.
func (q Queries) Pool(id int64) (*Pool, error) { return one[Pool](q.orm.Where("id = ?", id)) }

// PoolNamed returns a pool by name.
func (q Queries) PoolNamed(name string) (*Pool, error) {
	return one[Pool](q.orm.Where("name = ? AND NOT removed", name))
}

// PoolsOf returns the pools that any of the workspaces may use, by name.
func (q Queries) PoolsOf(workspaceIDs ...int64) ([]Pool, error) {
	return all[Pool](q.orm.Where("NOT removed AND id IN (SELECT pool_id FROM quotas WHERE workspace_id IN ?)", workspaceIDs).Order("name"))
}

// Nodes returns a pool's nodes, by name.
func (q Queries) Nodes(poolID int64) ([]Node, error) {
	return all[Node](q.orm.Where("pool_id = ?", poolID).Order("name"))
}

// CreatePool stores a new pool, or returns ErrDuplicate.
func (tx *Tx) CreatePool(pool *Pool) error {
	tx.Notify(PoolsTopic)
	return tx.orm.Create(pool).Error
}

// LockPool returns a pool by name and holds it until the commit.
func (tx *Tx) LockPool(name string) (*Pool, error) {
	return one[Pool](tx.locked().Where("name = ? AND NOT removed", Storable(name)))
}

// SavePoolSettings stores what an admin may change.
func (tx *Tx) SavePoolSettings(pool *Pool) error {
	tx.Notify(PoolTopic(pool.ID))
	return tx.orm.Model(pool).Select("host", "allow_unisolated", "fifo", "min_run_time", "max_preempt_grace", "domain_label", "node_labels",
		"start_timeout", "output_retention").Updates(pool).Error
}

// SetPoolStatus stores what a pool's engine reported.
func (tx *Tx) SetPoolStatus(poolID int64, status PoolStatus) error {
	tx.Notify(PoolStatusTopic(poolID))
	return tx.orm.Model(&Pool{ID: poolID}).
		Select("images", "shares_gpus", "simulated", "isolation", "needs_image", "places", "loses_output", "output_root", "error").
		Updates(Pool{PoolStatus: status}).Error
}

// SetNodes replaces a pool's nodes.
func (tx *Tx) SetNodes(poolID int64, nodes []Node) error {
	if err := tx.orm.Where("pool_id = ?", poolID).Delete(&Node{}).Error; err != nil || len(nodes) == 0 {
		return err
	}
	return tx.orm.CreateInBatches(nodes, insertBatch).Error
}
