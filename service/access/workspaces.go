package access

import (
	"context"
	"errors"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Workspaces returns the workspaces that the caller may see, by name.
func (s *Service) Workspaces(ctx context.Context, caller rbac.Caller) (client.WorkspaceList, error) {
	list := client.WorkspaceList{Workspaces: []client.Workspace{}}
	err := s.db.Snapshot(ctx, func(q models.Queries) error {
		rows, err := service.VisibleWorkspaces(q, caller)
		if err != nil {
			return err
		}
		for i := range rows {
			grant, err := rbac.GrantIn(q, caller, &rows[i])
			if err != nil {
				return err
			}
			view, err := viewWorkspace(q, grant)
			if err != nil {
				return err
			}
			list.Workspaces = append(list.Workspaces, view)
		}
		return nil
	})
	return list, err
}

// Workspace returns one workspace, with what the caller may do in it.
func (s *Service) Workspace(ctx context.Context, caller rbac.Caller, name string) (client.Workspace, error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, name)
	if err != nil {
		return client.Workspace{}, err
	}
	return viewWorkspace(q, grant)
}

// CreateWorkspace adds a workspace that the caller owns and that may use the local pool.
func (s *Service) CreateWorkspace(ctx context.Context, caller rbac.Caller, request client.NewWorkspace) (client.Workspace, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.Workspace{}, err
	}
	var problems jobspec.Problems
	service.CheckName(&problems, "name", request.Name, MaxWorkspaceName, "-_")
	checkDescription(&problems, request.Description)
	if len(problems) > 0 {
		return client.Workspace{}, service.Invalid(problems)
	}
	workspace := &models.Workspace{Name: request.Name, Description: request.Description, OwnerID: caller.UserID}
	if err := s.db.Write(ctx, func(tx *models.Tx) error { return createWorkspace(tx, caller, workspace) }); err != nil {
		return client.Workspace{}, err
	}
	return s.Workspace(ctx, caller, request.Name)
}

func createWorkspace(tx *models.Tx, caller rbac.Caller, workspace *models.Workspace) error {
	err := tx.CreateWorkspace(workspace)
	if errors.Is(err, models.ErrDuplicate) {
		return service.Conflict("name_taken", "there is already a workspace named %s", workspace.Name)
	} else if err != nil {
		return err
	}
	if err := tx.SetRoles(workspace.ID, workspace.OwnerID, []string{rbac.RoleAdmin}); err != nil {
		return err
	}
	pool, err := tx.PoolNamed(models.LocalPool)
	if err == nil {
		err = tx.SetQuota(models.Quota{WorkspaceID: workspace.ID, PoolID: pool.ID})
	}
	if err != nil && !errors.Is(err, models.ErrNotFound) {
		return err
	}
	return service.AuditIn(tx, &rbac.Grant{Caller: caller, Workspace: workspace}, "workspace.create", "workspace/"+workspace.Name, "")
}

// DeleteWorkspace deletes a workspace that has no jobs.
func (s *Service) DeleteWorkspace(ctx context.Context, caller rbac.Caller, name string) error {
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockWorkspace(name); err != nil {
			return err
		}
		grant, err := service.Enter(tx.Queries, caller, name)
		if err != nil {
			return err
		}
		if err := service.RequireAdmin(caller); err != nil {
			return err
		}
		if jobs, err := tx.JobsInWorkspace(grant.Workspace.ID); err != nil {
			return err
		} else if jobs > 0 {
			return service.Conflict("workspace_not_empty", "the workspace %s still has jobs (%d); stop and delete them first, "+
				"on its Jobs page or with: trainyard job delete -w %[1]s ID...", name, jobs)
		}
		if err := tx.DeleteWorkspace(grant.Workspace.ID); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "workspace.delete", "workspace/"+name, "")
	})
}

func viewWorkspace(q models.Queries, grant *rbac.Grant) (client.Workspace, error) {
	owner, err := q.User(grant.Workspace.OwnerID)
	if err != nil {
		return client.Workspace{}, err
	}
	view := client.Workspace{
		Name: grant.Workspace.Name, Description: grant.Workspace.Description, Owner: owner.Username,
		Roles: append([]string{}, grant.Roles...), Rights: []string{}, MaxPriority: grant.MaxPriority(), CreatedAt: grant.Workspace.CreatedAt,
	}
	for _, right := range rbac.Rights {
		if grant.Has(right) {
			view.Rights = append(view.Rights, string(right))
		}
	}
	return view, nil
}
