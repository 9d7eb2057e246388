package rbac

import (
	"cmp"
	"errors"
	"slices"

	"github.com/trainyard/trainyard/models"
)

// Grant is what one caller may do in one workspace. It is read for each
// request, so that a change of rights holds from the next one.
type Grant struct {
	Caller    Caller
	Workspace *models.Workspace
	// Roles are those that the caller was given here.
	Roles       []string
	policies    []*policy
	maxPriority int
}

// GrantIn returns the caller's grant, or models.ErrNotFound for an outsider.
func GrantIn(q models.Queries, caller Caller, workspace *models.Workspace) (*Grant, error) {
	standings, err := q.StandingsIn([]int64{workspace.ID}, caller.UserID)
	if len(standings) == 0 {
		return nil, cmp.Or(err, models.ErrNotFound)
	}
	return GrantFrom(caller, standings[0])
}

// GrantsIn returns the caller's grants by workspace, with none where they are an outsider.
func GrantsIn(q models.Queries, caller Caller, workspaceIDs []int64) (map[int64]*Grant, error) {
	standings, err := q.StandingsIn(workspaceIDs, caller.UserID)
	if err != nil {
		return nil, err
	}
	grants, err := GrantsFrom(caller, standings)
	byWorkspace := make(map[int64]*Grant, len(grants))
	for _, grant := range grants {
		byWorkspace[grant.Workspace.ID] = grant
	}
	return byWorkspace, err
}

// GrantsFrom returns the caller's grants in those of the workspaces where they are no outsider.
func GrantsFrom(caller Caller, standings []models.Standing) (grants []*Grant, err error) {
	for _, standing := range standings {
		if grant, err := GrantFrom(caller, standing); err == nil {
			grants = append(grants, grant)
		} else if !errors.Is(err, models.ErrNotFound) {
			return nil, err
		}
	}
	return grants, nil
}

// GrantFrom is GrantIn for a caller whose standing has just been read.
func GrantFrom(caller Caller, standing models.Standing) (*Grant, error) {
	workspace, held := standing.Workspace, standing.Held
	if !caller.Limits.reach(workspace.ID) {
		return nil, models.ErrNotFound
	}
	grant := &Grant{Caller: caller, Workspace: workspace}
	for _, role := range held {
		grant.Roles = append(grant.Roles, role.Name)
	}
	// No limit of the workspace binds these two, so someone can always undo one.
	if caller.Admin || caller.Limits.AdminInside || workspace.OwnerID == caller.UserID {
		held = []models.HeldRole{{Name: RoleAdmin}}
	}
	if len(held) == 0 {
		return nil, models.ErrNotFound
	}
	for _, row := range held {
		role, _ := BuiltInRole(row.Name)
		levels := ""
		if row.Levels != nil {
			levels, role.MaxPriority = *row.Levels, *row.MaxPriority
		}
		found, err := policyOf(row.Name, levels)
		if err != nil {
			return nil, err
		}
		grant.policies = append(grant.policies, found)
		grant.maxPriority = max(grant.maxPriority, role.MaxPriority)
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
func (g *Grant) MaxPriority() int { return g.maxPriority }

// Lacks returns the first right that a role has over more than the caller does.
func (g *Grant) Lacks(role Role) (Right, bool) {
	for _, right := range Rights {
		if slices.ContainsFunc(role.Rights[right], func(scope Scope) bool { return !g.allows(right, scope) }) {
			return right, true
		}
	}
	return "", false
}

// The rights of several roles add up.
func (g *Grant) allows(right Right, scope Scope) bool {
	return g.Caller.Limits.permit(right) && slices.ContainsFunc(g.policies, func(p *policy) bool { return p.allows(right, scope) })
}
