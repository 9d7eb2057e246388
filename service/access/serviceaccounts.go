package access

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// MaxServiceAccountName keeps WORKSPACE:NAME within MaxUsername.
const MaxServiceAccountName = 63

// serviceUsername holds a colon, which no person's name can.
func serviceUsername(grant *rbac.Grant, name string) string { return grant.Workspace.Name + ":" + name }

// ServiceAccounts returns a workspace's service accounts, to those who manage its members.
func (s *Service) ServiceAccounts(ctx context.Context, caller rbac.Caller, workspace string) (client.ServiceAccountList, error) {
	list := client.ServiceAccountList{ServiceAccounts: []client.ServiceAccount{}}
	err := s.db.Snapshot(ctx, func(q models.Queries) error {
		reader := caller
		reader.Limits.ReadOnly = false // this only reads, though its right is one to change
		grant, err := service.EnterWith(q, reader, workspace, rbac.ManageMembers)
		if err != nil {
			return err
		}
		users, err := q.ServiceAccounts(grant.Workspace.ID)
		for i := range users {
			view, err := viewServiceAccount(q, &users[i])
			if err != nil {
				return err
			}
			list.ServiceAccounts = append(list.ServiceAccounts, view)
		}
		return err
	})
	return list, err
}

// CreateServiceAccount adds a service account, which has no token yet.
func (s *Service) CreateServiceAccount(ctx context.Context, caller rbac.Caller, workspace string, request client.NewServiceAccount) (view client.ServiceAccount, err error) {
	err = s.administer(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		var problems jobspec.Problems
		if service.CheckName(&problems, "name", request.Name, MaxServiceAccountName, "-_"); len(problems) > 0 {
			return service.Invalid(problems)
		}
		user := &models.User{Username: serviceUsername(grant, request.Name), WorkspaceID: &grant.Workspace.ID}
		if err := tx.CreateUser(user); errors.Is(err, models.ErrDuplicate) {
			return service.Conflict("name_taken", "there is already a service account named %s; choose another name", request.Name)
		} else if err != nil {
			return err
		}
		if err := service.AuditIn(tx, grant, "service_account.create", userTarget(user.Username), ""); err != nil {
			return err
		}
		if _, err := setMember(tx, grant, user, request.Roles); err != nil {
			return err
		}
		view, err = viewServiceAccount(tx.Queries, user)
		return err
	})
	return view, err
}

// DeleteServiceAccount takes away its roles and tokens, and frees its name. Its jobs stay.
func (s *Service) DeleteServiceAccount(ctx context.Context, caller rbac.Caller, workspace, name string) error {
	return s.changeServiceAccount(ctx, caller, workspace, name, func(tx *models.Tx, grant *rbac.Grant, user *models.User) error {
		if err := tx.SetRoles(grant.Workspace.ID, user.ID, nil); err != nil {
			return err
		}
		if err := service.ReleaseAssets(tx, grant, user); err != nil {
			return err
		}
		if err := tx.DeleteAPITokensOf(user.ID); err != nil {
			return err
		}
		if err := tx.RetireUser(user.ID, fmt.Sprintf("%s:deleted-%d", user.Username, user.ID)); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "service_account.delete", userTarget(user.Username), "")
	})
}

// CreateServiceToken makes a token for a service account.
func (s *Service) CreateServiceToken(ctx context.Context, caller rbac.Caller, workspace, name string, request client.NewAPIToken) (created client.CreatedAPIToken, err error) {
	err = s.changeServiceAccount(ctx, caller, workspace, name, func(tx *models.Tx, grant *rbac.Grant, user *models.User) error {
		if request.Workspace != "" && request.Workspace != workspace {
			return jobspec.Problems{{Field: "workspace", Message: "must be the service account's own, or left out"}}
		}
		if created, err = mint(tx, caller, &models.APIToken{UserID: user.ID, WorkspaceID: user.WorkspaceID}, request); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "token.create", tokenTarget(created.ID), describeToken(user.Username, created.APIToken))
	})
	return created, err
}

// RevokeServiceToken revokes a service account's token.
func (s *Service) RevokeServiceToken(ctx context.Context, caller rbac.Caller, workspace, name string, id int64) error {
	return s.changeServiceAccount(ctx, caller, workspace, name, func(tx *models.Tx, grant *rbac.Grant, user *models.User) error {
		tokens, err := tx.APITokensOf(user.ID)
		if err != nil {
			return err
		}
		name, err := revokeAmong(tx, tokens, id)
		if err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "token.revoke", tokenTarget(id), fmt.Sprintf("user=%s name=%q", user.Username, name))
	})
}

// changeServiceAccount is for a caller who has every right of the account,
// since its token would give them those.
func (s *Service) changeServiceAccount(ctx context.Context, caller rbac.Caller, workspace, name string,
	change func(*models.Tx, *rbac.Grant, *models.User) error,
) error {
	return s.administer(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		user, err := tx.UserNamed(serviceUsername(grant, models.Storable(name)))
		if err == nil && user.Disabled {
			err = models.ErrNotFound
		}
		if err != nil {
			return service.NotFoundAs("service account", err)
		}
		if err := requireRightsOf(tx.Queries, grant, user); err != nil {
			return err
		}
		return change(tx, grant, user)
	})
}

func viewServiceAccount(q models.Queries, user *models.User) (client.ServiceAccount, error) {
	_, name, _ := strings.Cut(user.Username, ":")
	view := client.ServiceAccount{Name: name, Username: user.Username, CreatedAt: user.CreatedAt}
	roles, err := q.RolesOf(*user.WorkspaceID, user.ID)
	if err != nil {
		return view, err
	}
	view.Roles = append([]string{}, roles...)
	tokens, err := q.APITokensOf(user.ID)
	if err == nil {
		view.Tokens, err = viewTokens(q, tokens...)
	}
	return view, err
}
