package scheduler

import (
	"errors"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
)

func (r *rig) force(id int64) error {
	return r.DB.Write(r.t.Context(), func(tx *models.Tx) error {
		_, err := ForceEnd(tx, id, "ada")
		return err
	})
}

func TestForceMakesADrainQuietThatTheEngineNeverWould(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("stop_grace: 50m")
		link := r.running(id, 1)[0]
		if err := r.force(id); !errors.Is(err, ErrNotEnding) {
			t.Fatalf("forcing a job that runs: %v", err)
		}
		r.engine.fail("Stop", errors.New("no route to host"))
		now := models.Now()
		m := &models.Maintenance{PoolID: r.pool.ID, Kind: client.Drain, State: client.MaintenanceEmptying, StartsAt: now, Deadline: &now}
		r.write(func(tx *models.Tx) error { return tx.SaveMaintenance(m) })
		r.await(id, client.Stopping)

		r.must(errors.Join(r.force(id), r.force(id)))
		r.awaitEvent(id, "forced", "ada ended attempt 1")
		r.awaitMaintenance(m.ID, client.MaintenanceQuiet)
		if job := r.job(id); job.State != client.Queued || job.RestartsUsed+job.Losses > 0 {
			t.Errorf("the job is %+v", job)
		}
		if _, err := link.Orders(t.Context(), false); !errors.Is(err, ErrAttemptEnded) {
			t.Errorf("its runner comes back, and hears %v", err)
		}
		r.engine.fail("Stop", nil)
		r.until("the leftover is cleared away", func() bool { return len(r.engine.holding(id)) == 0 })
	})
}

func TestAJobForcedOffALostNodeRunsOnAnother(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("")
		r.running(id, 1)
		first := r.started(id, 1)
		r.engine.fail("Stop", errors.New("no route to host"))
		r.engine.with(func() { r.engine.ended[first.ID] = map[string]string{first.Instances[0].Name: ""} })
		r.awaitEvent(id, "engine_error", "no route to host")
		r.must(r.force(id))
		r.until("the second attempt is started", func() bool { return len(r.engine.holding(id)) == 2 })
		for _, attempt := range r.engine.holding(id) {
			if attempt.ID != first.ID && attempt.Instances[0].Node == first.Instances[0].Node {
				t.Errorf("it is on %s again", attempt.Instances[0].Node)
			}
		}
	})
}
