package scheduler

import (
	"errors"
	"fmt"

	"github.com/trainyard/trainyard/models"
)

// ErrNotEnding refuses to force an attempt that nothing has asked to end.
var ErrNotEnding = errors.New("the attempt is not ending")

// ForceEnd takes an admin's word in place of the engine's that a job's attempt is gone, and
// returns the attempt, or nil if none is live. The job goes on as the attempt's outcome says.
// What the engine still lists of it later is cleared away as a leftover.
func ForceEnd(tx *models.Tx, jobID int64, admin string) (*models.Attempt, error) {
	job, err := tx.LockJob(jobID)
	if err != nil {
		return nil, err
	}
	g, err := liveGang(tx, job)
	if err != nil || g == nil {
		return nil, err
	}
	if !g.attempt.Ending() {
		return nil, ErrNotEnding
	}
	instances, err := tx.Instances(g.attempt.ID)
	if err != nil {
		return nil, err
	}
	for _, instance := range instances {
		if err := g.lose(instance.ID, "the attempt was ended by force"); err != nil {
			return nil, err
		}
	}
	message := fmt.Sprintf("%s ended attempt %d by force, without the pool's word that it is gone", admin, g.attempt.Number)
	if err := g.note("forced", "", message); err != nil {
		return nil, err
	}
	tx.Notify(models.PoolTopic(job.PoolID))
	return g.attempt, g.end()
}
