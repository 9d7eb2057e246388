package models

import (
	"slices"
	"strconv"
	"time"

	"github.com/trainyard/trainyard/client"
)

// ChecksTopic fires when a check is asked for, or has ended.
const ChecksTopic = "checks"

// KeptChecks is how many ended checks a pool keeps.
const KeptChecks = 50

// ProbesTopic fires when a node of a check has answered.
func ProbesTopic(checkID int64) string { return "check:" + strconv.FormatInt(checkID, 10) }

// Check is a readiness check of a pool.
type Check struct {
	ID     int64
	PoolID int64
	// Nodes is sorted, and empty for the whole pool.
	Nodes     []string             `gorm:"serializer:json"`
	Settings  client.CheckSettings `gorm:"serializer:json"`
	Author    string
	Progress  string
	Result    string
	Report    client.CheckReport `gorm:"serializer:json"`
	CreatedAt time.Time
	EndedAt   *time.Time
}

// Probe is where a check and one of its jobs meet, whichever replicas they are on.
type Probe struct {
	JobID   int64 `gorm:"primaryKey;autoIncrement:false"`
	CheckID int64
	// Step and Answer are the JSON of the latest of each, and Answered the step that the answer is to.
	Step     string
	Answered int
	Answer   string
}

// Check returns one of a pool's checks.
func (q Queries) Check(poolID, id int64) (*Check, error) {
	return one[Check](q.orm.Where("pool_id = ? AND id = ?", poolID, id))
}

// Checks returns a pool's checks without their reports, newest first.
func (q Queries) Checks(poolID int64) ([]Check, error) {
	return all[Check](q.orm.Omit("report").Where("pool_id = ?", poolID).Order("id DESC"))
}

// OpenChecks returns every pool's checks that have not ended, oldest first.
func (q Queries) OpenChecks() ([]Check, error) {
	return all[Check](q.orm.Where("ended_at IS NULL").Order("id"))
}

// AskForCheck stores a new check, or else fills in an equal one that has not begun.
func (tx *Tx) AskForCheck(check *Check, same func(*Check) bool) error {
	waiting, err := all[Check](tx.orm.Where("pool_id = ? AND ended_at IS NULL AND progress = ''", check.PoolID))
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(waiting, func(other Check) bool { return slices.Equal(other.Nodes, check.Nodes) && same(&other) }); at >= 0 {
		*check = waiting[at]
		return nil
	}
	tx.Notify(ChecksTopic)
	return tx.orm.Create(check).Error
}

// SaveCheck stores how far a check is. At its end, its probes and the pool's oldest checks go.
func (tx *Tx) SaveCheck(check *Check) error {
	err := tx.orm.Model(check).Select("progress", "result", "report", "ended_at").Updates(check).Error
	if err != nil || check.EndedAt == nil {
		return err
	}
	tx.Notify(ChecksTopic)
	if err := tx.DeleteProbes(check.ID); err != nil {
		return err
	}
	return tx.orm.Where("pool_id = ? AND ended_at IS NOT NULL AND id NOT IN (SELECT id FROM checks WHERE pool_id = ? AND ended_at IS NOT NULL ORDER BY id DESC LIMIT ?)",
		check.PoolID, check.PoolID, KeptChecks).Delete(&Check{}).Error
}

// SaveCheckSettings stores those of a locked pool.
func (tx *Tx) SaveCheckSettings(pool *Pool) error {
	return tx.orm.Model(pool).Select("check_settings").Updates(pool).Error
}

// Probe returns a job's.
func (q Queries) Probe(jobID int64) (*Probe, error) {
	return one[Probe](q.orm.Where("job_id = ?", jobID))
}

// Probes returns a check's probes that have answered a step, or all of them for step 0.
func (q Queries) Probes(checkID int64, step int) ([]Probe, error) {
	return all[Probe](q.orm.Where("check_id = ? AND answered >= ?", checkID, step))
}

// CreateProbe stores a new one.
func (tx *Tx) CreateProbe(probe *Probe) error { return tx.orm.Create(probe).Error }

// DeleteProbes deletes a check's.
func (tx *Tx) DeleteProbes(checkID int64) error {
	return tx.orm.Where("check_id = ?", checkID).Delete(&Probe{}).Error
}

// SetProbeStep gives a job its next step.
func (tx *Tx) SetProbeStep(jobID int64, step string) error {
	return tx.orm.Model(&Probe{}).Where("job_id = ?", jobID).Update("step", step).Error
}

// SetProbeAnswer stores a job's answer to a step.
func (tx *Tx) SetProbeAnswer(jobID int64, step int, answer string) error {
	return tx.orm.Model(&Probe{}).Where("job_id = ?", jobID).Updates(map[string]any{"answered": step, "answer": answer}).Error
}
