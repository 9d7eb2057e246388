package models

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// deletedJob keeps how a job ended, so that deleting it changes nothing for the
// jobs that depend on it.
type deletedJob struct {
	ID          int64 `gorm:"autoIncrement:false"`
	WorkspaceID int64
	ArrayID     int64
	ArrayIndex  int
	State       client.JobState
}

// KeepEnding records how a job that is about to be deleted has ended.
func (tx *Tx) KeepEnding(job *Job) error {
	return tx.orm.Create(&deletedJob{ID: job.ID, WorkspaceID: job.WorkspaceID, ArrayID: job.ArrayID, ArrayIndex: job.ArrayIndex, State: job.State}).Error
}

// Progress counts the jobs that one dependency waits for, deleted ones included.
type Progress struct {
	Unfinished, Succeeded, Failed, Stopped int
}

func (p *Progress) count(state client.JobState, jobs int) {
	switch state {
	case client.Succeeded:
		p.Succeeded += jobs
	case client.Failed:
		p.Failed += jobs
	case client.Stopped:
		p.Stopped += jobs
	default:
		p.Unfinished += jobs
	}
}

// Progresses holds a Progress for each of some jobs and arrays.
type Progresses struct {
	jobs, arrays map[int64]Progress
	// jobGroups and arrayGroups are for the dependencies that need more than counts.
	jobGroups, arrayGroups map[int64]*group
	earliest               map[Namesake]int64
	now                    time.Time
}

func needsGroup(d jobspec.Dependency) bool {
	return d.Ending() == jobspec.AfterStart || d.Indexes == jobspec.SameIndex
}

// Of returns the progress of a dependency's target. Where a start is waited for,
// the jobs that have started count as succeeded.
func (p Progresses) Of(d jobspec.Dependency, waiter Waiter) Progress {
	switch first := p.earliest[waiter.Namesake]; {
	case d.Singleton && first != 0 && first < waiter.ID:
		return Progress{Unfinished: 1}
	case d.Singleton:
		return Progress{Succeeded: 1}
	case needsGroup(d):
		return cmp.Or(p.arrayGroups[d.Array], p.jobGroups[d.Job]).progress(d, waiter, p.now)
	case d.Array != 0:
		return p.arrays[d.Array]
	}
	return p.jobs[d.Job]
}

// Progresses reads how far the targets of some dependencies are. With none it makes no query.
func (q Queries) Progresses(dependencies []jobspec.Dependency) (p Progresses, err error) {
	var jobs, arrays, jobGroups, arrayGroups []int64
	for _, d := range dependencies {
		switch {
		case d.Singleton:
		case needsGroup(d) && d.Array != 0:
			arrayGroups = append(arrayGroups, d.Array)
		case needsGroup(d):
			jobGroups = append(jobGroups, d.Job)
		case d.Array != 0:
			arrays = append(arrays, d.Array)
		default:
			jobs = append(jobs, d.Job)
		}
	}
	p.now = Now()
	if p.jobs, err = q.progressBy("id", jobs); err != nil {
		return p, err
	}
	if p.arrays, err = q.progressBy("array_id", arrays); err != nil {
		return p, err
	}
	if p.jobGroups, err = q.groupsBy("id", jobGroups); err != nil {
		return p, err
	}
	p.arrayGroups, err = q.groupsBy("array_id", arrayGroups)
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
			progress.count(row.State, row.Jobs)
			found[row.Target] = progress
		}
	}
	return found, nil
}
