package jobs

import (
	"context"
	"fmt"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// DryRun says what would become of a job if it were submitted now, or refuses it
// as Submit would. It stores nothing.
func (s *Service) DryRun(ctx context.Context, caller rbac.Caller, workspace string, spec jobspec.Spec) (result client.Forecast, err error) {
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		grant, err := service.EnterWith(q, caller, workspace, rbac.CreateJobs)
		if err != nil {
			return err
		}
		job, err := submission{spec: spec}.admit(q, grant, spec.Validate())
		if err != nil {
			return err
		}
		forecast, err := scheduler.Preview(q, *job)
		result = client.Forecast{
			Pool: job.Spec.Pool, Jobs: arraySize(spec), Nodes: append([]string{}, forecast.Nodes...),
			Waiting: forecast.Waiting, Preempts: forecast.Preempts, Notes: notesOn(spec, job.Spec),
		}
		if err == nil {
			result.SharedFolder, err = s.sharing(q, grant, job)
		}
		if err != nil {
			return err
		}
		pool, err := q.Pool(job.PoolID)
		if err == nil && pool.LosesOutput {
			result.Notes = append(result.Notes, outputWarning(pool))
		}
		return err
	})
	return result, err
}

func notesOn(asked, admitted jobspec.Spec) []string {
	notes := []string{}
	if jobs := arraySize(asked); jobs > 1 {
		notes = append(notes, fmt.Sprintf("This is about the first of the array's %d jobs.", jobs))
	}
	if admitted.MaxDuration != asked.MaxDuration {
		notes = append(notes, fmt.Sprintf("Each attempt is limited to %s.", admitted.MaxDuration))
	}
	if asked.SharesGPU() {
		notes = append(notes, client.SharedGPUNote)
	}
	return notes
}
