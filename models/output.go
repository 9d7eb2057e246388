package models

import (
	"cmp"
	"slices"

	"gorm.io/gorm"

	"github.com/trainyard/trainyard/client"
)

// SharedOutput is the same for all jobs that use one output folder. It is zero
// for a job that has neither resumed another nor been resumed.
type SharedOutput struct {
	// OutputID and OutputOwnerID are those of the job that made the folder.
	OutputID      int64
	OutputOwnerID int64
	// OutputMixed says that a confined job or another user's has had the folder.
	OutputMixed bool
}

// FolderUser is the little that is read about each job that uses an output folder.
type FolderUser struct {
	ID, OwnerID, ResumesID int64
	Shared                 bool
	State                  client.JobState
	SharedOutput
}

// Folder is the jobs that use one output folder, oldest first.
type Folder []FolderUser

// Within reports whether the folder is within reach. It belongs to the user who
// made it, and only that user's jobs can share it with the workspace.
func (f Folder) Within(reach Reach) bool {
	if len(f) == 0 {
		return false
	}
	owner := cmp.Or(f[0].OutputOwnerID, f[0].OwnerID)
	return reach.Includes(owner, slices.ContainsFunc(f, func(job FolderUser) bool { return job.Shared && job.OwnerID == owner }))
}

// Writer returns the id of the job that has not ended, or 0.
func (f Folder) Writer() int64 {
	for _, job := range f {
		if !job.State.Final() {
			return job.ID
		}
	}
	return 0
}

func (q Queries) folderUsers() *gorm.DB {
	return q.orm.Table("jobs").Select("id, owner_id, resumes_id, shared, state, output_id, output_owner_id, output_mixed").Order("id")
}

// ofFolder spells out the partial index's condition, so that it applies.
func ofFolder(query *gorm.DB, job *Job) *gorm.DB {
	id := cmp.Or(job.OutputID, job.ID)
	return query.Where("id = ? OR (output_id <> 0 AND output_id = ?)", id, id)
}

// FolderOf returns the jobs that use a job's output folder now. The job itself may be gone.
func (q Queries) FolderOf(job *Job) (Folder, error) {
	return all[FolderUser](ofFolder(q.folderUsers(), job))
}

// SharedFolders returns folders by their OutputID, of which there are at most a page.
func (q Queries) SharedFolders(ids []int64) (map[int64]Folder, error) {
	users, err := all[FolderUser](q.folderUsers().Where("output_id <> 0 AND output_id IN ?", ids))
	folders := map[int64]Folder{}
	for _, user := range users {
		folders[user.OutputID] = append(folders[user.OutputID], user)
	}
	return folders, err
}

// LockFolder is FolderOf that holds the jobs until the commit, so that none is deleted or resumed.
func (tx *Tx) LockFolder(job *Job) (Folder, error) {
	if _, err := all[Job](ofFolder(tx.locked().Select("id").Order("id"), job)); err != nil {
		return nil, err
	}
	return tx.FolderOf(job) // only a new statement sees a job that was added during the wait
}

// ShareFolder gives a new job's SharedOutput to the other jobs of its locked folder.
func (tx *Tx) ShareFolder(job *Job) error {
	return ofFolder(tx.orm.Table("jobs"), job).
		Updates(map[string]any{"output_id": job.OutputID, "output_owner_id": job.OutputOwnerID, "output_mixed": job.OutputMixed}).Error
}
