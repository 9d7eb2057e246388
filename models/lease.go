package models

import (
	"errors"
	"time"

	"gorm.io/gorm/clause"
)

// ErrLeaseHeld says that a lease is someone else's.
var ErrLeaseHeld = errors.New("another replica holds the lease")

// Lease gives one replica a task that must not be done twice at once.
type Lease struct {
	Name   string `gorm:"primaryKey"`
	Holder string
	// Term grows with each taking, so that a holder who was paused notices.
	Term      int64
	ExpiresAt time.Time
}

// TakeLease takes a lease that is free, expired or already the holder's.
func (tx *Tx) TakeLease(name, holder string, life time.Duration) (*Lease, error) {
	if err := tx.orm.Clauses(clause.OnConflict{DoNothing: true}).Create(&Lease{Name: name, Holder: holder}).Error; err != nil {
		return nil, err
	}
	lease, err := one[Lease](tx.locked().Where("name = ?", name))
	if err != nil {
		return nil, err
	}
	if lease.Holder != holder && lease.ExpiresAt.After(Now()) {
		return nil, ErrLeaseHeld
	}
	lease.Holder, lease.Term, lease.ExpiresAt = holder, lease.Term+1, Now().Add(life)
	return lease, tx.orm.Save(lease).Error
}

// HoldLease checks that the lease is still in its term, makes it last for life
// from now, and keeps its row locked until the commit.
func (tx *Tx) HoldLease(lease *Lease, life time.Duration) error {
	result := tx.orm.Exec("UPDATE leases SET expires_at = ? WHERE name = ? AND term = ?", Now().Add(life), lease.Name, lease.Term)
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrLeaseHeld
	}
	return result.Error
}
