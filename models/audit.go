package models

import (
	"strings"
	"time"

	"gorm.io/gorm"
)

// AuditEntry records one change, in the change's own transaction, or one refusal.
type AuditEntry struct {
	ID          int64
	Time        time.Time
	Actor       string
	Address     string
	WorkspaceID *int64
	// Workspace is the name, which outlives the workspace.
	Workspace string
	Action    string // such as job.submit
	Target    string // such as job/7
	Detail    string
	Refused   bool
	// Repeats counts the later refusals for which this entry stands too.
	Repeats int64
}

// Audit adds an entry to the audit log.
func (tx *Tx) Audit(entry AuditEntry) error {
	entry.Time = Now()
	return tx.orm.Create(&entry).Error
}

// AuditEntries returns the newest entries of the audit log, newest first.
func (q Queries) AuditEntries(limit int) ([]AuditEntry, error) {
	return q.SearchAudit(AuditQuery{Limit: limit})
}

// AuditQuery selects entries. A zero field selects all.
type AuditQuery struct {
	WorkspaceID      int64
	Workspace, Actor string
	// Action is a whole action, or its part before the dot.
	Action string
	// Text is part of the target or the detail, in any case.
	Text     string
	Refused  *bool
	From, To time.Time
	BeforeID int64
	Limit    int
}

// SearchAudit returns the selected entries, newest first.
func (q Queries) SearchAudit(want AuditQuery) ([]AuditEntry, error) {
	literal := strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace
	text := "%" + literal(want.Text) + "%"
	query := plannedAfresh(q.orm, "audit_entries").Order("id DESC").Limit(want.Limit)
	where := func(wanted bool, condition string, args ...any) {
		if wanted {
			query = query.Where(condition, args...)
		}
	}
	where(want.WorkspaceID != 0, "workspace_id = ?", want.WorkspaceID)
	where(want.Workspace != "", "workspace = ?", want.Workspace)
	where(want.Actor != "", "actor = ?", want.Actor)
	where(want.Action != "", `(action = ? OR action LIKE ? ESCAPE '\')`, want.Action, literal(want.Action)+".%")
	where(want.Text != "", `(LOWER(target) LIKE LOWER(?) ESCAPE '\' OR LOWER(detail) LIKE LOWER(?) ESCAPE '\')`, text, text)
	where(want.Refused != nil, "refused = ?", want.Refused)
	where(!want.From.IsZero(), "time >= ?", want.From.UTC())
	where(!want.To.IsZero(), "time < ?", want.To.UTC())
	where(want.BeforeID != 0, "id < ?", want.BeforeID)
	return all[AuditEntry](query)
}

// requestRefusals leaves out failed sign-ins, which anyone can cause in a user's name.
const requestRefusals = "refused AND actor = ? AND action LIKE 'request.%'"

// Refusal returns an actor's refusal that has so many newer ones, or ErrNotFound.
func (q Queries) Refusal(actor string, newer int) (*AuditEntry, error) {
	return one[AuditEntry](q.orm.Where("id = (?)", q.refusalID(actor, newer)))
}

func (q Queries) refusalID(actor string, newer int) *gorm.DB {
	return q.orm.Model(&AuditEntry{}).Select("id").Where(requestRefusals, actor).Order("id DESC").Offset(newer).Limit(1)
}

// RepeatRefusal makes an entry stand for one more refusal.
func (tx *Tx) RepeatRefusal(id int64) error {
	return tx.orm.Model(&AuditEntry{ID: id}).Update("repeats", gorm.Expr("repeats + 1")).Error
}

// TrimRefusals deletes all but an actor's newest refusals.
func (tx *Tx) TrimRefusals(actor string, keep int) error {
	return tx.orm.Where(requestRefusals+" AND id <= (?)", actor, tx.refusalID(actor, keep)).Delete(&AuditEntry{}).Error
}
