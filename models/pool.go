package models

import (
	"time"

	"gorm.io/gorm/clause"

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
	PoolStatus
	CreatedAt time.Time
}

// PoolStatus is what the pool's engine last reported, kept so that every
// replica can check a job against it.
type PoolStatus struct {
	Images    bool
	Simulated bool
	Isolation string
	Error     string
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
}

// GPU is one device of a node.
type GPU struct {
	Type    string       `json:"type"`
	Memory  jobspec.Size `json:"memory,omitempty"`
	Foreign bool         `json:"foreign,omitempty"`
}

// Quota opens a pool to a workspace.
type Quota struct {
	WorkspaceID int64 `gorm:"primaryKey"`
	PoolID      int64 `gorm:"primaryKey"`
}

// TableName overrides GORM, which takes "quota" for a plural.
func (Quota) TableName() string { return "quotas" }

// Pools returns every pool, by name.
func (q Queries) Pools() ([]Pool, error) { return all[Pool](q.orm.Order("name")) }

// Pool returns a pool by id.
func (q Queries) Pool(id int64) (*Pool, error) { return one[Pool](q.orm.Where("id = ?", id)) }

// PoolNamed returns a pool by name.
func (q Queries) PoolNamed(name string) (*Pool, error) {
	return one[Pool](q.orm.Where("name = ?", name))
}

// PoolsOf returns the pools that a workspace may use, by name.
func (q Queries) PoolsOf(workspaceID int64) ([]Pool, error) {
	return all[Pool](q.orm.Where("id IN (SELECT pool_id FROM quotas WHERE workspace_id = ?)", workspaceID).Order("name"))
}

// Nodes returns a pool's nodes, by name.
func (q Queries) Nodes(poolID int64) ([]Node, error) {
	return all[Node](q.orm.Where("pool_id = ?", poolID).Order("name"))
}

// CreatePool stores a new pool, or returns ErrDuplicate.
func (tx *Tx) CreatePool(pool *Pool) error { return tx.orm.Create(pool).Error }

// SavePoolSettings stores what an admin may change.
func (tx *Tx) SavePoolSettings(pool *Pool) error {
	tx.Notify(PoolTopic(pool.ID))
	return tx.orm.Model(pool).Select("host", "allow_unisolated").Updates(pool).Error
}

// SetPoolStatus stores what a pool's engine reported.
func (tx *Tx) SetPoolStatus(poolID int64, status PoolStatus) error {
	return tx.orm.Model(&Pool{ID: poolID}).Select("images", "simulated", "isolation", "error").
		Updates(Pool{PoolStatus: status}).Error
}

// SetNodes replaces a pool's nodes.
func (tx *Tx) SetNodes(poolID int64, nodes []Node) error {
	if err := tx.orm.Where("pool_id = ?", poolID).Delete(&Node{}).Error; err != nil || len(nodes) == 0 {
		return err
	}
	return tx.orm.CreateInBatches(nodes, insertBatch).Error
}

// SetQuota opens a pool to a workspace.
func (tx *Tx) SetQuota(quota Quota) error {
	tx.Notify(PoolTopic(quota.PoolID))
	return tx.orm.Clauses(clause.OnConflict{DoNothing: true}).Create(&quota).Error
}
