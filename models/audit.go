package models

import "time"

// AuditEntry records one change. It is written in the change's own transaction.
type AuditEntry struct {
	ID          int64
	Time        time.Time
	Actor       string
	Address     string
	WorkspaceID *int64
	Action      string // such as job.submit
	Target      string // such as job/7
	Detail      string
}

// Audit adds an entry to the audit log.
func (tx *Tx) Audit(entry AuditEntry) error {
	entry.Time = Now()
	return tx.orm.Create(&entry).Error
}

// AuditEntries returns the newest entries of the audit log, newest first.
func (q Queries) AuditEntries(limit int) ([]AuditEntry, error) {
	return all[AuditEntry](q.orm.Order("id DESC").Limit(limit))
}
