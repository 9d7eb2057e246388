package models

import (
	"time"

	"gorm.io/gorm/clause"
)

// Workspace is where a team keeps its jobs.
type Workspace struct {
	ID          int64
	Name        string
	Description string
	OwnerID     int64
	Defaults    Defaults `gorm:"serializer:json"`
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

// Workspaces returns every workspace, by name.
func (q Queries) Workspaces() ([]Workspace, error) { return all[Workspace](q.orm.Order("name")) }

// NamedRole is a member's role, with the member's name.
type NamedRole struct {
	UserID         int64
	Username       string
	Role           string
	Disabled       bool
	ServiceAccount bool
}

// RolesIn returns every role that is held in a workspace, by user's name and role.
func (q Queries) RolesIn(workspaceID int64) ([]NamedRole, error) {
	return all[NamedRole](q.orm.Table("member_roles").Select("user_id, username, role, disabled, users.home_workspace_id IS NOT NULL AS service_account").
		Joins("JOIN users ON users.id = user_id").Where("member_roles.workspace_id = ?", workspaceID).Order("username, role"))
}

// JobsInWorkspace counts a workspace's jobs, in any state.
func (q Queries) JobsInWorkspace(workspaceID int64) (int64, error) {
	var count int64
	err := q.orm.Model(&Job{}).Where("workspace_id = ?", workspaceID).Count(&count).Error
	return count, err
}

// LockWorkspace makes changes to a workspace take turns, and keeps new jobs out
// of it until the commit. A missing workspace is no error.
func (tx *Tx) LockWorkspace(name string) error {
	_, err := all[Workspace](tx.orm.Clauses(clause.Locking{Strength: "UPDATE"}).Where("name = ?", Storable(name)))
	return err
}

// DeleteWorkspace deletes a workspace that has no jobs, with its members and quotas.
func (tx *Tx) DeleteWorkspace(id int64) error { return tx.orm.Delete(&Workspace{ID: id}).Error }
