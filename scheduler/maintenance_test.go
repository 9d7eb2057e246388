package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
)

func (r *rig) awaitMaintenance(id int64, state client.MaintenanceState) {
	r.t.Helper()
	r.until("the maintenance is "+string(state), func() bool {
		m, err := r.DB.Read(r.t.Context()).Maintenance(r.pool.ID, id)
		r.must(err)
		return m.State == state
	})
}

func TestAWindowThatPassedWhileTheServerWasAwayRunsItsCourse(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("stop_grace: 50m")
		link := r.running(id, 1)[0]
		r.halt()
		past := models.Now().Add(-time.Minute)
		m := &models.Maintenance{PoolID: r.pool.ID, Kind: client.Drain, State: client.MaintenancePlanned, StartsAt: past, Deadline: &past}
		r.write(func(tx *models.Tx) error { return tx.SaveMaintenance(m) })
		r.boot()
		r.await(id, client.Stopping)
		if grace := r.orders(link).Stop.Grace; grace != 50*time.Minute {
			t.Errorf("the job has %s to save", grace)
		}
		r.awaitMaintenance(m.ID, client.MaintenanceEmptying)
		r.exit(link, terminated)
		r.awaitMaintenance(m.ID, client.MaintenanceQuiet)
		r.awaitReason(id, "maintenance")
		if job := r.job(id); job.RestartsUsed+job.Losses > 0 {
			t.Errorf("the job has used a retry: %+v", job)
		}
		m.State, m.EndsAt = client.MaintenanceQuiet, &past
		r.write(func(tx *models.Tx) error { return tx.SaveMaintenance(m) })
		r.awaitMaintenance(m.ID, client.MaintenanceChecking)
	})
}

// placingEngine stands for a cluster with a queue of its own.
type placingEngine struct{ *fakeEngine }

func (placingEngine) Traits() engine.Traits { return engine.Traits{Places: true} }

func TestAClusterThatPlacesIsToldToKeepOffCordonedNodes(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.Local = placingEngine{r.engine}
		r.boot()
		id := r.submit("")
		if first := r.started(id, 1); first.Instances[0].Node != "" || len(first.Job.Spec.ExcludeNodes) > 0 {
			t.Fatalf("the first attempt is %+v", first)
		}
		// What the cluster has queued already could still land there, so it goes in anew.
		r.write(func(tx *models.Tx) error { return Cordon(tx, &r.pool, "n2", "bad fan") })
		if excluded := r.started(id, 2).Job.Spec.ExcludeNodes; !slices.Equal(excluded, []string{"n2"}) {
			t.Errorf("the second attempt excludes %q", excluded)
		}
		r.awaitMaintenance(1, client.MaintenanceQuiet)

		whole := &models.Maintenance{PoolID: r.pool.ID, Kind: client.Cordon, State: client.MaintenancePlanned, StartsAt: models.Now().Add(time.Hour)}
		r.write(func(tx *models.Tx) error { return tx.SaveMaintenance(whole) })
		r.awaitReason(id, "maintenance")
		r.started(r.submit("max_duration: 10m"), 1)
		if held := r.engine.holding(id); len(held) > 0 {
			t.Errorf("the cluster still has %+v", held)
		}
	})
}
