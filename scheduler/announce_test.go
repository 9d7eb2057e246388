package scheduler

import (
	"slices"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/plan"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

func TestWhichChangesReachTheOutbox(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		channel := models.Channel{WorkspaceID: &r.workspace.ID, UserID: r.workspace.OwnerID, Events: client.ChannelEvents}
		r.write(func(tx *models.Tx) error { return tx.CreateChannel(&channel) })
		for _, story := range []func(*gang) error{
			func(g *gang) error { return g.decide(models.OutcomeSucceeded, nil, "") },
			func(g *gang) error { return g.decide(models.OutcomeStopped, nil, "") },
			func(g *gang) error {
				r.must(g.preempt("another", 0))
				return g.preempt("a second, which is too late", 0)
			},
			func(g *gang) error {
				r.must(g.alert(&client.Alert{Kind: client.AlertIdleGPUs}))
				r.must(g.alert(&client.Alert{Kind: client.AlertSuspectedHang}))
				return g.fail(client.Verdict{Cause: verdict.Hang})
			},
		} {
			id := r.submit(wholePool)
			r.write(func(tx *models.Tx) error {
				job, err := tx.LockJob(id)
				r.must(err)
				attempt, err := begin(tx, job, make([]plan.Placement, len(job.Spec.Instances())))
				r.must(err)
				g := &gang{tx: tx, job: job, attempt: attempt}
				r.must(story(g))
				return g.end()
			})
		}
		var got []string
		r.write(func(tx *models.Tx) error {
			deliveries, err := tx.Deliveries(channel.ID, 10)
			for _, delivery := range slices.Backward(deliveries) {
				got = append(got, delivery.Notification.Event)
			}
			return err
		})
		if want := []string{"success", "preemption", "hang", "hang", "failure"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
