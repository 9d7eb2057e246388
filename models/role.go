package models

import "gorm.io/gorm/clause"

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

// HeldRoles returns a user's roles in a workspace with their definitions, in one read.
func (q Queries) HeldRoles(workspaceID, userID int64) ([]HeldRole, error) {
	var held []HeldRole
	err := q.orm.Raw(`SELECT m.role AS name, r.levels, r.max_priority FROM member_roles m
		LEFT JOIN roles r ON r.workspace_id = m.workspace_id AND r.name = m.role
		WHERE m.workspace_id = ? AND m.user_id = ? ORDER BY m.role`, workspaceID, userID).Scan(&held).Error
	return held, err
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
