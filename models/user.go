package models

import "time"

// User is someone who can sign in.
type User struct {
	ID           int64
	Username     string
	PasswordHash string
	Admin        bool
	Disabled     bool
	CreatedAt    time.Time
}

// User returns a user by id.
func (q Queries) User(id int64) (*User, error) { return one[User](q.orm.Where("id = ?", id)) }

// UserNamed returns a user by name.
func (q Queries) UserNamed(username string) (*User, error) {
	return one[User](q.orm.Where("username = ?", username))
}

// Usernames returns the names of the given users by id.
func (q Queries) Usernames(ids []int64) (map[int64]string, error) {
	users, err := all[User](q.orm.Select("id", "username").Where("id IN ?", ids))
	names := make(map[int64]string, len(users))
	for _, user := range users {
		names[user.ID] = user.Username
	}
	return names, err
}

// CreateUser stores a new user, or returns ErrDuplicate.
func (tx *Tx) CreateUser(user *User) error { return tx.orm.Create(user).Error }
