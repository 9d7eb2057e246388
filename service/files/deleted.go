package files

import (
	"context"
	"errors"
	"fmt"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner"
)

// JobDeleted removes a deleted job's outputs, unless another job uses the folder.
// Its code can be submitted again for one more life of an upload, which also
// covers a clone that is under way.
func (s *Service) JobDeleted(ctx context.Context, job *models.Job) error {
	var renewal error
	if job.UploadID != "" {
		renewal = s.db.Write(ctx, func(tx *models.Tx) error { return tx.RenewUpload(job.UploadID, models.Now()) })
	}
	// An added pool's loop deletes folders that have lost their jobs.
	if pool, err := s.db.Read(ctx).Pool(job.PoolID); err != nil || pool.Added() {
		return errors.Join(renewal, err)
	}
	if job.OutputID != 0 {
		// Only a job that exists can be resumed, so a folder without users gets no new one.
		if users, err := s.db.Read(ctx).FolderOf(job); err != nil || len(users) > 0 {
			return errors.Join(renewal, err)
		}
	}
	dir, err := s.outputs.OutputDir(ctx, job)
	if err == nil {
		err = runner.RemoveTree(dir)
	}
	if err != nil {
		err = fmt.Errorf("remove the outputs of job %d: %w", job.ID, err)
	}
	return errors.Join(renewal, err)
}
