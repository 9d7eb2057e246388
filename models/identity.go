package models

// MappedRole records a role that single sign-on gave, and so may take away.
type MappedRole struct {
	UserID      int64  `gorm:"primaryKey"`
	WorkspaceID int64  `gorm:"primaryKey"`
	Role        string `gorm:"primaryKey"`
}

// UserWithIdentity returns the user whom a provider knows by this subject.
func (q Queries) UserWithIdentity(issuer, subject string) (*User, error) {
	return one[User](q.orm.Where("issuer <> '' AND issuer = ? AND subject = ?", issuer, subject))
}

// MappedRolesOf returns the roles that single sign-on gave a user.
func (q Queries) MappedRolesOf(userID int64) ([]MappedRole, error) {
	return all[MappedRole](q.orm.Where("user_id = ?", userID))
}

// SetMappedRoles replaces the record of what single sign-on gave a user.
func (tx *Tx) SetMappedRoles(userID int64, roles []MappedRole) error {
	err := tx.orm.Where("user_id = ?", userID).Delete(&MappedRole{}).Error
	if err != nil || len(roles) == 0 {
		return err
	}
	return tx.orm.CreateInBatches(roles, insertBatch).Error
}
