package access

import (
	"context"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Members returns a workspace's members, by name.
func (s *Service) Members(ctx context.Context, caller rbac.Caller, workspace string) (client.MemberList, error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return client.MemberList{}, err
	}
	rows, err := q.RolesIn(grant.Workspace.ID)
	members := []client.Member{}
	for i, row := range rows {
		if i == 0 || rows[i-1].UserID != row.UserID {
			members = append(members, client.Member{
				Username: row.Username, Owner: row.UserID == grant.Workspace.OwnerID, Disabled: row.Disabled, ServiceAccount: row.ServiceAccount,
			})
		}
		last := &members[len(members)-1]
		last.Roles = append(last.Roles, row.Role)
	}
	return client.MemberList{Members: members}, err
}

// SetMember adds a member, or replaces a member's roles.
func (s *Service) SetMember(ctx context.Context, caller rbac.Caller, workspace, username string, roles []string) (client.Member, error) {
	var member client.Member
	err := s.changeMember(ctx, caller, workspace, username, func(tx *models.Tx, grant *rbac.Grant, user *models.User) (err error) {
		member, err = setMember(tx, grant, user, roles)
		return err
	})
	if err != nil {
		return client.Member{}, err
	}
	return member, nil
}

func setMember(tx *models.Tx, grant *rbac.Grant, user *models.User, roles []string) (client.Member, error) {
	roles, err := grantableRoles(tx.Queries, grant, roles)
	if err != nil {
		return client.Member{}, err
	}
	member := client.Member{Username: user.Username, Roles: roles, Owner: user.ID == grant.Workspace.OwnerID, Disabled: user.Disabled, ServiceAccount: user.WorkspaceID != nil}
	if member.Owner && !slices.Contains(member.Roles, rbac.RoleAdmin) {
		return member, service.Conflict("owner", "%s owns this workspace, and so keeps the role %s; hand it over first", user.Username, rbac.RoleAdmin)
	}
	if err := tx.SetRoles(grant.Workspace.ID, user.ID, member.Roles); err != nil {
		return member, err
	}
	return member, service.AuditIn(tx, grant, "member.set", userTarget(user.Username), "roles="+strings.Join(member.Roles, ","))
}

// RemoveMember takes away all of a member's roles. Their jobs stay.
func (s *Service) RemoveMember(ctx context.Context, caller rbac.Caller, workspace, username string) error {
	return s.changeMember(ctx, caller, workspace, username, func(tx *models.Tx, grant *rbac.Grant, user *models.User) error {
		if user.ID == grant.Workspace.OwnerID {
			return service.Conflict("owner", "%s owns this workspace, and cannot be removed; hand it over first", user.Username)
		}
		roles, err := tx.RolesOf(grant.Workspace.ID, user.ID)
		if err != nil {
			return err
		}
		if len(roles) == 0 {
			return service.NotFound("member")
		}
		if err := tx.SetRoles(grant.Workspace.ID, user.ID, nil); err != nil {
			return err
		}
		if err := service.ReleaseAssets(tx, grant, user); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "member.remove", userTarget(user.Username), "roles="+strings.Join(roles, ","))
	})
}

// HandOver makes a member the owner, and an admin. The former owner stays an admin.
func (s *Service) HandOver(ctx context.Context, caller rbac.Caller, workspace, username string) (client.Member, error) {
	var member client.Member
	err := s.administer(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		former, err := tx.User(grant.Workspace.OwnerID)
		if err != nil {
			return err
		}
		if !caller.Admin && !caller.Limits.AdminInside && caller.UserID != former.ID {
			return service.Forbidden("only the owner, %s, or an account admin may hand this workspace over", former.Username)
		}
		user, err := findUser(tx.Queries, username)
		if err != nil {
			return err
		}
		roles, err := tx.RolesOf(grant.Workspace.ID, user.ID)
		switch {
		case err != nil:
			return err
		case len(roles) == 0:
			return service.Conflict("not_member", "%s is no member of this workspace; add them first", user.Username)
		case user.WorkspaceID != nil:
			return service.Conflict("service_account", "%s is a service account; an owner must be a person", user.Username)
		case user.Disabled:
			return service.Conflict("disabled", "%s is disabled; an owner must be able to sign in", user.Username)
		}
		member = client.Member{Username: user.Username, Roles: sortedSet(append(roles, rbac.RoleAdmin)), Owner: true}
		if user.ID == former.ID {
			return nil
		}
		if err := tx.SetRoles(grant.Workspace.ID, user.ID, member.Roles); err != nil {
			return err
		}
		if err := tx.SetOwner(grant.Workspace.ID, user.ID); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "workspace.hand_over", userTarget(user.Username), "from="+former.Username)
	})
	if err != nil {
		return client.Member{}, err
	}
	return member, nil
}

// changeMember runs a change to a user who holds no more here than the caller.
func (s *Service) changeMember(ctx context.Context, caller rbac.Caller, workspace, username string,
	change func(*models.Tx, *rbac.Grant, *models.User) error,
) error {
	return s.administer(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		user, err := findUser(tx.Queries, username)
		if err != nil {
			return err
		}
		if user.WorkspaceID != nil && (*user.WorkspaceID != grant.Workspace.ID || user.Disabled) {
			return service.Hidden("user") // a service account exists only in its own workspace
		}
		if err := requireRightsOf(tx.Queries, grant, user); err != nil {
			return err
		}
		return change(tx, grant, user)
	})
}

// requireRightsOf refuses a caller who holds less here than the user does.
func requireRightsOf(q models.Queries, grant *rbac.Grant, user *models.User) error {
	held, err := q.RolesOf(grant.Workspace.ID, user.ID)
	if err != nil {
		return err
	}
	roles, err := rbac.RolesIn(q, grant.Workspace.ID)
	if err != nil {
		return err
	}
	for _, role := range roles {
		if slices.Contains(held, role.Name) {
			if err := mayGrant(grant, role, "change a member who holds"); err != nil {
				return err
			}
		}
	}
	return nil
}

// administer reads the caller's rights under the workspace's lock, so that
// someone who is being removed cannot act at the same moment.
func (s *Service) administer(ctx context.Context, caller rbac.Caller, workspace string, change func(*models.Tx, *rbac.Grant) error) error {
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockWorkspace(workspace); err != nil {
			return err
		}
		grant, err := service.EnterWith(tx.Queries, caller, workspace, rbac.ManageMembers)
		if err != nil {
			return err
		}
		return change(tx, grant)
	})
}
