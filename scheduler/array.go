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
