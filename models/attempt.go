package models

import (
	"cmp"
	"time"

	"github.com/trainyard/trainyard/client"
)

// Outcome is what an attempt comes to. It is decided before the attempt ends,
// since its processes must go first.
type Outcome string

// The outcomes.
const (
	Undecided        Outcome = ""
	OutcomeSucceeded Outcome = "succeeded"
	OutcomeFailed    Outcome = "failed"
	OutcomeStopped   Outcome = "stopped"
	OutcomePreempted Outcome = "preempted"
)

// Attempt is one run of a job's whole gang. It is live, and holds its devices,
// until EndedAt is set.
type Attempt struct {
	ID          int64
	JobID       int64
	WorkspaceID int64
	PoolID      int64
	Number      int
	Outcome     Outcome
	Verdict     *client.Verdict `gorm:"serializer:json"`
	// Progressed says that a failed attempt wrote to the output folder.
	Progressed bool
	Alert      *client.Alert `gorm:"serializer:json"`
	// StacksRound counts the requests for stacks.
	StacksRound   int
	StacksAskedAt *time.Time
	// HasTunnels says that someone has entered one of its instances.
	HasTunnels bool
	// InQueue says that a cluster's own queue holds it, so that its job counts as
	// queued. PlacedAt is when it left that queue.
	InQueue  bool
	PlacedAt *time.Time
	// Pending is the engine's reason that it has not started.
	Pending        string
	EstimatedStart *time.Time
	// Fault is the kind of the cluster's fault that its verdict is about, if any.
	Fault string
	// Grace is the time from SIGTERM to SIGKILL, set with the outcome.
	Grace     time.Duration
	CreatedAt time.Time
	StartedAt *time.Time
	DecidedAt *time.Time
	EndedAt   *time.Time
	// Instances are in rank order. Only queries that say so fill them in.
	Instances []Instance `gorm:"-"`
}

// HeldSince returns from when it has had its devices.
func (a *Attempt) HeldSince() time.Time { return *cmp.Or(a.PlacedAt, &a.CreatedAt) }

// Ending reports whether its outcome is decided, while it still holds its devices.
func (a *Attempt) Ending() bool { return a.Outcome != Undecided && a.EndedAt == nil }

// Attempt returns an attempt by id.
func (q Queries) Attempt(id int64) (*Attempt, error) { return one[Attempt](q.orm.Where("id = ?", id)) }

// Attempts returns a job's attempts, the first first.
func (q Queries) Attempts(jobID int64) ([]Attempt, error) {
	return all[Attempt](q.orm.Where("job_id = ?", jobID).Order("number"))
}

// NodesOfAttempts returns the nodes that each attempt of a job was placed on, by name.
func (q Queries) NodesOfAttempts(jobID int64) (map[int64][]string, error) {
	placed, err := all[Instance](q.orm.Distinct("attempt_id", "node").
		Where("attempt_id IN (SELECT id FROM attempts WHERE job_id = ?) AND node <> ''", jobID).Order("attempt_id, node"))
	nodes := map[int64][]string{}
	for _, instance := range placed {
		nodes[instance.AttemptID] = append(nodes[instance.AttemptID], instance.Node)
	}
	return nodes, err
}

// LiveAttemptOf returns a job's live attempt, or ErrNotFound.
func (q Queries) LiveAttemptOf(jobID int64) (*Attempt, error) {
	return one[Attempt](q.orm.Where("job_id = ? AND ended_at IS NULL", jobID))
}

// LiveAttempts returns a pool's live attempts with their instances.
func (q Queries) LiveAttempts(poolID int64) ([]Attempt, error) { return q.liveAttempts(poolID, "*") }

// SteadyAttempts returns the StacksRound, by id, of the attempts that run, are undecided, and have had no tunnel.
func (q Queries) SteadyAttempts() (map[int64]int, error) {
	rows, err := all[struct {
		ID          int64
		StacksRound int
	}](q.orm.Table("attempts").Select("id, stacks_round").Where("ended_at IS NULL AND started_at IS NOT NULL AND outcome = '' AND NOT has_tunnels"))
	rounds := make(map[int64]int, len(rows))
	for _, row := range rows {
		rounds[row.ID] = row.StacksRound
	}
	return rounds, err
}

// LiveHoldings is LiveAttempts with only the node and resources of each instance, which are much quicker to read.
func (q Queries) LiveHoldings(poolID int64) ([]Attempt, error) {
	return q.liveAttempts(poolID, "attempt_id, node, devices, gpus, cpus, memory")
}

func (q Queries) liveAttempts(poolID int64, instanceColumns string) ([]Attempt, error) {
	attempts, err := all[Attempt](q.orm.Where("pool_id = ? AND ended_at IS NULL", poolID).Order("job_id"))
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(attempts))
	byID := make(map[int64]*Attempt, len(attempts))
	for i := range attempts {
		ids[i], byID[attempts[i].ID] = attempts[i].ID, &attempts[i]
	}
	instances, err := allIn[Instance](q.orm.Select(instanceColumns), "attempt_id", ids)
	for _, instance := range instances {
		attempt := byID[instance.AttemptID]
		attempt.Instances = append(attempt.Instances, instance)
	}
	return attempts, err
}

// CreateAttempt stores a new attempt of a locked job, with its instances.
func (tx *Tx) CreateAttempt(attempt *Attempt) error {
	if err := tx.orm.Create(attempt).Error; err != nil {
		return err
	}
	for i := range attempt.Instances {
		attempt.Instances[i].AttemptID = attempt.ID
	}
	return tx.orm.CreateInBatches(attempt.Instances, insertBatch).Error
}

// SaveAttempt stores the state of a locked job's attempt.
func (tx *Tx) SaveAttempt(attempt *Attempt) error {
	tx.Notify(AttemptTopic(attempt.ID))
	return tx.orm.Model(attempt).Select("outcome", "verdict", "progressed", "alert", "stacks_round", "stacks_asked_at",
		"in_queue", "placed_at", "pending", "estimated_start", "fault", "grace", "started_at", "decided_at", "ended_at").Updates(attempt).Error
}

// CountLiveAttempts counts the live attempts of every pool.
func (q Queries) CountLiveAttempts() (count int64, err error) {
	err = q.orm.Model(&Attempt{}).Where("ended_at IS NULL").Count(&count).Error
	return count, err
}
