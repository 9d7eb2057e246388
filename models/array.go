package models

import (
	"slices"

	"gorm.io/gorm"

	"github.com/trainyard/trainyard/client"
)

// Element is a job's place in an array. It is zero for a job on its own.
type Element struct {
	// ArrayID is the id of the array's first job.
	ArrayID    int64
	ArrayIndex int
	ArraySize  int
	// ArrayCap is how many of the array's jobs run at once; 0 is any number.
	ArrayCap int
}

// CompleteArray makes a job that was just created the first of an array, and
// stores a copy of it for each further index, with its first event.
func (tx *Tx) CompleteArray(first *Job, indexes []int, event Event) error {
	first.ArrayID = first.ID
	if err := tx.orm.Model(first).Update("array_id", first.ID).Error; err != nil {
		return err
	}
	event.Time, event.Message = Now(), Storable(event.Message)
	for some := range slices.Chunk(indexes, insertBatch) {
		jobs, events := slices.Repeat([]Job{*first}, len(some)), slices.Repeat([]Event{event}, len(some))
		for i, index := range some {
			jobs[i].ID, jobs[i].ArrayIndex, jobs[i].IdempotencyKey, jobs[i].RequestHash = 0, index, nil, ""
		}
		if err := tx.orm.Create(&jobs).Error; err != nil {
			return err
		}
		for i := range jobs {
			events[i].JobID = jobs[i].ID
		}
		if err := tx.orm.Create(&events).Error; err != nil {
			return err
		}
	}
	return tx.spreadInputs(first)
}

// inArray spells out the partial index's condition, so that it applies.
func inArray(query *gorm.DB, id int64) *gorm.DB {
	return query.Where("array_id <> 0 AND array_id = ?", id)
}

// ArrayJob is the little that is read about each of an array's many jobs.
type ArrayJob struct {
	ID         int64
	Name       string
	OwnerID    int64
	Shared     bool
	State      client.JobState
	ArrayIndex int
}

// ArrayJobs returns the jobs of a workspace's array, in the order of their indexes.
func (q Queries) ArrayJobs(workspaceID, arrayID int64) ([]ArrayJob, error) {
	return all[ArrayJob](inArray(plannedAfresh(q.orm, "jobs"), arrayID).
		Select("id", "name", "owner_id", "shared", "state", "array_index").Where("workspace_id = ?", workspaceID).Order("id"))
}

// StopQueuedJobs stops those of the jobs that are queued, each with a copy of the
// event, in a few statements. It returns them with their id, pool and attempt.
func (tx *Tx) StopQueuedJobs(ids []int64, event Event) (stopped []Job, err error) {
	event.Time, event.Message = Now(), Storable(event.Message)
	change := map[string]any{"state": client.Stopped, "waiting": nil, "not_before": nil, "finished_at": event.Time}
	for some := range slices.Chunk(ids, insertBatch) {
		jobs, err := all[Job](tx.locked().Select("id", "pool_id", "attempt").Where("id IN ? AND state = ?", some, client.Queued).Order("id"))
		if err != nil {
			return nil, err
		}
		// A job in a cluster's queue has an attempt to take back.
		var handed []int64
		if err := tx.orm.Model(&Attempt{}).Where("job_id IN ? AND ended_at IS NULL", some).Pluck("job_id", &handed).Error; err != nil {
			return nil, err
		}
		if jobs = slices.DeleteFunc(jobs, func(job Job) bool { return slices.Contains(handed, job.ID) }); len(jobs) == 0 {
			continue
		}
		locked, events := make([]int64, len(jobs)), slices.Repeat([]Event{event}, len(jobs))
		for i, job := range jobs {
			locked[i], events[i].JobID, events[i].Attempt = job.ID, job.ID, job.Attempt
			tx.Notify(JobTopic(job.ID))
		}
		if err := tx.orm.Model(&Job{}).Where("id IN ?", locked).Updates(change).Error; err != nil {
			return nil, err
		}
		if err := tx.orm.Create(&events).Error; err != nil {
			return nil, err
		}
		stopped = append(stopped, jobs...)
	}
	return stopped, nil
}
