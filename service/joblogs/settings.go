package joblogs

import (
	"context"
	"errors"
	"fmt"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// defaultMaxJobSize is about a hundred million lines of a training log.
	defaultMaxJobSize = 16 * jobspec.GiB
	// Lines are dropped by the block, so a limit much lower could not be kept.
	leastMaxJobSize  = 4 * jobspec.MiB
	maxRetentionDays = 36_500
)

func settingsOf(q models.Queries, workspaceID int64) (*models.LogSettings, error) {
	settings, err := q.LogSettings(workspaceID)
	if errors.Is(err, models.ErrNotFound) {
		return &models.LogSettings{WorkspaceID: workspaceID, MaxJobBytes: int64(defaultMaxJobSize)}, nil
	}
	return settings, err
}

func viewOf(settings *models.LogSettings) client.LogSettings {
	return client.LogSettings{RetentionDays: settings.RetentionDays, MaxJobSize: jobspec.Size(settings.MaxJobBytes)}
}

// Settings returns how much output a workspace keeps.
func (s *Service) Settings(ctx context.Context, caller rbac.Caller, workspace string) (client.LogSettings, error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return client.LogSettings{}, err
	}
	settings, err := settingsOf(q, grant.Workspace.ID)
	if err != nil {
		return client.LogSettings{}, err
	}
	return viewOf(settings), nil
}

// ChangeSettings changes how much output a workspace keeps, also of jobs that have ended.
func (s *Service) ChangeSettings(ctx context.Context, caller rbac.Caller, workspace string, change client.LogSettingsChange) (view client.LogSettings, err error) {
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		grant, err := service.EnterWith(tx.Queries, caller, workspace, rbac.ManageSettings)
		if err != nil {
			return err
		}
		settings, err := settingsOf(tx.Queries, grant.Workspace.ID)
		if err != nil {
			return err
		}
		if problems := applyChange(settings, change); len(problems) > 0 {
			return service.Invalid(problems)
		}
		if err := tx.SaveLogSettings(settings); err != nil {
			return err
		}
		view = viewOf(settings)
		return service.AuditIn(tx, grant, "log_settings.change", grant.Workspace.Name,
			fmt.Sprintf("retention_days=%d max_job_size=%s", view.RetentionDays, view.MaxJobSize))
	})
	if err == nil {
		pace.Wake(s.sweepDue)
	}
	return view, err
}

func applyChange(settings *models.LogSettings, change client.LogSettingsChange) (problems jobspec.Problems) {
	if days := change.RetentionDays; days != nil {
		if settings.RetentionDays = *days; *days < 0 || *days > maxRetentionDays {
			problems = append(problems, jobspec.Problem{
				Field: "retention_days", Message: fmt.Sprintf("must be from 1 to %d, or 0 to keep logs as long as their job", maxRetentionDays),
			})
		}
	}
	if size := change.MaxJobSize; size != nil {
		if settings.MaxJobBytes = int64(*size); *size < leastMaxJobSize {
			problems = append(problems, jobspec.Problem{Field: "max_job_size", Message: fmt.Sprintf("must be at least %s", leastMaxJobSize)})
		}
	}
	return problems
}
