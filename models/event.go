package models

import (
	"strings"
	"time"
)

// Event is something that the platform did or saw, about one job.
type Event struct {
	ID       int64
	JobID    int64
	Time     time.Time
	Kind     string
	Attempt  int
	Instance string
	Message  string
}

// AddEvent adds an event to a job.
func (tx *Tx) AddEvent(event Event) error {
	event.Time, event.Message = Now(), Storable(event.Message)
	tx.Notify(JobTopic(event.JobID))
	return tx.orm.Create(&event).Error
}

// Events returns a job's events after the given one, oldest first.
func (q Queries) Events(jobID, afterID int64, limit int) ([]Event, error) {
	return all[Event](q.orm.Where("job_id = ? AND id > ?", jobID, afterID).Order("id").Limit(limit))
}

// Storable replaces what Postgres refuses in text: NUL and invalid UTF-8.
func Storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
