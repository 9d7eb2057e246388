package engine

import (
	"cmp"
	"context"
	"fmt"
)

// OutputStore is an engine that keeps output folders on the pool's shared
// storage, each at Site.OutputPath below a folder that the pool's settings name.
type OutputStore interface {
	// OutputRoot tells people where that folder is, as in "nfs.lab:/exports/runs".
	// It is empty if the pool has none, and then Traits.LosesOutput is set.
	OutputRoot() string
	// RemoveOutput deletes a job's output folder. Nil confirms that it is gone,
	// and a missing one is no error. Only the job's ids, workspace and owner are set.
	RemoveOutput(ctx context.Context, job Job) error
}

// OutputLocator is an OutputStore whose root differs from job to job, as by its user.
type OutputLocator interface {
	// OutputLocation tells people where a job's own folder is.
	OutputLocation(ctx context.Context, job Job) (string, error)
}

// OutputPath returns a job's output folder, relative to the pool's. The mark
// keeps apart installations that share storage, since their jobs' ids repeat.
func (s Site) OutputPath(job Job) string {
	return fmt.Sprintf("%s/%d/%d", s.Mark, job.WorkspaceID, cmp.Or(job.OutputID, job.ID))
}
