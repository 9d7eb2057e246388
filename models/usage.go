package models

import (
	"errors"
	"time"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/jobspec"
)

// PastUse is the fading average of the GPUs that a workspace's ended attempts
// held on a pool. Fair share goes by it.
type PastUse struct {
	PoolID      int64   `gorm:"primaryKey"`
	WorkspaceID int64   `gorm:"primaryKey"`
	GPUs        float64 `gorm:"column:gpus"`
	MeasuredAt  time.Time
}

// PastUses returns each workspace's past use of a pool.
func (q Queries) PastUses(poolID int64) ([]PastUse, error) {
	return all[PastUse](q.orm.Where("pool_id = ?", poolID))
}

// PastUse returns one workspace's past use of a pool, which may be none.
func (q Queries) PastUse(poolID, workspaceID int64) (*PastUse, error) {
	use, err := one[PastUse](q.orm.Where("pool_id = ? AND workspace_id = ?", poolID, workspaceID))
	if errors.Is(err, ErrNotFound) {
		return &PastUse{PoolID: poolID, WorkspaceID: workspaceID}, nil
	}
	return use, err
}

// SavePastUse stores a past use. Only the holder of the pool's lease does.
func (tx *Tx) SavePastUse(use *PastUse) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(use).Error
}

// SplitByHour calls add with each hour of the clock, in UTC, in which some GPUs
// were held, and the GPU hours that fall in it.
func SplitByHour(gpus jobspec.Decimal, from, to time.Time, add func(hour time.Time, gpuHours float64) error) error {
	for from = from.UTC(); from.Before(to); {
		hour := from.Truncate(time.Hour)
		length := min(hour.Add(time.Hour).Sub(from), to.Sub(from))
		if err := add(hour, length.Hours()*float64(gpus)/float64(jobspec.One)); err != nil {
			return err
		}
		from = from.Add(length)
	}
	return nil
}

// AddGPUHours books the GPUs that a job's ended attempt held.
func (tx *Tx) AddGPUHours(job *Job, gpus jobspec.Decimal, from, to time.Time) error {
	return SplitByHour(gpus, from, to, func(hour time.Time, gpuHours float64) error {
		return tx.orm.Exec(`INSERT INTO gpu_hours (hour, workspace_id, workspace, username, pool, hours)
			VALUES (?, ?, (SELECT name FROM workspaces WHERE id = ?), (SELECT username FROM users WHERE id = ?), ?, ?)
			ON CONFLICT (hour, workspace_id, username, pool) DO UPDATE SET hours = gpu_hours.hours + excluded.hours`,
			hour, job.WorkspaceID, job.WorkspaceID, job.OwnerID, job.Spec.Pool, gpuHours).Error
	})
}
