package scheduler

import (
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
)

// enqueueArray stores a job for each index of the spec's array. The given job becomes the first.
func enqueueArray(tx *models.Tx, job *models.Job, message string) error {
	array, err := jobspec.ParseArray(job.Spec.Array)
	if err != nil {
		return err
	}
	job.Element = models.Element{ArrayIndex: array.Indexes[0], ArraySize: len(array.Indexes), ArrayCap: array.MaxRunning}
	if err := tx.CreateJob(job); err != nil {
		return err
	}
	return tx.CompleteArray(job, array.Indexes[1:], models.Event{Kind: string(client.Queued), Message: message})
}

// addArrayVariables tells a job of an array which one it is.
func addArrayVariables(env map[string]string, job *models.Job) error {
	if job.ArrayID == 0 {
		return nil
	}
	array, err := jobspec.ParseArray(job.Spec.Array)
	if err != nil {
		return err
	}
	env["TRAINYARD_ARRAY_ID"] = strconv.FormatInt(job.ArrayID, 10)
	env["TRAINYARD_ARRAY_INDEX"] = strconv.Itoa(job.ArrayIndex)
	env["TRAINYARD_ARRAY_SIZE"] = strconv.Itoa(job.ArraySize)
	env["TRAINYARD_ARRAY_MIN"] = strconv.Itoa(array.Indexes[0])
	env["TRAINYARD_ARRAY_MAX"] = strconv.Itoa(array.Indexes[len(array.Indexes)-1])
	return nil
}

// StopAll is Stop for an array's jobs. The queued ones go together, since one at
// a time thousands of them would keep the database for longer than a lease lasts.
func StopAll(tx *models.Tx, jobIDs []int64, message string) (changed bool, err error) {
	stopped, err := tx.StopQueuedJobs(jobIDs, models.Event{Kind: string(client.Stopped), Message: message})
	if err != nil {
		return false, err
	}
	done := make(map[int64]bool, len(stopped))
	for _, job := range stopped {
		done[job.ID] = true
	}
	if changed = len(stopped) > 0; changed {
		tx.Notify(models.PoolTopic(stopped[0].PoolID))
	}
	for _, id := range jobIDs {
		if done[id] {
			continue
		}
		also, err := Stop(tx, id, message)
		if err != nil {
			return false, err
		}
		changed = changed || also
	}
	return changed, nil
}
