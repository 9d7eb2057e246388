package scheduler

import (
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

func printing(text string) wire.Exit {
	return wire.Exit{Code: 1, Tail: []wire.Line{{Number: 1, Time: time.Now(), Text: text}}}
}

// hurry ends a job's back-off.
func (r *rig) hurry(id int64) {
	r.t.Helper()
	r.await(id, client.Queued)
	r.write(func(tx *models.Tx) error {
		job, err := tx.LockJob(id)
		if err != nil {
			return err
		}
		job.NotBefore = nil
		return tx.SaveJob(job)
	})
}

func TestRestartsStopWhenTheyGetNowhere(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		progressing := segfault
		progressing.Progressed = true
		for words, exits := range map[string][]wire.Exit{
			"3 times in a row":   {segfault, segfault, progressing, segfault, segfault, segfault},
			"came back":          {printing("loss is nan"), printing("loss is nan")},
			"unlikely to mend":   {printing("CUDA out of memory")},
			"No restart is left": {progressing, progressing, progressing, progressing, progressing, progressing, progressing},
		} {
			id := r.submit("restarts: 6")
			for i, exit := range exits {
				if i > 0 {
					r.hurry(id)
				}
				r.exit(r.running(id, i+1)[0], exit)
			}
			r.awaitEvent(id, "failed", words)
		}
	})
}

func TestAHardwareLineSendsOnlyThatJobElsewhere(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		suspects := func() []models.SuspectNode {
			nodes, err := r.DB.Read(t.Context()).SuspectNodes(r.pool.ID)
			r.must(err)
			return nodes
		}
		id := r.submit("restarts: 5\nroles: [{gpus: 8}]")
		for i, node := range []string{"n1", "n2", "n1"} { // with both under suspicion, any is better than none
			link := r.running(id, i+1)[0]
			if link.Instance.Node != node {
				t.Fatalf("attempt %d is on %s, want %s", i+1, link.Instance.Node, node)
			}
			exit := printing("uncorrectable ECC error")
			exit.Progressed = true
			r.exit(link, exit)
			r.hurry(id)
		}
		r.stop(id)
		r.await(id, client.Stopped)
		if nodes := suspects(); len(nodes) > 0 {
			t.Fatalf("one user's word flagged %v", nodes)
		}

		r.user = models.User{Username: "grace"}
		r.write(func(tx *models.Tx) error { return tx.CreateUser(&r.user) })
		other := r.submit("roles: [{gpus: 8}]")
		r.exit(r.running(other, 1)[0], printing("GPU has fallen off the bus"))
		r.await(other, client.Failed)
		if nodes := suspects(); len(nodes) != 1 || nodes[0] != (models.SuspectNode{Node: "n1", Faults: 3, Users: 2}) {
			t.Fatalf("got %v", nodes)
		}
	})
}

func TestASuspectedHangKillsNothing(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("roles: [{replicas: 2}]")
		links := r.running(id, 1)
		report := func(link *Link, report wire.Report) { r.must(link.Report(t.Context(), report)) }
		for _, link := range links {
			report(link, wire.Report{Activity: &wire.Activity{Quiet: true, QuietFor: time.Hour, Habit: time.Second}})
		}
		r.until("stacks are asked for", func() bool { return r.orders(links[0]).StacksRound == 1 })
		for i, frame := range []string{"all_reduce (torch/distributed/c10d.py:1)", "load (data.py:2)"} {
			report(links[i], wire.Report{Stacks: &wire.Stacks{Round: 1, Processes: []wire.Process{{PID: 2, Frames: []string{frame}}}}})
		}
		r.awaitEvent(id, client.AlertSuspectedHang, "worker-1 is at load (data.py:2)")

		report(links[0], wire.Report{Activity: &wire.Activity{}})
		r.awaitEvent(id, "alert_cleared", "")
		report(links[1], wire.Report{Activity: &wire.Activity{IdleGPUs: 3}})
		r.awaitEvent(id, client.AlertIdleGPUs, "3 of the job's GPUs, on worker-1")
		r.exitAll(links, wire.Exit{})
		r.await(id, client.Succeeded)
	})
}
