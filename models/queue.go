package models

import (
	"errors"
	"slices"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// Queue is what a pool's last scheduling pass left behind.
type Queue struct {
	PoolID int64 `gorm:"primaryKey"`
	// Carry is the planner's note to itself, in JSON.
	Carry string
	Waits Waits `gorm:"serializer:json"`
}

// Waits says why each job waits. Many jobs share a reason, which is stored once.
type Waits struct {
	// Jobs starts with the Ranked ones, in their order. The rest have no place
	// until something other than room changes.
	Jobs   []int64 `json:"jobs"`
	Ranked int     `json:"ranked"`
	// ReasonOf holds each job's index into Reasons.
	ReasonOf []int            `json:"reason_of"`
	Reasons  []client.Waiting `json:"reasons"`
}

// Of returns why a job waits and its place, or nil if the pass did not see it.
func (w *Waits) Of(jobID int64) *client.Waiting {
	at := slices.Index(w.Jobs, jobID)
	if at < 0 {
		return nil
	}
	waiting := w.Reasons[w.ReasonOf[at]]
	if at < w.Ranked {
		waiting.Position = new(at + 1)
	}
	return &waiting
}

// Queue returns a pool's queue, which is empty before the first pass.
func (q Queries) Queue(poolID int64) (*Queue, error) {
	queue, err := one[Queue](q.orm.Where("pool_id = ?", poolID))
	if errors.Is(err, ErrNotFound) {
		return &Queue{PoolID: poolID}, nil
	}
	return queue, err
}

// SaveQueue replaces a pool's queue.
func (tx *Tx) SaveQueue(queue *Queue) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(queue).Error
}
