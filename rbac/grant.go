package rbac

import (
	"slices"

	"github.com/trainyard/trainyard/models"
)

// Grant is what one caller may do in one workspace. It is read for each
// request, so that a change of rights holds from the next one.
type Grant struct {
	Caller    Caller
	Workspace *models.Workspace
	// Roles are those that the caller was given here.
	Roles    []string
	policies []*policy
}

// GrantIn returns the caller's grant, or models.ErrNotFound for an outsider.
func GrantIn(q models.Queries, caller Caller, workspace *models.Workspace) (*Grant, error) {
	if !caller.Limits.reach(workspace.ID) {
		return nil, models.ErrNotFound
	}
	roles, err := q.RolesOf(workspace.ID, caller.UserID)
	if err != nil {
		return nil, err
	}
	effective := roles
	if caller.Admin || caller.Limits.AdminInside || workspace.OwnerID == caller.UserID {
		effective = []string{RoleAdmin}
	}
	if len(effective) == 0 {
		return nil, models.ErrNotFound
	}
	policies, err := builtInPolicies()
	if err != nil {
		return nil, err
	}
	grant := &Grant{Caller: caller, Workspace: workspace, Roles: roles}
	for _, name := range effective {
		if found, ok := policies[name]; ok {
			grant.policies = append(grant.policies, found)
		}
	}
	return grant, nil
}

// Reach returns whose things the right covers. Single checks and list filters
// both come from it.
func (g *Grant) Reach(right Right) models.Reach {
	if g.allows(right, All) {
		return models.Reach{UserID: g.Caller.UserID, Own: true, Shared: true, All: true}
	}
	return models.Reach{UserID: g.Caller.UserID, Own: g.allows(right, Own), Shared: g.allows(right, Shared)}
}

// Has reports whether the caller has the right over anything at all.
func (g *Grant) Has(right Right) bool { return g.allows(right, Own) || g.allows(right, Shared) }

// MaxPriority returns the highest priority that the caller may ask for.
func (g *Grant) MaxPriority() int {
	highest := 0
	for _, p := range g.policies {
		highest = max(highest, p.role.MaxPriority)
	}
	return highest
}

// The rights of several roles add up.
func (g *Grant) allows(right Right, scope Scope) bool {
	return g.Caller.Limits.permit(right) && slices.ContainsFunc(g.policies, func(p *policy) bool { return p.allows(right, scope) })
}
