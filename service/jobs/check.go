package jobs

import (
	"context"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Check returns the error with which Submit would refuse a spec, and stores nothing.
func (s *Service) Check(ctx context.Context, caller rbac.Caller, workspace string, spec jobspec.Spec) error {
	q := s.db.Read(ctx)
	grant, err := service.EnterWith(q, caller, workspace, rbac.CreateJobs)
	if err != nil {
		return err
	}
	_, err = submission{spec: spec}.admit(q, grant, spec.Validate())
	return err
}
