package scheduler

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
)

func TestALostRunnerCostsNoRestartAndMarksTheGap(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("")
		old := r.running(id, 1)[0]
		r.engine.with(func() { r.engine.ended[old.Attempt.ID] = map[string]string{"worker-0": "it was killed"} })
		r.awaitEvent(id, "log_gap", "it was killed")

		link := r.running(id, 2)[0]
		if v := r.job(id).Verdict; v.Cause != "node_lost" {
			t.Fatalf("got %+v", v)
		}
		if err := old.Report(t.Context(), wire.Report{Status: &wire.Status{Exit: &segfault}}); !errors.Is(err, ErrAttemptEnded) {
			t.Fatalf("the old attempt's runner got %v", err)
		}
		r.exit(link, wire.Exit{})
		r.await(id, client.Succeeded)
	})
}

func TestAnUnreachableEngineEndsNothing(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("")
		link := r.running(id, 1)[0]
		r.engine.fail("List", errors.New("connection refused"))
		r.until("the pool shows the error", func() bool {
			pool, err := r.DB.Read(t.Context()).Pool(r.pool.ID)
			return err == nil && pool.Error != ""
		})
		next := r.submit("")
		if waiting := r.awaitReason(next, "pool"); !strings.Contains(waiting.Message, "connection refused") {
			t.Fatalf("got %+v", waiting)
		}
		r.engine.fail("List", nil)
		r.started(next, 1)
		r.exit(link, wire.Exit{})
		if job := r.await(id, client.Succeeded); job.Attempt != 1 {
			t.Fatalf("made %d attempts", job.Attempt)
		}
	})
}

func TestANewServerCarriesOn(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		survivor, rebooted := r.submit(""), r.submit("")
		link := r.running(survivor, 1)[0]
		gone := r.running(rebooted, 1)[0]
		r.engine.fail("Start", errors.New("not now"))
		unsent := r.submit("")
		r.awaitEvent(unsent, "engine_error", "not now")
		r.halt()

		r.engine.fail("Start", nil)
		r.engine.with(func() {
			delete(r.engine.attempts, gone.Attempt.ID)
			r.engine.attempts[999] = engine.Attempt{ID: 999, Job: engine.Job{ID: 999}}
		})
		r.boot()
		r.started(unsent, 1)
		r.started(rebooted, 2)
		r.until("the leftover is cleared", func() bool { return len(r.engine.holding(999)) == 0 })
		r.exit(link, wire.Exit{})
		if job := r.await(survivor, client.Succeeded); job.Attempt != 1 {
			t.Fatalf("made %d attempts", job.Attempt)
		}
	})
}

func TestAGangThatCannotStartIsTakenBackWhole(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("roles: [{replicas: 2}]")
		link := r.ready(r.started(id, 1).Instances[0])
		r.halt()
		r.limits.start = time.Millisecond
		r.boot()
		r.await(id, client.Stopping)
		r.exit(link, wire.Exit{Stopped: true})
		if v := r.await(id, client.Failed).Verdict; v.Cause != "start_timeout" || v.Instance != "worker-1" {
			t.Fatalf("got %+v", v)
		}
	})
}

func TestSilenceCountsOnlyWhileTheServerIsUp(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		loop := newPoolLoop(r.Scheduler, r.pool, r.engine)
		r.must(loop.lead(t.Context()))
		silent := &models.Instance{KeyHash: "set", SeenAt: new(time.Now().Add(-time.Hour))}
		if why := loop.lossOf(&models.Attempt{}, silent, nil); why != "" {
			t.Fatalf("a server that has just started said: %s", why)
		}
		loop.look(&poolState{})
		loop.upSince = time.Now().Add(-time.Hour)
		if why := loop.lossOf(&models.Attempt{}, silent, nil); !strings.Contains(why, "silent") {
			t.Fatalf("a server that was up said %q", why)
		}
		loop.lastPass = time.Now().Add(-time.Hour) // paused
		r.must(loop.lead(t.Context()))
		if why := loop.lossOf(&models.Attempt{}, silent, nil); why != "" {
			t.Fatalf("a server that was paused said: %s", why)
		}
		loop.upSince, loop.lastPass = time.Now().Add(-time.Hour), time.Now().Add(-time.Hour)
		loop.look(&poolState{})
		if why := loop.lossOf(&models.Attempt{}, silent, nil); why != "" {
			t.Fatalf("a server that stood still within a pass said: %s", why)
		}
	})
}

func TestHeartbeatsAreRecorded(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		link := r.running(r.submit(""), 1)[0]
		link.Heard()
		r.write(func(tx *models.Tx) error { return tx.MarkInstancesSeen(r.heard.take()) })
		instance, err := r.DB.Read(t.Context()).Instance(link.Instance.ID)
		if err != nil || !instance.SeenAt.After(*link.Instance.SeenAt) {
			t.Fatalf("got %+v, %v", instance, err)
		}
	})
}

func TestALeaderThatWasPausedCannotWrite(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		paused := newPoolLoop(r.Scheduler, r.pool, r.engine)
		r.must(paused.lead(t.Context()))
		other := r.Config
		other.Replica = "two"
		successor := newPoolLoop(New(other), r.pool, r.engine)
		if err := successor.lead(t.Context()); !errors.Is(err, models.ErrLeaseHeld) {
			t.Fatalf("took a live lease: %v", err)
		}
		r.write(func(tx *models.Tx) error { return tx.HoldLease(paused.lease, -time.Second) })
		r.must(successor.lead(t.Context()))

		id := r.submit("")
		if err := paused.pass(t.Context()); !errors.Is(err, models.ErrLeaseHeld) || r.job(id).State != client.Queued {
			t.Fatalf("the old leader got %v, and the job is %s", err, r.job(id).State)
		}
	})
}

func TestAStopHoldsWhenAFailureTurnsOutToBeALostNode(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("roles: [{replicas: 2}]")
		links := r.running(id, 1)
		r.exit(links[0], printing("Connection closed by peer"))
		r.await(id, client.Stopping)
		r.stop(id)
		r.engine.with(func() { r.engine.ended[links[1].Attempt.ID] = map[string]string{"worker-1": "it vanished"} })
		if job := r.await(id, client.Failed); job.Verdict.Cause != "node_lost" || job.Attempt != 1 {
			t.Fatalf("got %+v after %d attempts", job.Verdict, job.Attempt)
		}
	})
}
