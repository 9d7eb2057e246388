package models

import (
	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/jobspec"
)

// Quota opens a pool to a workspace, and sets its share. A nil limit is no limit.
type Quota struct {
	WorkspaceID int64 `gorm:"primaryKey"`
	PoolID      int64 `gorm:"primaryKey"`
	// GPUs, CPUs and Memory are guaranteed.
	GPUs   jobspec.Decimal `gorm:"column:gpus"`
	CPUs   jobspec.Decimal `gorm:"column:cpus"`
	Memory jobspec.Size

	MaxGPUs     *jobspec.Decimal `gorm:"column:max_gpus"`
	MaxCPUs     *jobspec.Decimal `gorm:"column:max_cpus"`
	MaxMemory   *jobspec.Size
	MaxUserGPUs *jobspec.Decimal `gorm:"column:max_user_gpus"`
	MaxJobGPUs  *jobspec.Decimal `gorm:"column:max_job_gpus"`
	MaxRunTime  *jobspec.Duration
}

// TableName overrides GORM, which takes "quota" for a plural.
func (Quota) TableName() string { return "quotas" }

// QuotasIn returns a pool's quotas.
func (q Queries) QuotasIn(poolID int64) ([]Quota, error) {
	return all[Quota](q.orm.Where("pool_id = ?", poolID).Order("workspace_id"))
}

// SetQuota opens a pool to a workspace, or replaces its share.
func (tx *Tx) SetQuota(quota Quota) error {
	tx.Notify(PoolTopic(quota.PoolID))
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&quota).Error
}

// DeleteQuota closes a pool to a workspace, or returns ErrNotFound.
func (tx *Tx) DeleteQuota(workspaceID, poolID int64) error {
	tx.Notify(PoolTopic(poolID))
	result := tx.orm.Where("workspace_id = ? AND pool_id = ?", workspaceID, poolID).Delete(&Quota{})
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	return result.Error
}
