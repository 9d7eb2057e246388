package models

import (
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// Instance is one member of an attempt's gang, and what it holds.
type Instance struct {
	ID        int64
	AttemptID int64
	Name      string
	Role      string
	RoleIndex int
	Rank      int

	Node    string
	Devices []int           `gorm:"serializer:json;not null"`
	GPUs    jobspec.Decimal `gorm:"column:gpus"`
	CPUs    jobspec.Decimal `gorm:"column:cpus"`
	Memory  jobspec.Size

	State client.InstanceState
	// KeyHash is empty until a runner has traded its token.
	KeyHash  string
	Endpoint *Endpoint `gorm:"serializer:json"`
	Exit     *Exit     `gorm:"serializer:json"`
	Activity *Activity `gorm:"serializer:json"`
	// StacksRound is the latest request for stacks that it has answered.
	StacksRound int
	// Drained says that nothing more is awaited from the runner.
	Drained    bool
	LastNotice int
	SeenAt     *time.Time
}

// Endpoint is where peers reach an instance.
type Endpoint struct {
	Host    string `json:"host"`
	Address string `json:"address"`
	Ports   []int  `json:"ports"`
}

// Exit is how an instance's command ended.
type Exit struct {
	Code   int    `json:"code"`
	Signal string `json:"signal,omitempty"`
	// Stopped says that Trainyard had asked it to stop.
	Stopped bool   `json:"stopped,omitempty"`
	Error   string `json:"error,omitempty"`
	Hint    string `json:"hint,omitempty"`
	// Unfit says that Error is why the node has failed the quick check.
	Unfit bool `json:"unfit,omitempty"`
	// Time is by the node's clock, and ReportedAt by the server's.
	Time       time.Time `json:"time"`
	ReportedAt time.Time `json:"reported_at"`
	MemoryKill bool      `json:"memory_kill,omitempty"`
	Progressed bool      `json:"progressed,omitempty"`
	// Launched says that it only ran tasks for the first instance, and that Code is a failed one's.
	Launched bool     `json:"launched,omitempty"`
	Findings Findings `json:"findings,omitzero"`
}

// Instance returns an instance by id.
func (q Queries) Instance(id int64) (*Instance, error) {
	return one[Instance](q.orm.Where("id = ?", id))
}

// Instances returns an attempt's instances, in rank order.
func (q Queries) Instances(attemptID int64) ([]Instance, error) {
	return all[Instance](q.orm.Where("attempt_id = ?", attemptID).Order("id"))
}

// AllInstancesAre reports whether every instance of an attempt, but for those
// of one role, is in the given state.
func (q Queries) AllInstancesAre(attemptID int64, state client.InstanceState, exceptRole string) (bool, error) {
	var others []int64
	err := q.orm.Model(&Instance{}).Where("attempt_id = ? AND state <> ? AND role <> ?", attemptID, state, exceptRole).
		Limit(1).Pluck("id", &others).Error
	return len(others) == 0, err
}

// SaveInstance stores the state of a locked job's instance.
func (tx *Tx) SaveInstance(instance *Instance) error {
	return tx.orm.Model(instance).Select("state", "key_hash", "endpoint", "exit", "activity", "stacks_round", "drained", "last_notice", "seen_at").
		Updates(instance).Error
}

// MarkInstancesRunning moves a locked job's whole gang from ready to running.
func (tx *Tx) MarkInstancesRunning(attemptID int64) error {
	return tx.orm.Model(&Instance{}).Where("attempt_id = ?", attemptID).Update("state", client.InstanceRunning).Error
}

// DismissPendingInstances gives up on a locked job's instances that have no runner yet.
func (tx *Tx) DismissPendingInstances(attemptID int64) error {
	return tx.orm.Model(&Instance{}).Where("attempt_id = ? AND state = ?", attemptID, client.InstancePending).
		Updates(map[string]any{"state": client.InstanceStopped, "drained": true}).Error
}

// MarkInstancesSeen records that the instances' runners were heard from.
func (tx *Tx) MarkInstancesSeen(ids []int64) error {
	for some := range slices.Chunk(ids, insertBatch) {
		// This takes no job's lock, so it must not wait for those who hold one: the
		// two could deadlock. A skipped row is marked the next time.
		free := tx.lockedIfFree().Model(&Instance{}).Select("id").Where("id IN ?", some)
		if err := tx.orm.Model(&Instance{}).Where("id IN (?)", free).Update("seen_at", Now()).Error; err != nil {
			return err
		}
	}
	return nil
}

// PlaceInstance stores the node that a cluster chose for a locked job's instance.
func (tx *Tx) PlaceInstance(id int64, node string) error {
	return tx.orm.Model(&Instance{ID: id}).Update("node", node).Error
}

// AbandonInstances gives up on a locked job's instances that have not exited.
func (tx *Tx) AbandonInstances(attemptID int64) error {
	return tx.orm.Model(&Instance{}).Where("attempt_id = ? AND exit IS NULL", attemptID).
		Updates(map[string]any{"state": client.InstanceLost, "drained": true}).Error
}
