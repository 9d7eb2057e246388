package models

import (
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
)

// MaintenanceTopic fires when nodes wait for their check.
const MaintenanceTopic = "maintenance"

// SystemActor is who acts in the audit log when nobody asked. No user can have this name.
const SystemActor = "(trainyard)"

// Maintenance closes nodes to new jobs from StartsAt until EndedAt.
type Maintenance struct {
	ID     int64
	PoolID int64
	Kind   client.MaintenanceKind
	// Nodes is sorted, and empty for the whole pool.
	Nodes  []string `gorm:"serializer:json"`
	Reason string
	State  client.MaintenanceState
	Author string
	// CheckError is why the last check failed. Until someone asks again, EndsAt starts no other.
	CheckError string
	StartsAt   time.Time
	Deadline   *time.Time
	EndsAt     *time.Time
	CreatedAt  time.Time
	QuietAt    *time.Time
	EndedAt    *time.Time
}

// Covers reports whether a node is one of its own.
func (m *Maintenance) Covers(node string) bool {
	_, named := slices.BinarySearch(m.Nodes, node)
	return named || len(m.Nodes) == 0
}

// Idles reports whether it has closed its nodes, and their check is yet to be asked for.
func (m *Maintenance) Idles() bool {
	return m.State == client.MaintenanceEmptying || m.State == client.MaintenanceQuiet
}

// Holds reports whether an attempt is on its nodes.
func (m *Maintenance) Holds(attempt *Attempt) bool {
	return slices.ContainsFunc(attempt.Instances, func(i Instance) bool { return m.Covers(i.Node) })
}

// OpenMaintenance returns the maintenance of a pool that has not ended, oldest first.
func (q Queries) OpenMaintenance(poolID int64) ([]Maintenance, error) {
	return all[Maintenance](q.orm.Where("pool_id = ? AND ended_at IS NULL", poolID).Order("id"))
}

// AllOpenMaintenance is OpenMaintenance for every pool.
func (q Queries) AllOpenMaintenance() ([]Maintenance, error) {
	return all[Maintenance](q.orm.Where("ended_at IS NULL").Order("pool_id, id"))
}

// EndedMaintenance returns the latest of a pool's maintenance that has ended.
func (q Queries) EndedMaintenance(poolID int64, limit int) ([]Maintenance, error) {
	return all[Maintenance](q.orm.Where("pool_id = ? AND ended_at IS NOT NULL", poolID).Order("id DESC").Limit(limit))
}

// Maintenance returns one of a pool's.
func (q Queries) Maintenance(poolID, id int64) (*Maintenance, error) {
	return one[Maintenance](q.orm.Where("pool_id = ? AND id = ?", poolID, id))
}

// LockMaintenance returns one of a pool's, and holds it until the commit.
func (tx *Tx) LockMaintenance(poolID, id int64) (*Maintenance, error) {
	return one[Maintenance](tx.locked().Where("pool_id = ? AND id = ?", poolID, id))
}

// SaveMaintenance stores one that is new or locked.
func (tx *Tx) SaveMaintenance(m *Maintenance) error {
	tx.Notify(PoolTopic(m.PoolID), MaintenanceTopic)
	return tx.orm.Save(m).Error
}
