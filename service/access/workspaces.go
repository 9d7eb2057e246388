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
func (s *Service) Workspaces(ctx context.Context, caller rbac.Caller) (list client.WorkspaceList, err error) {
	q := s.db.Read(ctx)
	grants, err := service.EnterAll(q, caller)
	if err == nil {
		list.Workspaces, err = viewWorkspaces(q, grants...)
	}
	return list, err
}

// Workspace returns one workspace, with what the caller may do in it.
func (s *Service) Workspace(ctx context.Context, caller rbac.Caller, name string) (client.Workspace, error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, name)
	if err != nil {
		return client.Workspace{}, err
	}
	views, err := viewWorkspaces(q, grant)
	return views[0], err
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
		return service.Conflict("name_taken", "there is already a workspace named %s; choose another name", workspace.Name)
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

// viewWorkspaces returns a view for each grant, also with an error.
func viewWorkspaces(q models.Queries, grants ...*rbac.Grant) ([]client.Workspace, error) {
	ownerIDs := make([]int64, len(grants))
	for i, grant := range grants {
		ownerIDs[i] = grant.Workspace.OwnerID
	}
	owners, err := q.Usernames(ownerIDs)
	views := make([]client.Workspace, len(grants))
	for i, grant := range grants {
		views[i] = client.Workspace{
			Name: grant.Workspace.Name, Description: grant.Workspace.Description, Owner: owners[grant.Workspace.OwnerID],
			Roles: append([]string{}, grant.Roles...), Rights: make([]string, 0, len(rbac.Rights)), MaxPriority: grant.MaxPriority(), CreatedAt: grant.Workspace.CreatedAt,
		}
		for _, right := range rbac.Rights {
			if grant.Has(right) {
				views[i].Rights = append(views[i].Rights, string(right))
			}
		}
	}
	return views, err
}
