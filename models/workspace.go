package models

import "time"

// Workspace is where a team keeps its jobs.
type Workspace struct {
	ID          int64
	Name        string
	Description string
	OwnerID     int64
	CreatedAt   time.Time
}

// MemberRole gives a user one role in a workspace.
type MemberRole struct {
	WorkspaceID int64  `gorm:"primaryKey"`
	UserID      int64  `gorm:"primaryKey"`
	Role        string `gorm:"primaryKey"`
}

// Workspace returns a workspace by id.
func (q Queries) Workspace(id int64) (*Workspace, error) {
	return one[Workspace](q.orm.Where("id = ?", id))
}

// WorkspaceNamed returns a workspace by name.
func (q Queries) WorkspaceNamed(name string) (*Workspace, error) {
	return one[Workspace](q.orm.Where("name = ?", name))
}

// RolesOf returns a user's roles in a workspace.
func (q Queries) RolesOf(workspaceID, userID int64) ([]string, error) {
	var roles []string
	err := q.orm.Model(&MemberRole{}).Where("workspace_id = ? AND user_id = ?", workspaceID, userID).
		Order("role").Pluck("role", &roles).Error
	return roles, err
}

// CreateWorkspace stores a new workspace, or returns ErrDuplicate.
func (tx *Tx) CreateWorkspace(workspace *Workspace) error { return tx.orm.Create(workspace).Error }

// SetRoles replaces a user's roles in a workspace. With none, the user is no member.
func (tx *Tx) SetRoles(workspaceID, userID int64, roles []string) error {
	err := tx.orm.Where("workspace_id = ? AND user_id = ?", workspaceID, userID).Delete(&MemberRole{}).Error
	if err != nil || len(roles) == 0 {
		return err
	}
	rows := make([]MemberRole, len(roles))
	for i, role := range roles {
		rows[i] = MemberRole{WorkspaceID: workspaceID, UserID: userID, Role: role}
	}
	return tx.orm.Create(rows).Error
}
