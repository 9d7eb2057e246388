package models

import (
	"cmp"
	"time"

	"gorm.io/gorm/clause"
)

// StoredOutput is an output folder on an added pool's shared storage.
type StoredOutput struct {
	// JobID is that of the job that made the folder.
	JobID               int64 `gorm:"primaryKey;autoIncrement:false"`
	PoolID, WorkspaceID int64
	// Workspace and Owner are the names by which the engine knew the job.
	Workspace, Owner string
	Location         string
	OutputSize
	// ExpiredAt is set before the folder is deleted, and Cleared once the engine confirms it.
	ExpiredAt *time.Time
	Cleared   bool
}

// OutputSize is what a runner last found in a folder.
type OutputSize struct {
	Bytes, Files int64
	// AtLeast says that the count was cut short.
	AtLeast    bool
	MeasuredAt *time.Time
}

// FolderID names the job's output folder.
func (j *Job) FolderID() int64 { return cmp.Or(j.OutputID, j.ID) }

// StoredOutputs returns folders by their ids, of which there are at most a page.
func (q Queries) StoredOutputs(ids []int64) ([]StoredOutput, error) {
	return all[StoredOutput](q.orm.Where("job_id IN ?", ids))
}

// FolderEnd returns when the last job of a folder ended, or nil if one has not.
func (q Queries) FolderEnd(job *Job) (end *time.Time, err error) {
	jobs, err := all[Job](ofFolder(q.orm.Select("id", "finished_at"), job))
	for _, user := range jobs {
		if user.FinishedAt == nil {
			return nil, err
		}
		if end == nil || user.FinishedAt.After(*end) {
			end = user.FinishedAt
		}
	}
	return end, err
}

// OutputsDue returns some of a pool's folders that are not cleared, and that no job has used since a time.
func (q Queries) OutputsDue(poolID int64, since time.Time, afterID int64, limit int) ([]StoredOutput, error) {
	const unused = "NOT EXISTS (SELECT 1 FROM jobs WHERE (finished_at IS NULL OR finished_at > ?) AND "
	return all[StoredOutput](q.orm.Where("pool_id = ? AND job_id > ? AND NOT cleared", poolID, afterID).
		Where("expired_at IS NOT NULL OR ("+unused+"jobs.id = stored_outputs.job_id) AND "+
			unused+"output_id <> 0 AND output_id = stored_outputs.job_id))", since, since).
		Order("job_id").Limit(limit))
}

// AddStoredOutput records a folder, unless it is known.
func (tx *Tx) AddStoredOutput(folder StoredOutput) error {
	return tx.orm.Clauses(clause.OnConflict{DoNothing: true}).Create(&folder).Error
}

// SetOutputSize stores a folder's size.
func (tx *Tx) SetOutputSize(id int64, size OutputSize) error {
	return tx.orm.Model(&StoredOutput{JobID: id}).Select("bytes", "files", "at_least", "measured_at").Updates(StoredOutput{OutputSize: size}).Error
}

// SaveOutputExpiry stores how far a folder's deletion has come.
func (tx *Tx) SaveOutputExpiry(folder *StoredOutput) error {
	return tx.orm.Model(folder).Select("expired_at", "cleared").Updates(folder).Error
}

// ForgetClearedOutputs drops the records of deleted folders whose jobs are gone too.
func (tx *Tx) ForgetClearedOutputs(poolID int64) error {
	return tx.orm.Exec(`DELETE FROM stored_outputs WHERE pool_id = ? AND cleared
		AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = stored_outputs.job_id)
		AND NOT EXISTS (SELECT 1 FROM jobs WHERE output_id <> 0 AND output_id = stored_outputs.job_id)`, poolID).Error
}
