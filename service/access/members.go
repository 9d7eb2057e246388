package access

import (
	"context"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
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
			members = append(members, client.Member{Username: row.Username, Owner: row.UserID == grant.Workspace.OwnerID})
		}
		last := &members[len(members)-1]
		last.Roles = append(last.Roles, row.Role)
	}
	return client.MemberList{Members: members}, err
}

// SetMember adds a member, or replaces a member's roles.
func (s *Service) SetMember(ctx context.Context, caller rbac.Caller, workspace, username string, roles []string) (client.Member, error) {
	var member client.Member
	err := s.changeMember(ctx, caller, workspace, username, func(tx *models.Tx, grant *rbac.Grant, user *models.User) error {
		var problems jobspec.Problems
		member = client.Member{Username: user.Username, Roles: checkRoles(&problems, roles), Owner: user.ID == grant.Workspace.OwnerID}
		if len(problems) > 0 {
			return service.Invalid(problems)
		}
		if member.Owner && !slices.Contains(member.Roles, rbac.RoleAdmin) {
			return service.Conflict("owner", "%s owns this workspace, and so keeps the role %s", user.Username, rbac.RoleAdmin)
		}
		if err := tx.SetRoles(grant.Workspace.ID, user.ID, member.Roles); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "member.set", userTarget(user.Username), "roles="+strings.Join(member.Roles, ","))
	})
	if err != nil {
		return client.Member{}, err
	}
	return member, nil
}

// RemoveMember takes away all of a member's roles. Their jobs stay.
func (s *Service) RemoveMember(ctx context.Context, caller rbac.Caller, workspace, username string) error {
	return s.changeMember(ctx, caller, workspace, username, func(tx *models.Tx, grant *rbac.Grant, user *models.User) error {
		if user.ID == grant.Workspace.OwnerID {
			return service.Conflict("owner", "%s owns this workspace, and cannot be removed", user.Username)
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
		return service.AuditIn(tx, grant, "member.remove", userTarget(user.Username), "roles="+strings.Join(roles, ","))
	})
}

// changeMember reads the caller's rights under the workspace's lock, so that
// someone who is being removed cannot act at the same moment.
func (s *Service) changeMember(ctx context.Context, caller rbac.Caller, workspace, username string,
	change func(*models.Tx, *rbac.Grant, *models.User) error,
) error {
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.LockWorkspace(workspace); err != nil {
			return err
		}
		grant, err := service.EnterWith(tx.Queries, caller, workspace, rbac.ManageMembers)
		if err != nil {
			return err
		}
		user, err := findUser(tx.Queries, username)
		if err != nil {
			return err
		}
		return change(tx, grant, user)
	})
}
