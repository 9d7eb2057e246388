package models

import "fmt"

// Inputs are the assets that a job's names stood for at submit. They never change.
type Inputs struct {
	// Datasets and Secrets hold the assets' ids, in the order of the spec's lists.
	Datasets []int64 `json:"datasets,omitempty"`
	Secrets  []int64 `json:"secrets,omitempty"`
	Code     int64   `json:"code,omitempty"`
	// Inspection is set only for the jobs of a readiness check.
	Inspection *Inspection `json:"inspection,omitempty"`
}

// Inspection names a job's check, and the storage that it is shown whole.
type Inspection struct {
	Check   int64   `json:"check"`
	Storage []int64 `json:"storage,omitempty"`
}

// JobTag lets a list find a job by one of its spec's tags.
type JobTag struct {
	JobID       int64  `gorm:"primaryKey"`
	Tag         string `gorm:"primaryKey"`
	WorkspaceID int64
}

// storeInputs writes the rows that go with a new job.
func (tx *Tx) storeInputs(job *Job) error {
	if err := tx.GiveAssets(job, job.Given); err != nil || len(job.Spec.Tags) == 0 {
		return err
	}
	rows := make([]JobTag, len(job.Spec.Tags))
	for i, tag := range job.Spec.Tags {
		rows[i] = JobTag{JobID: job.ID, Tag: tag, WorkspaceID: job.WorkspaceID}
	}
	return tx.orm.Create(rows).Error
}

// SaveCommit stores the commit of a locked job.
func (tx *Tx) SaveCommit(job *Job) error {
	tx.Notify(JobTopic(job.ID))
	return tx.orm.Model(job).Select("code_commit").Updates(job).Error
}

// spreadInputs gives the rest of a new array the assets and tags of its first job.
func (tx *Tx) spreadInputs(first *Job) error {
	const others = " FROM %s JOIN jobs ON array_id <> 0 AND array_id = job_id AND id <> job_id WHERE job_id = ?"
	if len(first.Given) > 0 {
		if err := tx.orm.Exec("INSERT INTO job_assets (job_id, asset_id) SELECT id, asset_id"+fmt.Sprintf(others, "job_assets"), first.ID).Error; err != nil {
			return err
		}
	}
	if len(first.Spec.Tags) == 0 {
		return nil
	}
	return tx.orm.Exec("INSERT INTO job_tags (job_id, tag, workspace_id) SELECT id, tag, jobs.workspace_id"+fmt.Sprintf(others, "job_tags"), first.ID).Error
}

// CommitOfArray returns the commit that one of an array's jobs has recorded, or "".
func (q Queries) CommitOfArray(arrayID int64) (commit string, err error) {
	err = inArray(q.orm.Table("jobs"), arrayID).Select("COALESCE(MAX(code_commit), '')").Scan(&commit).Error
	return commit, err
}
