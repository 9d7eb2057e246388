package access

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// What gives rights without being a role.
const (
	throughOwner        = "owner"
	throughAccountAdmin = "account admin"
)

// mayGrant refuses a role that allows more than the caller may do. The verb
// says what the caller tried to do to the role.
func mayGrant(grant *rbac.Grant, role rbac.Role, verb string) error {
	if right, lacks := grant.Lacks(role); lacks {
		problem := service.Forbidden("you cannot %s the role %s, because its right %s reaches further than yours; an admin of the workspace can", verb, role.Name, right)
		problem.Right = string(right)
		return problem
	}
	if role.MaxPriority > grant.MaxPriority() {
		return service.Forbidden("you cannot %s the role %s with priority %d, because your own highest is %d; the workspace's owner can",
			verb, role.Name, role.MaxPriority, grant.MaxPriority())
	}
	return nil
}

// grantableRoles returns the names in order, each once, if they are roles of
// the workspace that the caller may give to someone.
func grantableRoles(q models.Queries, grant *rbac.Grant, names []string) ([]string, error) {
	roles, err := rbac.RolesIn(q, grant.Workspace.ID)
	if err != nil {
		return nil, err
	}
	var known []string
	for _, role := range roles {
		known = append(known, role.Name)
	}
	names = sortedSet(names)
	var problems jobspec.Problems
	if len(names) == 0 {
		problems.Add("roles", "must name at least one of %s", strings.Join(known, ", "))
	}
	if unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(known, name) }); len(unknown) > 0 {
		problems.Add("roles", "may name only %s, not %.40q", strings.Join(known, ", "), unknown[:min(len(unknown), namesInMessage)])
	}
	if len(problems) > 0 {
		return nil, service.Invalid(problems)
	}
	for _, name := range names {
		role, _ := rbac.RoleNamed(roles, name)
		if err := mayGrant(grant, role, "give"); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// GrantableLevels returns, for each module, the levels that the caller may put in a role.
func (s *Service) GrantableLevels(ctx context.Context, caller rbac.Caller, workspace string) (map[rbac.Module][]rbac.Level, error) {
	grant, err := service.EnterWith(s.db.Read(ctx), caller, workspace, rbac.ManageMembers)
	if err != nil {
		return nil, err
	}
	levels := map[rbac.Module][]rbac.Level{}
	for _, module := range rbac.Modules {
		for _, level := range rbac.AllLevels {
			if _, lacks := grant.Lacks(rbac.Role{Rights: rbac.Levels{module: level}.Rights()}); module.Offers(level) && !lacks {
				levels[module] = append(levels[module], level)
			}
		}
	}
	return levels, nil
}

// MemberRights returns what a user may do in a workspace, and through which
// role. Any member may ask about any other, since members and roles are no secret.
func (s *Service) MemberRights(ctx context.Context, caller rbac.Caller, workspace, username string) (view client.MemberRights, err error) {
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		asker, err := service.Enter(q, caller, workspace)
		if err != nil {
			return err
		}
		user, err := q.UserNamed(canonicalUsername(username))
		if err != nil {
			return service.NotFoundAs("member", err)
		}
		grant, err := rbac.GrantIn(q, rbac.Caller{UserID: user.ID, Admin: user.Admin}, asker.Workspace)
		if errors.Is(err, models.ErrNotFound) {
			grant = &rbac.Grant{Workspace: asker.Workspace}
		} else if err != nil {
			return err
		}
		if len(grant.Roles) == 0 && !asker.Has(rbac.ManageMembers) && user.ID != caller.UserID {
			return service.Hidden("member")
		}
		roles, err := rbac.RolesIn(q, asker.Workspace.ID)
		view = viewRights(user, grant, sourcesOfRights(user, grant, roles))
		return err
	})
	return view, err
}

// sourcesOfRights returns the user's roles, and their standing as if it were one.
func sourcesOfRights(user *models.User, grant *rbac.Grant, roles []rbac.Role) []rbac.Role {
	roles = slices.DeleteFunc(roles, func(role rbac.Role) bool { return !slices.Contains(grant.Roles, role.Name) })
	everything, _ := rbac.BuiltInRole(rbac.RoleAdmin)
	if user.ID == grant.Workspace.OwnerID {
		everything.Name = throughOwner
		roles = append(roles, everything)
	}
	if user.Admin {
		everything.Name = throughAccountAdmin
		roles = append(roles, everything)
	}
	return roles
}

// viewRights takes each reach from the grant, which is what decides requests.
func viewRights(user *models.User, grant *rbac.Grant, sources []rbac.Role) client.MemberRights {
	through := func(gives func(rbac.Role) bool) []string {
		names := []string{}
		for _, role := range sources {
			if gives(role) {
				names = append(names, role.Name)
			}
		}
		return names
	}
	view := client.MemberRights{
		Username: user.Username, Roles: append([]string{}, grant.Roles...), Disabled: user.Disabled, MaxPriority: grant.MaxPriority(),
		MaxPriorityThrough: through(func(role rbac.Role) bool { return role.MaxPriority > 0 && role.MaxPriority == grant.MaxPriority() }),
	}
	for _, right := range rbac.Rights {
		view.Rights = append(view.Rights, client.HeldRight{
			Right: string(right), Description: right.Description(), Scopes: scopesOf(grant.Reach(right)),
			Through: through(func(role rbac.Role) bool { return role.Rights[right] != nil }),
		})
	}
	return view
}

func scopesOf(reach models.Reach) []string {
	if reach.All {
		return []string{string(rbac.All)}
	}
	scopes := []string{}
	if reach.Own {
		scopes = append(scopes, string(rbac.Own))
	}
	if reach.Shared {
		scopes = append(scopes, string(rbac.Shared))
	}
	return scopes
}
