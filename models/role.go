package models

import (
	"cmp"
	"slices"

	"gorm.io/gorm/clause"
)

// Role is a custom role, or a workspace's own highest priority for a built-in one.
type Role struct {
	WorkspaceID int64  `gorm:"primaryKey"`
	Name        string `gorm:"primaryKey"`
	Description string
	// Levels is as rbac.Levels writes itself, and empty for a built-in role.
	Levels      string
	MaxPriority int
}

// HeldRole is a role that a member holds. Its other fields are nil unless the
// workspace has a Role of that name.
type HeldRole struct {
	Name        string
	Levels      *string
	MaxPriority *int
}

// Standing is a workspace with the roles that one user holds in it, by name.
type Standing struct {
	Workspace *Workspace
	Held      []HeldRole
}

// standings reads workspaces by name, with a user's roles and their definitions, in one statement.
func (q Queries) standings(userID int64, condition string, values ...any) (found []Standing, err error) {
	type row struct {
		Workspace
		Role, Levels *string
		MaxPriority  *int
	}
	rows, err := all[row](q.orm.Raw(`SELECT w.*, m.role, r.levels, r.max_priority FROM workspaces w
		LEFT JOIN member_roles m ON m.workspace_id = w.id AND m.user_id = ?
		LEFT JOIN roles r ON r.workspace_id = w.id AND r.name = m.role
		WHERE `+condition+" ORDER BY w.name, m.role", append([]any{userID}, values...)...))
	for i := range rows {
		row := &rows[i]
		if i == 0 || row.ID != rows[i-1].ID {
			found = append(found, Standing{Workspace: &row.Workspace})
		}
		if last := &found[len(found)-1]; row.Role != nil {
			last.Held = append(last.Held, HeldRole{*row.Role, row.Levels, row.MaxPriority})
		}
	}
	return found, err
}

// StandingIn returns a user's standing in a workspace, or ErrNotFound if none has the name.
func (q Queries) StandingIn(workspace string, userID int64) (Standing, error) {
	found, err := q.standings(userID, "w.name = ?", Storable(workspace))
	if len(found) == 0 {
		return Standing{}, cmp.Or(err, ErrNotFound)
	}
	return found[0], err
}

// StandingsIn returns a user's standing in each of the workspaces, however many they are.
func (q Queries) StandingsIn(workspaceIDs []int64, userID int64) (found []Standing, err error) {
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(workspaceIDs))), insertBatch) {
		more, err := q.standings(userID, "w.id IN ?", some)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// AllStandings returns a user's standing in every workspace, by name.
func (q Queries) AllStandings(userID int64) ([]Standing, error) { return q.standings(userID, "1 = 1") }

// OwnStandings returns a user's standing in the workspaces that they own or are a member of, by name.
func (q Queries) OwnStandings(userID int64) ([]Standing, error) {
	return q.standings(userID, "w.owner_id = ? OR m.role IS NOT NULL", userID)
}

// Roles returns what a workspace has stored about roles, by name.
func (q Queries) Roles(workspaceID int64) ([]Role, error) {
	return all[Role](q.orm.Where("workspace_id = ?", workspaceID).Order("name"))
}

// SaveRole creates or replaces a role.
func (tx *Tx) SaveRole(role Role) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&role).Error
}

// DeleteRole deletes a role that nobody holds.
func (tx *Tx) DeleteRole(workspaceID int64, name string) error {
	return tx.orm.Where("workspace_id = ? AND name = ?", workspaceID, name).Delete(&Role{}).Error
}

// ActiveHolders returns the names of up to limit members who hold a role and can sign in.
func (q Queries) ActiveHolders(workspaceID int64, role string, limit int) ([]string, error) {
	var names []string
	err := q.orm.Table("member_roles").Joins("JOIN users ON users.id = user_id").
		Where("member_roles.workspace_id = ? AND role = ? AND NOT disabled", workspaceID, role).
		Order("username").Limit(limit).Pluck("username", &names).Error
	return names, err
}

// SetOwner hands a workspace over.
func (tx *Tx) SetOwner(workspaceID, userID int64) error {
	return tx.orm.Model(&Workspace{ID: workspaceID}).Update("owner_id", userID).Error
}
