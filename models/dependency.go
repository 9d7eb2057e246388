package models

import (
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// deletedJob keeps how a job ended, so that deleting it changes nothing for the
// jobs that depend on it.
type deletedJob struct {
	ID          int64 `gorm:"autoIncrement:false"`
	WorkspaceID int64
	ArrayID     int64
	State       client.JobState
}

// KeepEnding records how a job that is about to be deleted has ended.
func (tx *Tx) KeepEnding(job *Job) error {
	return tx.orm.Create(&deletedJob{ID: job.ID, WorkspaceID: job.WorkspaceID, ArrayID: job.ArrayID, State: job.State}).Error
}

// Progress counts the jobs that one dependency waits for, deleted ones included.
type Progress struct {
	Unfinished, Succeeded, Failed, Stopped int
}

// Progresses holds a Progress for each of some jobs and arrays.
type Progresses struct {
	jobs, arrays map[int64]Progress
}

// Of returns the progress of a dependency's target.
func (p Progresses) Of(d jobspec.Dependency) Progress {
	if d.Array != 0 {
		return p.arrays[d.Array]
	}
	return p.jobs[d.Job]
}

// Progresses reads how far the targets of some dependencies are. With none it makes no query.
func (q Queries) Progresses(dependencies []jobspec.Dependency) (p Progresses, err error) {
	var jobs, arrays []int64
	for _, d := range dependencies {
		if d.Array != 0 {
			arrays = append(arrays, d.Array)
		} else {
			jobs = append(jobs, d.Job)
		}
	}
	if p.jobs, err = q.progressBy("id", jobs); err != nil {
		return p, err
	}
	p.arrays, err = q.progressBy("array_id", arrays)
	return p, err
}

func (q Queries) progressBy(column string, ids []int64) (map[int64]Progress, error) {
	// One statement, so that a job that is being deleted counts exactly once.
	statement := fmt.Sprintf(`SELECT target, state, COUNT(*) AS jobs FROM (
		SELECT %[1]s AS target, state FROM jobs WHERE %[1]s <> 0 AND %[1]s IN ? UNION ALL
		SELECT %[1]s AS target, state FROM deleted_jobs WHERE %[1]s <> 0 AND %[1]s IN ?) AS targets GROUP BY target, state`, column)
	slices.Sort(ids)
	found := map[int64]Progress{}
	for some := range slices.Chunk(slices.Compact(ids), insertBatch) {
		var rows []struct {
			Target int64
			State  client.JobState
			Jobs   int
		}
		if err := q.orm.Raw(statement, some, some).Scan(&rows).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			progress := found[row.Target]
			switch row.State {
			case client.Succeeded:
				progress.Succeeded += row.Jobs
			case client.Failed:
				progress.Failed += row.Jobs
			case client.Stopped:
				progress.Stopped += row.Jobs
			default:
				progress.Unfinished += row.Jobs
			}
			found[row.Target] = progress
		}
	}
	return found, nil
}
