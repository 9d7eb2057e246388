package scheduler

import (
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

const wholePool = "roles: [{replicas: 2, gpus: 8}]\n"

func (r *rig) exitAll(links []*Link, exit wire.Exit) {
	r.t.Helper()
	for _, link := range links {
		r.exit(link, exit)
	}
}

func TestAPreemptedJobKeepsItsPlaceAndItsRestarts(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.pool.MinRunTime, r.pool.MaxPreemptGrace = new(jobspec.Duration(0)), new(jobspec.Duration(time.Minute))
		r.write(func(tx *models.Tx) error { return tx.SavePoolSettings(&r.pool) })
		r.boot()
		victim := r.submit(wholePool + "preemptible: true\nstop_grace: 1h")
		links := r.running(victim, 1)
		later := r.submit(wholePool)
		for attempt := 2; attempt <= 4; attempt++ {
			urgent := r.submit(wholePool + "priority: 9")
			r.await(victim, client.Stopping)
			if stop := r.orders(links[0]).Stop; stop == nil || stop.Grace != time.Minute {
				t.Fatalf("the victim was told %+v", stop)
			}
			r.awaitReason(urgent, "preemption")
			r.exitAll(links, wire.Exit{Stopped: true}) // it saved a checkpoint, and is not done
			r.exitAll(r.running(urgent, 1), wire.Exit{})
			links = r.running(victim, attempt)
		}
		if waiting := r.awaitReason(later, "capacity"); *waiting.Position != 1 || r.job(victim).Verdict.Cause != "preempted" {
			t.Fatalf("got %+v and %+v", waiting, r.job(victim).Verdict)
		}
		r.exitAll(links, wire.Exit{})
		if job := r.await(victim, client.Succeeded); job.RestartsUsed != 0 || job.Verdict != nil {
			t.Fatalf("got %+v", job)
		}
	})
}

func TestTheWorkspaceThatUsedLeastGoesNext(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		first := r.submit(wholePool)
		r.exitAll(r.running(first, 1), wire.Exit{})
		r.await(first, client.Succeeded)
		r.halt()
		again, newcomer := r.submit(wholePool+"priority: 9"), r.submitTo(r.addWorkspace("other"), wholePool)
		r.boot()
		r.started(newcomer, 1)
		r.awaitReason(again, "capacity")
	})
}

func TestAJobThatBecomesImpossibleSaysSoAndBlocksNobody(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		big, small := r.submit(wholePool), r.submit("roles: [{gpus: 8}]")
		all := r.engine.nodes
		r.engine.nodes = all[:1]
		r.boot()
		if waiting := r.awaitReason(big, "impossible"); waiting.Position != nil {
			t.Fatalf("got %+v", waiting)
		}
		r.exitAll(r.running(small, 1), wire.Exit{})
		r.engine.with(func() { r.engine.nodes = all })
		r.started(big, 1)
	})
}

func TestPreviewTellsWhatSubmittingWould(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		holder := r.submit("max_duration: 1h\nroles: [{gpus: 8}]")
		r.running(holder, 1)
		preview := func(role jobspec.Role) Forecast {
			spec := jobspec.Spec{Roles: []jobspec.Role{role}}.WithDefaults()
			forecast, err := Preview(r.DB.Read(t.Context()), models.Job{WorkspaceID: r.workspace.ID, PoolID: r.pool.ID, Spec: spec, Priority: 1})
			r.must(err)
			return forecast
		}
		if got := preview(jobspec.Role{GPUs: jobspec.One}); got.Waiting != nil || len(got.Nodes) != 1 || got.Nodes[0] != "n2" {
			t.Fatalf("got %+v", got)
		}
		foretold := preview(jobspec.Role{GPUs: 8 * jobspec.One, Replicas: 2}).Waiting
		waiting := r.awaitReason(r.submit(wholePool), "capacity")
		due := r.job(holder).StartedAt.Add(time.Hour + defaultStopGrace).Round(time.Second)
		if foretold.Message != waiting.Message || !strings.HasSuffix(waiting.Message, due.UTC().Format("15:04 UTC")) ||
			!foretold.EstimatedStart.Equal(due) || !waiting.EstimatedStart.Equal(due) {
			t.Fatalf("foretold %+v, and got %+v", foretold, waiting)
		}
	})
}
