// Package jobs holds the use cases of jobs: submitting, reading and ending them.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// Cleaner removes what a deleted job leaves outside its own rows.
type Cleaner interface {
	JobDeleted(ctx context.Context, job *models.Job) error
}

// Service holds the use cases.
type Service struct {
	db       *models.DB
	cleaners []Cleaner
	machine  Machine
}

// New returns the service.
func New(db *models.DB, cleaners ...Cleaner) *Service { return &Service{db: db, cleaners: cleaners} }

// Stop ends a job: its processes get SIGTERM, and SIGKILL after the grace
// period. Stopping a job that has ended changes nothing.
func (s *Service) Stop(ctx context.Context, caller rbac.Caller, ref service.JobRef) (client.Job, error) {
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		job, grant, err := service.FindJob(tx.Queries, caller, ref, rbac.ManageJobs)
		if err != nil {
			return err
		}
		if changed, err := scheduler.Stop(tx, job.ID, "Stopped by "+caller.Username); err != nil || !changed {
			return service.NotFoundAs("job", err)
		}
		return service.AuditIn(tx, grant, "job.stop", target(job), job.Name)
	})
	if err != nil {
		return client.Job{}, err
	}
	return s.Get(ctx, caller, ref)
}

// ForceEnd lets an account admin end an attempt whose engine or node never confirms
// that it is gone. A job without a live attempt stays as it is.
func (s *Service) ForceEnd(ctx context.Context, caller rbac.Caller, ref service.JobRef) (client.Job, error) {
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		job, grant, err := service.FindJob(tx.Queries, caller, ref, rbac.ManageJobs)
		if err = cmp.Or(err, service.RequireAdmin(caller)); err != nil {
			return err
		}
		attempt, err := scheduler.ForceEnd(tx, job.ID, caller.Username)
		if errors.Is(err, scheduler.ErrNotEnding) {
			return service.Conflict("job_not_ending", "nothing has asked job %d to end; stop it, or drain its node with a deadline, and force it if it then does not go", job.ID)
		} else if err != nil {
			return service.NotFoundAs("job", err)
		}
		detail := job.Name + ", which had no live attempt"
		if attempt != nil {
			detail = fmt.Sprintf("%s, attempt %d", job.Name, attempt.Number)
		}
		return service.AuditIn(tx, grant, "job.force_end", target(job), detail)
	})
	if err != nil {
		return client.Job{}, err
	}
	return s.Get(ctx, caller, ref)
}

// Delete removes a job that has ended, with its events, logs and outputs. An output
// folder stays while another job uses it.
func (s *Service) Delete(ctx context.Context, caller rbac.Caller, ref service.JobRef) error {
	var job *models.Job
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		_, grant, err := service.FindJob(tx.Queries, caller, ref, rbac.ManageJobs)
		if err != nil {
			return err
		}
		if job, err = tx.LockJob(ref.ID); err != nil {
			return service.NotFoundAs("job", err)
		}
		if !job.State.Final() {
			return service.Conflict("job_not_ended", "job %d is %s; stop it, and delete it once it has ended", job.ID, job.State)
		}
		if err := tx.KeepEnding(job); err != nil {
			return err
		}
		if err := tx.DeleteJob(job.ID); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "job.delete", target(job), job.Name)
	})
	if err != nil {
		return err
	}
	// The job is gone whatever happens now, also if the caller leaves.
	for _, cleaner := range s.cleaners {
		if err := cleaner.JobDeleted(context.WithoutCancel(ctx), job); err != nil {
			slog.Error("could not clean up after a deleted job", "job", job.ID, "error", err)
		}
	}
	return nil
}

func target(job *models.Job) string { return "job/" + strconv.FormatInt(job.ID, 10) }
