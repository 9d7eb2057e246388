package models

import (
	"errors"
	"strconv"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// LogTopic fires when a job has new lines, finished or not.
func LogTopic(jobID int64) string { return "log:" + strconv.FormatInt(jobID, 10) }

// LogSource is the output of one attempt of one instance. It exists once
// something is printed.
type LogSource struct {
	ID       int64
	JobID    int64
	Attempt  int
	Instance string
	// Revision rises with each change to the source or its blocks.
	Revision            int64
	NextLine            int64
	FirstTime, LastTime int64
	// Bytes is the printed size of the lines that are stored, and Missing counts the others.
	Bytes   int64
	Missing int64
	// OpenLines is an encoded logs.Batch with the unfinished lines, or empty.
	OpenLines []byte
}

// ErrStale is for a change that was worked out from an older revision.
var ErrStale = errors.New("the log was changed by someone else")

// LogSource returns a source, or ErrNotFound if it has printed nothing.
func (q Queries) LogSource(jobID int64, attempt int, instance string) (*LogSource, error) {
	return one[LogSource](q.orm.Where("job_id = ? AND attempt = ? AND instance = ?", jobID, attempt, Storable(instance)))
}

// LogSources returns a job's sources.
func (q Queries) LogSources(jobID int64) ([]LogSource, error) {
	return all[LogSource](q.orm.Where("job_id = ?", jobID).Order("id"))
}

// LogSourcesWithin returns some sources that began before a time, in Unix microseconds,
// of a workspace's jobs that are within reach. The newest job's come first.
func (q Queries) LogSourcesWithin(workspaceID int64, reach Reach, before int64, limit int) ([]LogSource, error) {
	jobs := reach.filter(q.orm.Model(&Job{}).Select("id").Where("workspace_id = ?", workspaceID))
	return all[LogSource](plannedAfresh(q.orm, "log_sources").Where("job_id IN (?) AND first_time < ?", jobs, before).Order("job_id DESC, id DESC").Limit(limit))
}

// SaveLogSource stores a source and raises its revision, or returns ErrStale.
// It holds the row until the commit, so it comes before any change to blocks.
func (tx *Tx) SaveLogSource(source *LogSource) error {
	tx.Notify(LogTopic(source.JobID))
	source.Revision++
	var result *gorm.DB
	if source.ID == 0 {
		result = tx.orm.Clauses(clause.OnConflict{DoNothing: true}).Create(source)
	} else {
		result = tx.orm.Exec(`UPDATE log_sources SET revision = ?, next_line = ?, first_time = ?, last_time = ?,
			bytes = ?, missing = ?, open_lines = ? WHERE id = ? AND revision = ?`,
			source.Revision, source.NextLine, source.FirstTime, source.LastTime,
			source.Bytes, source.Missing, source.OpenLines, source.ID, source.Revision-1)
	}
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrStale
	}
	return result.Error
}

// LockLogSource returns a source and holds it until the commit.
func (tx *Tx) LockLogSource(id int64) (*LogSource, error) {
	return one[LogSource](tx.locked().Where("id = ?", id))
}

// DeleteLogSources deletes a job's sources with their blocks, and reports whether there were any.
func (tx *Tx) DeleteLogSources(jobID int64) (bool, error) {
	result := tx.orm.Where("job_id = ?", jobID).Delete(&LogSource{})
	return result.RowsAffected > 0, result.Error
}

// JobsWithLogsEndedBefore returns the ids of a workspace's jobs that still have logs.
func (q Queries) JobsWithLogsEndedBefore(workspaceID int64, moment time.Time) (ids []int64, err error) {
	err = plannedAfresh(q.orm, "jobs").Where("workspace_id = ? AND finished_at < ?", workspaceID, moment).
		Where("EXISTS (SELECT 1 FROM log_sources WHERE job_id = jobs.id)").Order("id").Pluck("id", &ids).Error
	return ids, err
}

// LogUse is how much printed text a job has stored.
type LogUse struct {
	JobID, WorkspaceID int64
	Bytes              int64
}

// JobsOverLogLimit returns the jobs that store more than their workspace's
// limit, or than the usual one. With ids, it looks only at those jobs.
func (q Queries) JobsOverLogLimit(usual int64, ids []int64) ([]LogUse, error) {
	query := q.orm.Table("log_sources").
		Select("job_id, jobs.workspace_id, CAST(SUM(bytes) AS BIGINT) AS bytes").
		Joins("JOIN jobs ON jobs.id = job_id LEFT JOIN log_settings ON log_settings.workspace_id = jobs.workspace_id").
		Group("job_id, jobs.workspace_id").Having("SUM(bytes) > COALESCE(MAX(max_job_bytes), ?)", usual).Order("job_id")
	if len(ids) > 0 {
		return inChunks[LogUse](query, "job_id", ids)
	}
	return all[LogUse](query)
}

// LogSettings is how much output a workspace keeps, once someone has chosen.
type LogSettings struct {
	WorkspaceID   int64 `gorm:"primaryKey"`
	RetentionDays int
	MaxJobBytes   int64
}

// LogSettings returns a workspace's settings, or ErrNotFound.
func (q Queries) LogSettings(workspaceID int64) (*LogSettings, error) {
	return one[LogSettings](q.orm.Where("workspace_id = ?", workspaceID))
}

// LogRetentions returns the settings of the workspaces whose logs expire.
func (q Queries) LogRetentions() ([]LogSettings, error) {
	return all[LogSettings](q.orm.Where("retention_days > 0"))
}

// SaveLogSettings stores a workspace's settings.
func (tx *Tx) SaveLogSettings(settings *LogSettings) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(settings).Error
}
