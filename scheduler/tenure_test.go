package scheduler

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
)

func TestCallsOfALostTenureAreNeitherMadeNorBelieved(t *testing.T) {
	calls := newEngineCalls()
	calls.tenure = &tenure{life: time.Hour}
	calls.tenure.renew(time.Now())
	var made atomic.Int64
	inFlight, answer := make(chan struct{}, 2*parallelCalls), make(chan struct{})
	for id := range int64(2 * parallelCalls) {
		calls.launch(t.Context(), callResult{kind: startCall, attemptID: id}, func(context.Context) error {
			made.Add(1)
			inFlight <- struct{}{}
			<-answer
			return &engine.Refusal{}
		})
	}
	for range parallelCalls {
		<-inFlight
	}
	// The replica wakes after its lease has run out, and later leads again.
	calls.tenure.renew(time.Now().Add(-time.Hour))
	calls.tenure = &tenure{life: time.Hour}
	calls.tenure.renew(time.Now())
	close(answer)
	calls.wait()
	if succeeded, failed := calls.collect(); made.Load() != parallelCalls || len(succeeded)+len(failed)+len(calls.states) > 0 {
		t.Errorf("%d calls were made, with the results %v and %v, and the states %v", made.Load(), succeeded, failed, calls.states)
	}
}

type slowEngine struct {
	engine.Engine
	meanwhile func()
}

func (e slowEngine) List(ctx context.Context) ([]engine.Held, error) {
	e.meanwhile()
	return e.Engine.List(ctx)
}

func TestASlowEngineDoesNotCostTheLease(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.limits.lease = 60 * time.Millisecond
		expiry := func() time.Time {
			lease, err := r.DB.Read(t.Context()).Lease(models.PoolTopic(r.pool.ID))
			r.must(err)
			return lease.ExpiresAt
		}
		loop := newPoolLoop(r.Scheduler, r.pool, slowEngine{r.engine, func() {
			first := expiry()
			r.until("the lease is renewed", func() bool { return expiry().After(first) })
		}})
		r.must(loop.pass(t.Context()))
	})
}

func TestAReplicaOnTheSameHostLeavesRunningLocalJobsAlone(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.limits.poll, r.limits.lease = time.Minute, time.Minute // poll bounds the handing back
		other := r.Config
		other.Replica = "two"
		first, second := newPoolLoop(r.Scheduler, r.pool, r.engine), newPoolLoop(New(other), r.pool, r.engine)
		expectRefused := func() {
			t.Helper()
			if err := second.lead(t.Context()); !errors.Is(err, models.ErrLeaseHeld) {
				t.Fatalf("got %v", err)
			}
		}
		r.must(first.pass(t.Context()))
		expectRefused()
		r.submit("")
		r.must(first.pass(t.Context()))
		first.calls.wait()
		expectRefused()
		first.resign()
		expectRefused()
		// A replica that never saw the first alive has taken its place, with a new data folder.
		r.must(newPoolLoop(New(other), r.pool, r.engine).lead(t.Context()))
	})
}

func TestAReplicaThatLosesTheLeaseClosesItsEngine(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		c := r.addCluster(false)
		lives := func() (all []context.Context) { c.with(func() { all = c.lives }); return all }
		id := r.submit("")
		link := r.running(id, 1)[0]
		var taken *models.Lease
		r.write(func(tx *models.Tx) error {
			held, err := tx.Lease(models.PoolTopic(r.pool.ID))
			if err == nil {
				err = tx.HoldLease(held, -time.Second)
			}
			if err == nil {
				taken, err = tx.TakeLease(held.Name, "two", 2*time.Minute)
			}
			return err
		})
		r.exit(link, wire.Exit{})
		r.until("the engine is closed", func() bool { return lives()[0].Err() != nil })
		r.write(func(tx *models.Tx) error { return tx.HoldLease(taken, 0) })
		if job := r.await(id, client.Succeeded); job.Attempt != 1 || len(lives()) != 2 || lives()[1].Err() != nil {
			t.Errorf("after %d attempts, the engine has had the lives %v", job.Attempt, lives())
		}
	})
}
