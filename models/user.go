package models

import (
	"slices"
	"time"
)

// User is someone who can sign in.
type User struct {
	ID           int64
	Username     string
	PasswordHash string
	Admin        bool
	Disabled     bool
	CreatedAt    time.Time
	// WorkspaceID is set for a service account, which belongs to that workspace.
	WorkspaceID *int64 `gorm:"column:home_workspace_id"`
	// Issuer and Subject are set for a user of single sign-on.
	Issuer, Subject string
}

// User returns a user by id.
func (q Queries) User(id int64) (*User, error) { return one[User](q.orm.Where("id = ?", id)) }

// UserNamed returns a user by name.
func (q Queries) UserNamed(username string) (*User, error) {
	return one[User](q.orm.Where("username = ?", username))
}

// Usernames returns the names of the given users by id.
func (q Queries) Usernames(ids []int64) (map[int64]string, error) {
	users, err := allIn[User](q.orm.Select("id", "username"), "id", slices.Compact(slices.Sorted(slices.Values(ids))))
	names := make(map[int64]string, len(users))
	for _, user := range users {
		names[user.ID] = user.Username
	}
	return names, err
}

// CreateUser stores a new user, or returns ErrDuplicate.
func (tx *Tx) CreateUser(user *User) error { return tx.orm.Create(user).Error }

// Users returns every user but the service accounts, by name.
func (q Queries) Users() ([]User, error) {
	return all[User](q.orm.Where("home_workspace_id IS NULL").Order("username"))
}

// ActiveAdmins counts the account admins who can sign in.
func (q Queries) ActiveAdmins() (int64, error) {
	var count int64
	err := q.orm.Model(&User{}).Where("admin AND NOT disabled").Count(&count).Error
	return count, err
}

// LockUsers makes changes to the set of users take turns, for rules that no
// single row can guard, such as "an admin remains". Readers do not wait.
func (tx *Tx) LockUsers() error {
	if tx.orm.Name() != "postgres" {
		return nil // SQLite has one writer
	}
	return tx.orm.Exec("LOCK TABLE users IN SHARE ROW EXCLUSIVE MODE").Error
}

// LockUser returns a user, who cannot change until the commit.
func (tx *Tx) LockUser(id int64) (*User, error) { return one[User](tx.locked().Where("id = ?", id)) }

// SaveUser stores a user's password and standing.
func (tx *Tx) SaveUser(user *User) error {
	return tx.orm.Model(user).Select("password_hash", "admin", "disabled").Updates(user).Error
}
