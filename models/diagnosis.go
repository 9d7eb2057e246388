package models

import (
	"time"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// Findings is what an instance's last lines said.
type Findings struct {
	Cause     string    `json:"cause,omitempty"`
	Line      int64     `json:"line,omitempty"`
	Text      string    `json:"text,omitempty"`
	Time      time.Time `json:"time,omitzero"`
	Stack     []string  `json:"stack,omitempty"`
	Echo      string    `json:"echo,omitempty"`
	ChildCode int       `json:"child_code,omitempty"`
	Fatal     bool      `json:"fatal,omitempty"`
}

// Activity is what a runner last said of its instance's signs of life.
type Activity struct {
	// QuietSince is zero while the instance prints something new.
	QuietSince time.Time     `json:"quiet_since,omitzero"`
	Habit      time.Duration `json:"habit,omitempty"`
	Busy       bool          `json:"busy,omitempty"`
	Stopped    bool          `json:"stopped,omitempty"`
	IdleGPUs   int           `json:"idle_gpus,omitempty"`
}

// InstanceStack is where an instance's processes were when it was last asked.
type InstanceStack struct {
	InstanceID int64            `gorm:"primaryKey;autoIncrement:false"`
	Processes  []client.Process `gorm:"serializer:json;not null"`
}

// SaveStacks replaces an instance's stacks.
func (tx *Tx) SaveStacks(stacks InstanceStack) error {
	return tx.orm.Clauses(clause.OnConflict{UpdateAll: true}).Create(&stacks).Error
}

// Stacks returns the processes of an attempt's instances that have answered, by instance.
func (q Queries) Stacks(attemptID int64) (map[int64][]client.Process, error) {
	rows, err := all[InstanceStack](q.orm.Where("instance_id IN (SELECT id FROM instances WHERE attempt_id = ?)", attemptID))
	byInstance := make(map[int64][]client.Process, len(rows))
	for _, row := range rows {
		byInstance[row.InstanceID] = row.Processes
	}
	return byInstance, err
}

// NodeFault is an attempt that failed in a way that points at its node.
type NodeFault struct {
	AttemptID int64 `gorm:"primaryKey;autoIncrement:false"`
	PoolID    int64
	Node      string
	UserID    int64
	Cause     string
	Time      time.Time
}

// nodeFaultMemory is how long a fault counts against a node.
const nodeFaultMemory = 7 * 24 * time.Hour

// AddNodeFault records a fault, and forgets the pool's old ones.
func (tx *Tx) AddNodeFault(fault NodeFault) error {
	fault.Time = Now()
	if err := tx.orm.Where("pool_id = ? AND time < ?", fault.PoolID, fault.Time.Add(-nodeFaultMemory)).Delete(&NodeFault{}).Error; err != nil {
		return err
	}
	return tx.orm.Create(&fault).Error
}

// SuspectNode is a node on which several users' jobs have failed lately. Any
// job can print a hardware error, so one user's word is not enough.
type SuspectNode struct {
	Node          string
	Faults, Users int
}

// SuspectNodes returns a pool's suspect nodes, by name.
func (q Queries) SuspectNodes(poolID int64) ([]SuspectNode, error) {
	return all[SuspectNode](q.orm.Model(&NodeFault{}).Select("node, COUNT(*) AS faults, COUNT(DISTINCT user_id) AS users").
		Where("pool_id = ? AND time >= ?", poolID, Now().Add(-nodeFaultMemory)).Group("node").Having("COUNT(DISTINCT user_id) > 1").Order("node"))
}

// ForgetNodeFaults starts a node's count anew.
func (tx *Tx) ForgetNodeFaults(poolID int64, node string) error {
	return tx.orm.Where("pool_id = ? AND node = ?", poolID, node).Delete(&NodeFault{}).Error
}
