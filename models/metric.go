package models

import (
	"time"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// MetricSeries is the encoded history of one value of a job.
type MetricSeries struct {
	JobID int64 `gorm:"primaryKey"`
	// Instance is empty for a value that was read from the logs.
	Instance string `gorm:"primaryKey"`
	Name     string `gorm:"primaryKey"`
	Data     []byte
}

// MetricSeries returns a job's series: all, or those of some instances.
func (q Queries) MetricSeries(jobID int64, instances ...string) ([]MetricSeries, error) {
	query := q.orm.Where("job_id = ?", jobID)
	if len(instances) > 0 {
		query = query.Where("instance IN ?", instances)
	}
	return all[MetricSeries](query)
}

// SaveMetricSeries adds or replaces series of locked jobs.
func (tx *Tx) SaveMetricSeries(rows []MetricSeries) error {
	const perStatement = 32 // rows are up to tens of kilobytes
	if len(rows) == 0 {
		return nil
	}
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).CreateInBatches(rows, perStatement).Error
}

// LockFreeJobs locks those of the jobs that no one holds, so it never waits and
// cannot deadlock. It maps each job that exists to whether it was locked.
func (tx *Tx) LockFreeJobs(ids []int64) (map[int64]bool, error) {
	var existing, locked []int64
	if err := tx.orm.Model(&Job{}).Where("id IN ?", ids).Pluck("id", &existing).Error; err != nil {
		return nil, err
	}
	err := tx.lockedIfFree().Model(&Job{}).Where("id IN ?", ids).Pluck("id", &locked).Error
	held := map[int64]bool{}
	for _, id := range existing {
		held[id] = false
	}
	for _, id := range locked {
		held[id] = true
	}
	return held, err
}

// JobCount is how many of a pool's jobs are in a state.
type JobCount struct {
	PoolID int64
	State  client.JobState
	Jobs   int64
}

// CountUnfinishedJobs counts the jobs of every workspace that have not ended. It is for monitoring.
func (q Queries) CountUnfinishedJobs() ([]JobCount, error) { return q.countJobs("finished_at IS NULL") }

// CountEndedJobs counts the others, which means reading them all.
func (q Queries) CountEndedJobs() ([]JobCount, error) { return q.countJobs("NOT " + unfinished) }

func (q Queries) countJobs(condition string) ([]JobCount, error) {
	return all[JobCount](q.orm.Table("jobs").Select("pool_id, state, COUNT(*) AS jobs").Where(condition).Group("pool_id, state"))
}

// OldestQueued returns when a pool's oldest queued job was submitted, or ErrNotFound.
func (q Queries) OldestQueued(poolID int64) (time.Time, error) {
	job, err := one[Job](q.orm.Select("created_at").Where("pool_id = ? AND state = 'queued'", poolID).Order("id"))
	if err != nil {
		return time.Time{}, err
	}
	return job.CreatedAt, nil
}
