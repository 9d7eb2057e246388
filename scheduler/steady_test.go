package scheduler

import (
	"errors"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

func TestHeartbeatsAloneBringEveryOrder(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("stop_grace: 50m")
		link := r.running(id, 1)[0]
		hears := func(what string, hasGang bool, heard func(wire.Order, error) bool) {
			r.until("a heartbeat has "+what, func() bool { return heard(link.Heartbeat(t.Context(), hasGang)) })
		}
		hears("nothing", true, func(order wire.Order, err error) bool { return err == nil && order.Gang == nil && order.Stop == nil })
		hears("the gang", false, func(order wire.Order, _ error) bool { return order.Gang != nil })

		r.write(func(tx *models.Tx) error { return AskForStacks(tx, id) })
		hears("the request for stacks", true, func(order wire.Order, _ error) bool { return order.StacksRound == 1 })

		link.Job.Inputs.Inspection = &models.Inspection{}
		hears("a check's step", true, func(order wire.Order, _ error) bool { return order.Step != nil })
		link.Job.Inputs.Inspection = nil

		r.stop(id)
		hears("the stop", true, func(order wire.Order, _ error) bool { return order.Stop != nil })

		r.must(r.force(id))
		r.await(id, client.Stopped)
		hears("the end", true, func(_ wire.Order, err error) bool { return errors.Is(err, ErrAttemptEnded) })
	})
}

func TestAnAttemptIsSteadyUntilItsFirstTunnel(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		link := r.running(r.submit(""), 1)[0]
		isSteady := func() bool {
			_, steady, err := r.steadyRound(t.Context(), link.Attempt.ID)
			r.must(err)
			return steady
		}
		r.until("the attempt is steady", isSteady)

		r.steady.mutex.Lock()
		if isSteady() {
			t.Error("a heartbeat relies on a read that has stalled")
		}
		r.steady.mutex.Unlock()

		tunnel := &models.Tunnel{ID: "one", InstanceID: link.Instance.ID, Request: "{}"}
		r.write(func(tx *models.Tx) error { return tx.CreateTunnel(link.Attempt.ID, tunnel) })
		r.until("a heartbeat has the tunnel", func() bool {
			order, err := link.Heartbeat(t.Context(), true)
			r.must(err)
			return len(order.Tunnels) == 1
		})
	})
}
