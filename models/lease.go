package models

import (
	"errors"
	"time"

	"gorm.io/gorm"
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

// clockSlack is how much more than its life a lease may seem to have left. Beyond
// that the clock was set back, and a dead holder would keep it for as long.
const clockSlack = 2 * time.Minute

// TakeLease takes a lease that is free, expired or already the holder's.
func (tx *Tx) TakeLease(name, holder string, life time.Duration) (*Lease, error) {
	if err := tx.orm.Clauses(clause.OnConflict{DoNothing: true}).Create(&Lease{Name: name, Holder: holder}).Error; err != nil {
		return nil, err
	}
	result := tx.orm.Exec("UPDATE leases SET holder = ?, term = term + 1, expires_at = ? WHERE name = ? AND (holder = ? OR expires_at <= ? OR expires_at > ?)",
		holder, tx.fromNow(life), name, holder, tx.fromNow(0), tx.fromNow(life+clockSlack))
	if err := heldIfUnchanged(result); err != nil {
		return nil, err
	}
	return tx.Lease(name)
}

// Lease returns a lease that has ever been taken.
func (q Queries) Lease(name string) (*Lease, error) { return one[Lease](q.orm.Where("name = ?", name)) }

// HoldLease checks that the lease is still in its term, makes it last for life
// from now, and keeps its row locked until the commit.
func (tx *Tx) HoldLease(lease *Lease, life time.Duration) error {
	return heldIfUnchanged(tx.orm.Exec("UPDATE leases SET expires_at = ? WHERE name = ? AND term = ? AND holder = ?",
		tx.fromNow(life), lease.Name, lease.Term, lease.Holder))
}

func heldIfUnchanged(result *gorm.DB) error {
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrLeaseHeld
	}
	return result.Error
}

// fromNow uses Postgres's clock, since those of replicas may differ.
func (tx *Tx) fromNow(length time.Duration) any {
	if tx.orm.Name() == "postgres" {
		return gorm.Expr("clock_timestamp() + make_interval(secs => ?)", length.Seconds())
	}
	return Now().Add(length)
}
