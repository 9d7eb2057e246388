package scheduler

import (
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
)

func TestLimitOfFreeLosses(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.boot()
		id := r.submit("")
		for attempt := 1; attempt <= 4; attempt++ {
			r.until("the next attempt", func() bool {
				r.write(func(tx *models.Tx) error {
					job, err := tx.LockJob(id)
					if err != nil || job.NotBefore == nil {
						return err
					}
					job.NotBefore = nil // which spares the test the back-off
					return tx.SaveJob(job)
				})
				return r.job(id).Attempt == attempt
			})
			link := r.running(id, attempt)[0]
			r.engine.with(func() { r.engine.ended[link.Attempt.ID] = map[string]string{"worker-0": "it was killed"} })
		}
		if job := r.await(id, client.Failed); job.Attempt != 4 || job.Verdict.Cause != "node_lost" {
			t.Errorf("attempt %d ended it, with %+v", job.Attempt, job.Verdict)
		}
	})
}
