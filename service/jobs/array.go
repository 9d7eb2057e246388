package jobs

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

const (
	// maxArrayBytes bounds one transaction, since each job of an array has its copy of the spec.
	maxArrayBytes = 128 * jobspec.MiB
	// arrayPoll is how late the end of an array may be seen.
	arrayPoll = 250 * time.Millisecond
)

// arraySize returns how many jobs a spec makes.
func arraySize(spec jobspec.Spec) int {
	array, _ := jobspec.ParseArray(spec.Array) // none has no indexes, and Validate reports a wrong one
	return max(len(array.Indexes), 1)
}

func checkArray(spec jobspec.Spec, problems *jobspec.Problems) {
	if spec.Array == "" {
		return
	}
	text, _ := json.Marshal(spec) // a spec cannot fail
	if most := int(maxArrayBytes) / len(text); arraySize(spec) > most {
		problems.Add("array", "may have at most %d indexes with a spec of %s; upload long text as a file", most, jobspec.Size(len(text)).Rounded())
	}
}

func within(reach models.Reach, jobs []models.ArrayJob) []models.ArrayJob {
	return slices.DeleteFunc(slices.Clone(jobs), func(job models.ArrayJob) bool { return !reach.Includes(job.OwnerID, job.Shared) })
}

// findArray returns the jobs of an array that the caller may read. With none, the array is missing.
func findArray(q models.Queries, caller rbac.Caller, ref service.JobRef) ([]models.ArrayJob, *rbac.Grant, error) {
	grant, err := service.Enter(q, caller, ref.Workspace)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := q.ArrayJobs(grant.Workspace.ID, ref.ID)
	if err == nil && len(jobs) == 0 {
		err = service.NotFound("array")
	}
	if jobs = within(grant.Reach(rbac.ReadJobs), jobs); err == nil && len(jobs) == 0 {
		err = service.Hidden("array")
	}
	return jobs, grant, err
}

// Array counts an array's jobs as soon as all have ended, or as they stand after wait.
func (s *Service) Array(ctx context.Context, caller rbac.Caller, ref service.JobRef, wait time.Duration) (client.Array, error) {
	deadline := time.Now().Add(min(wait, MaxWait))
	for {
		jobs, grant, err := findArray(s.db.Read(ctx), caller, ref)
		if err != nil {
			return client.Array{}, err
		}
		array := client.Array{ID: ref.ID, Name: jobs[0].Name, Workspace: grant.Workspace.Name, Jobs: len(jobs), States: map[client.JobState]int{}, Ended: true}
		managed := grant.Reach(rbac.ManageJobs)
		for _, job := range jobs {
			array.MayStop = array.MayStop || !job.State.Final() && managed.Includes(job.OwnerID, job.Shared)
			array.States[job.State]++
			array.Ended = array.Ended && job.State.Final()
		}
		if array.Ended || !time.Now().Before(deadline) {
			return array, nil
		}
		select {
		case <-time.After(min(arrayPoll, time.Until(deadline))):
		case <-ctx.Done():
			return array, nil
		}
	}
}

// StopArray stops an array's jobs in one step, so that none starts in another's room.
func (s *Service) StopArray(ctx context.Context, caller rbac.Caller, ref service.JobRef) (client.Array, error) {
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		jobs, grant, err := findArray(tx.Queries, caller, ref)
		if err != nil {
			return err
		}
		if jobs = within(grant.Reach(rbac.ManageJobs), jobs); len(jobs) == 0 {
			return service.MissingRight(rbac.ManageJobs)
		}
		var unfinished []int64
		for _, job := range jobs {
			if !job.State.Final() {
				unfinished = append(unfinished, job.ID)
			}
		}
		if changed, err := scheduler.StopAll(tx, unfinished, "Stopped by "+caller.Username+", with its array"); err != nil || !changed {
			return err
		}
		return service.AuditIn(tx, grant, "array.stop", "array/"+strconv.FormatInt(ref.ID, 10), jobs[0].Name)
	})
	if err != nil {
		return client.Array{}, err
	}
	return s.Array(ctx, caller, ref, 0)
}

func placeOf(job *models.Job) *client.ArrayPlace {
	if job.ArrayID == 0 {
		return nil
	}
	return &client.ArrayPlace{ID: job.ArrayID, Index: job.ArrayIndex, Size: job.ArraySize}
}
