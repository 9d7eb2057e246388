package access

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// MaxRoleName is a few words, in characters.
	MaxRoleName = 40
	// MaxCustomRoles is far more than a page can compare.
	MaxCustomRoles = 100
	// namesInMessage is how many people a refusal lists.
	namesInMessage = 5
)

// Roles returns a workspace's roles, to any member.
func (s *Service) Roles(ctx context.Context, caller rbac.Caller, workspace string) (list client.RoleList, err error) {
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		grant, err := service.Enter(q, caller, workspace)
		if err != nil {
			return err
		}
		roles, err := rbac.RolesIn(q, grant.Workspace.ID)
		if err != nil {
			return err
		}
		holders, err := holdersByRole(q, grant)
		for _, role := range roles {
			list.Roles = append(list.Roles, viewRole(grant, role, len(holders[role.Name])))
		}
		return err
	})
	return list, err
}

// CreateRole adds a custom role that allows no more than the caller may do.
func (s *Service) CreateRole(ctx context.Context, caller rbac.Caller, workspace string, request client.NewRole) (view client.Role, err error) {
	err = s.administer(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		roles, err := rbac.RolesIn(tx.Queries, grant.Workspace.ID)
		if err != nil {
			return err
		}
		var problems jobspec.Problems
		service.CheckName(&problems, "name", request.Name, MaxRoleName, "-_")
		if request.Name == throughOwner {
			problems.Add("name", "would pass for the workspace's owner; choose another")
		}
		role := rbac.Role{Name: request.Name, Levels: rbac.Levels{}}
		applyRoleChange(&problems, &role, client.RoleChange{Description: &request.Description, Levels: request.Levels, MaxPriority: request.MaxPriority},
			defaultPriority(grant, roles))
		if err := problems.Err(); err != nil {
			return err
		}
		if _, taken := rbac.RoleNamed(roles, role.Name); taken {
			return service.Conflict("name_taken", "there is already a role named %s; choose another name", role.Name)
		}
		if len(roles)-len(rbac.BuiltInRoles) >= MaxCustomRoles {
			return service.Conflict("too_many_roles", "a workspace has at most %d custom roles; delete one first", MaxCustomRoles)
		}
		view, err = saveRole(tx, grant, role, "create")
		return err
	})
	return view, err
}

// ChangeRole changes a role for all who hold it. Before and after, it may allow
// no more than the caller may do.
func (s *Service) ChangeRole(ctx context.Context, caller rbac.Caller, workspace, name string, change client.RoleChange) (view client.Role, err error) {
	err = s.administer(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		role, roles, err := findRole(tx.Queries, grant, name, "change")
		if err != nil {
			return err
		}
		var problems jobspec.Problems
		applyRoleChange(&problems, &role, change, defaultPriority(grant, roles))
		if err := problems.Err(); err != nil {
			return err
		}
		view, err = saveRole(tx, grant, role, "change")
		return err
	})
	return view, err
}

// DeleteRole deletes a custom role that nobody holds.
func (s *Service) DeleteRole(ctx context.Context, caller rbac.Caller, workspace, name string) error {
	return s.administer(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		role, _, err := findRole(tx.Queries, grant, name, "delete")
		if err != nil {
			return err
		}
		if role.Levels == nil {
			return service.Conflict("built_in", "%s is a built-in role, and cannot be deleted; take it from its members instead", name)
		}
		holders, err := holdersByRole(tx.Queries, grant)
		if err != nil {
			return err
		}
		if names := holders[name]; len(names) > 0 {
			return service.Conflict("role_in_use", "the role %s is still held (by %d: %s); take it from its members first",
				name, len(names), strings.Join(names[:min(len(names), namesInMessage)], ", "))
		}
		if err := tx.DeleteRole(grant.Workspace.ID, name); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "role.delete", "role/"+name, roleDetail(role))
	})
}

// findRole returns a role that the caller may act on, and all of the workspace's.
func findRole(q models.Queries, grant *rbac.Grant, name, verb string) (rbac.Role, []rbac.Role, error) {
	roles, err := rbac.RolesIn(q, grant.Workspace.ID)
	if err != nil {
		return rbac.Role{}, nil, err
	}
	role, found := rbac.RoleNamed(roles, name)
	if !found {
		return role, nil, service.NotFound("role")
	}
	return role, roles, mayGrant(grant, role, verb)
}

func defaultPriority(grant *rbac.Grant, roles []rbac.Role) int {
	developer, _ := rbac.RoleNamed(roles, rbac.RoleDeveloper)
	return min(developer.MaxPriority, grant.MaxPriority())
}

// applyRoleChange gives the default priority to a role that begins to create jobs and has none.
func applyRoleChange(problems *jobspec.Problems, role *rbac.Role, change client.RoleChange, defaultPriority int) {
	switch {
	case role.Levels != nil:
		if change.Description != nil {
			role.Description = *change.Description
			checkDescription(problems, role.Description)
		}
		applyLevels(problems, role.Levels, change.Levels)
		role.Rights = role.Levels.Rights()
	case len(change.Levels) > 0:
		problems.Add("levels", "of a built-in role cannot be changed; create a custom role")
	case change.Description != nil:
		problems.Add("description", "of a built-in role cannot be changed")
	}
	lowest := 0
	if role.Rights[rbac.CreateJobs] != nil {
		lowest = 1
	}
	if change.MaxPriority != nil {
		role.MaxPriority = *change.MaxPriority
	} else if role.MaxPriority < lowest {
		role.MaxPriority = max(lowest, defaultPriority)
	}
	if role.MaxPriority < lowest || role.MaxPriority > jobspec.MaxPriority {
		problems.Add("max_priority", "must be from %d to %d for this role", lowest, jobspec.MaxPriority)
	}
}

func applyLevels(problems *jobspec.Problems, levels rbac.Levels, change map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(change)) {
		switch module, level := rbac.Module(key), rbac.Level(change[key]); {
		case !slices.Contains(rbac.Modules, module):
			problems.Add("levels", "may name only the modules %v, not %.40q", rbac.Modules, key)
			return
		case !module.Offers(level):
			offered := slices.DeleteFunc(slices.Clone(rbac.AllLevels), func(level rbac.Level) bool { return !module.Offers(level) })
			problems.Add("levels."+key, "must be one of %v, not %.40q", offered, level)
		default:
			levels[module] = level
		}
	}
}

func saveRole(tx *models.Tx, grant *rbac.Grant, role rbac.Role, verb string) (client.Role, error) {
	if err := mayGrant(grant, role, "save"); err != nil {
		return client.Role{}, err
	}
	row := models.Role{WorkspaceID: grant.Workspace.ID, Name: role.Name, Description: role.Description, Levels: role.Levels.String(), MaxPriority: role.MaxPriority}
	if err := tx.SaveRole(row); err != nil {
		return client.Role{}, err
	}
	holders, err := holdersByRole(tx.Queries, grant)
	if err != nil {
		return client.Role{}, err
	}
	return viewRole(grant, role, len(holders[role.Name])), service.AuditIn(tx, grant, "role."+verb, "role/"+role.Name, roleDetail(role))
}

func roleDetail(role rbac.Role) string {
	return strings.TrimSpace(fmt.Sprintf("%s max_priority=%d", role.Levels, role.MaxPriority))
}

func holdersByRole(q models.Queries, grant *rbac.Grant) (map[string][]string, error) {
	rows, err := q.RolesIn(grant.Workspace.ID)
	holders := map[string][]string{}
	for _, row := range rows {
		holders[row.Role] = append(holders[row.Role], row.Username)
	}
	return holders, err
}

func viewRole(grant *rbac.Grant, role rbac.Role, members int) client.Role {
	view := client.Role{
		Name: role.Name, Title: role.Title, Description: role.Description, BuiltIn: role.Levels == nil, Rights: map[string][]string{},
		MaxPriority: role.MaxPriority, Members: members, Grantable: grant.Has(rbac.ManageMembers) && mayGrant(grant, role, "") == nil,
	}
	for right, scopes := range role.Rights {
		for _, scope := range scopes {
			view.Rights[string(right)] = append(view.Rights[string(right)], string(scope))
		}
	}
	if !view.BuiltIn {
		view.Levels = map[string]string{}
		for _, module := range rbac.Modules {
			view.Levels[string(module)] = string(cmp.Or(role.Levels[module], rbac.LevelNone))
		}
	}
	return view
}
