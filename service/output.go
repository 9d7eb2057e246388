package service

import (
	"slices"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// CheckFolder refuses a caller who has a right over a job, and not over its
// output folder, which may be that of another user's job.
func CheckFolder(grant *rbac.Grant, folder models.Folder, right rbac.Right) error {
	if !folder.Within(grant.Reach(right)) {
		return Forbidden("this job uses the output folder of another user's job, over which you lack the right %s; ask that user", right)
	}
	return nil
}

// CheckAtRest refuses a folder that a job may still write to, or that has lost the given job.
func CheckAtRest(folder models.Folder, jobID int64) error {
	switch writer := folder.Writer(); {
	case !slices.ContainsFunc(folder, func(job models.FolderUser) bool { return job.ID == jobID }):
		return NotFound("job")
	case writer == jobID:
		return Conflict("job_not_ended", "job %d has not ended; wait for it, or stop it", jobID)
	case writer != 0:
		return Conflict("output_in_use", "job %d uses the same output folder and has not ended; wait for it, or have it stopped", writer)
	}
	return nil
}
