package jobs

import (
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service"
)

// outputWarning says so if a pool keeps no outputs.
func outputWarning(pool *models.Pool) string {
	if !pool.LosesOutput {
		return ""
	}
	return fmt.Sprintf("The pool %s has no shared storage: what the job writes to its output folder, checkpoints included, is lost when the attempt ends.", pool.Name)
}

// addOutputs describes the output folders of jobs on added pools.
func addOutputs(q models.Queries, jobs []models.Job, views []client.Job) error {
	var ids []int64
	for _, job := range jobs {
		if job.Spec.Pool != models.LocalPool {
			ids = append(ids, job.FolderID())
		}
	}
	if len(ids) == 0 {
		return nil
	}
	stored, err := q.StoredOutputs(ids)
	if err != nil {
		return err
	}
	pools := map[int64]*models.Pool{}
	for i := range jobs {
		job := &jobs[i]
		if pools[job.PoolID] == nil {
			if pools[job.PoolID], err = q.Pool(job.PoolID); err != nil {
				return err
			}
		}
		pool := pools[job.PoolID]
		if at := slices.IndexFunc(stored, func(folder models.StoredOutput) bool { return folder.JobID == job.FolderID() }); at >= 0 {
			if views[i].Output, err = describeOutput(q, pool, job, stored[at]); err != nil {
				return err
			}
		} else if !pool.Removed && (pool.LosesOutput || pool.OutputRoot != "" && !job.State.Final()) {
			views[i].Output = &client.JobOutput{Warning: outputWarning(pool), Retention: pool.OutputRetention}
		}
		if output := views[i].Output; output != nil && output.Expired {
			views[i].Actions = slices.DeleteFunc(views[i].Actions, func(action client.JobAction) bool { return action == client.ActionResume })
		}
	}
	return nil
}

func describeOutput(q models.Queries, pool *models.Pool, job *models.Job, folder models.StoredOutput) (output *client.JobOutput, err error) {
	output = &client.JobOutput{
		Location: folder.Location, Bytes: folder.Bytes, Files: folder.Files, AtLeast: folder.AtLeast, MeasuredAt: folder.MeasuredAt,
		ExpiresAt: folder.ExpiredAt, Expired: folder.ExpiredAt != nil,
	}
	if pool.Removed && !output.Expired {
		output.Warning = "The job's pool was removed, so Trainyard no longer deletes this folder."
	}
	if output.Expired || pool.Removed || pool.OutputRetention == 0 {
		return output, nil
	}
	output.Retention = pool.OutputRetention
	end := job.FinishedAt
	if job.OutputID != 0 {
		end, err = q.FolderEnd(job)
	}
	if end != nil {
		output.ExpiresAt = new(end.Add(time.Duration(output.Retention)))
	}
	return output, err
}

// checkNotExpired refuses to resume from a folder that retention has deleted. The folder must be locked.
func checkNotExpired(tx *models.Tx, original *models.Job) error {
	stored, err := tx.StoredOutputs([]int64{original.FolderID()})
	if len(stored) > 0 && stored[0].ExpiredAt != nil {
		return service.Conflict("output_expired", "the output folder of job %d was deleted after its pool's retention; clone the job to start afresh", original.ID)
	}
	return err
}
