package readiness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// A check has a job for each node, and not one gang, which would wait for its slowest member.

const (
	// stepPatience is above the sum of a runner's own limits in a step.
	stepPatience = 6 * time.Minute
	// jobLife, beyond the wait, ends a job whose check has lost its server.
	jobLife = jobspec.Duration(20 * time.Minute)
	// endPatience is for the jobs to clear their files away and go.
	endPatience = time.Minute
)

// owner returns the admin who asked, or else the longest-serving one.
func (r *run) owner(q models.Queries) (*models.User, error) {
	users, err := q.Users()
	if err != nil {
		return nil, err
	}
	users = slices.DeleteFunc(users, func(user models.User) bool { return !user.Admin || user.Disabled })
	if len(users) == 0 {
		return nil, errors.New("there is no account admin to own the check's jobs")
	}
	if at := slices.IndexFunc(users, func(user models.User) bool { return user.Username == r.check.Author }); at >= 0 {
		return &users[at], nil
	}
	return new(slices.MinFunc(users, func(a, b models.User) int { return cmp.Compare(a.ID, b.ID) })), nil
}

func (r *run) wait() jobspec.Duration { return cmp.Or(r.settings().Wait, defaultWait) }

func (r *run) submit(ctx context.Context) error {
	inspection := &models.Inspection{Check: r.check.ID}
	for _, storage := range r.storages {
		inspection.Storage = append(inspection.Storage, storage.ID)
	}
	return r.write(ctx, func(tx *models.Tx) error {
		owner, err := r.owner(tx.Queries)
		if err != nil {
			return err
		}
		nodes, err := tx.Nodes(r.pool.ID)
		if err != nil {
			return err
		}
		for _, s := range r.seats {
			spec := jobspec.Spec{
				Name: fmt.Sprintf("readiness-%d-%.60s", r.check.ID, s.Name), Tags: []string{"readiness"}, Args: []string{"true"}, Pool: r.pool.Name,
				Image: r.settings().Image, PythonEnv: r.settings().PythonEnv, MaxDuration: r.wait() + jobLife,
				Roles: []jobspec.Role{{GPUs: jobspec.Decimal(s.gpus) * jobspec.One}},
			}.WithDefaults()
			for _, node := range nodes {
				if node.Name != s.Name {
					spec.ExcludeNodes = append(spec.ExcludeNodes, node.Name)
				}
			}
			job := &models.Job{
				WorkspaceID: r.workspace.ID, OwnerID: owner.ID, PoolID: r.pool.ID, Name: spec.Name, Spec: spec, Priority: spec.Priority,
				Inputs: models.Inputs{Inspection: inspection},
			}
			if err := scheduler.Enqueue(tx, job, fmt.Sprintf("Submitted for readiness check %d of %s, on %s", r.check.ID, r.pool.Name, s.Name)); err != nil {
				return err
			}
			s.jobID = job.ID
			if err := tx.CreateProbe(&models.Probe{JobID: job.ID, CheckID: r.check.ID, Step: "{}"}); err != nil {
				return err
			}
		}
		return nil
	})
}

// tell gives a job its step, and wakes its runner's connection.
func tell(tx *models.Tx, jobID int64, step wire.Step) error {
	text, err := json.Marshal(step)
	if err != nil {
		return err
	}
	if attempt, err := tx.LiveAttemptOf(jobID); err == nil {
		tx.Notify(models.AttemptTopic(attempt.ID))
	} else if !errors.Is(err, models.ErrNotFound) {
		return err
	}
	return tx.SetProbeStep(jobID, string(text))
}

func (r *run) drop(s *seat, result, detail, remedy string) {
	s.gone = true
	r.note(jobCheck, s.Name, result, detail, remedy)
}

// askEach gives seats their next step, and returns the answers. A seat that gives none is dropped, with a finding.
func (r *run) askEach(ctx context.Context, what string, seats []*seat, stepOf func(*seat) wire.Step) (map[*seat]wire.Answer, error) {
	answered, cancel := r.db.Subscribe(models.ProbesTopic(r.check.ID))
	defer cancel()
	r.step++
	waiting, answers, began := map[int64]*seat{}, map[*seat]wire.Answer{}, time.Now()
	err := r.write(ctx, func(tx *models.Tx) error {
		for _, s := range seats {
			step := stepOf(s)
			step.ID, waiting[s.jobID] = r.step, s
			if err := tell(tx, s.jobID, step); err != nil {
				return err
			}
		}
		r.check.Progress = cmp.Or(what, r.check.Progress)
		return tx.SaveCheck(r.check)
	})
	for looked := began; err == nil && len(waiting) > 0; {
		if err = pause(ctx, answered); err != nil {
			break
		}
		var probes []models.Probe
		probes, err = r.db.Read(ctx).Probes(r.check.ID, r.step)
		for _, probe := range probes {
			var answer wire.Answer
			if s := waiting[probe.JobID]; s != nil && json.Unmarshal([]byte(probe.Answer), &answer) == nil {
				answers[s] = answer
				delete(waiting, probe.JobID)
			}
		}
		if err == nil && time.Since(looked) >= poll {
			looked, err = time.Now(), r.dropSilent(ctx, waiting, time.Since(began))
		}
	}
	return answers, err
}

// dropSilent gives up on the seats whose jobs have ended, or have taken too long.
func (r *run) dropSilent(ctx context.Context, waiting map[int64]*seat, waited time.Duration) error {
	var ids []int64
	for id := range waiting {
		ids = append(ids, id)
	}
	q := r.db.Read(ctx)
	jobs, err := q.JobsByID(ids)
	if err != nil {
		return err
	}
	for id, s := range waiting {
		job := &models.Job{State: client.Stopped}
		if at := slices.IndexFunc(jobs, func(job models.Job) bool { return job.ID == id }); at >= 0 {
			job = &jobs[at]
		}
		late := waited > time.Duration(r.wait()) && job.State != client.Running
		pending := ""
		if late {
			if attempt, err := q.LiveAttemptOf(id); err == nil && attempt.Pending != "" {
				pending = ": " + attempt.Pending
			}
		}
		switch v := job.Verdict; {
		case v != nil && r.notTheNodes(v.Cause), v == nil && job.State.Final():
			r.drop(s, notChecked, fmt.Sprintf("Job %d ended early. %s", id, cmp.Or(v, &client.Verdict{}).Message), cmp.Or(cmp.Or(v, &client.Verdict{}).Advice, "Check again."))
		case v != nil:
			r.drop(s, fail, fmt.Sprintf("Job %d failed: %s", id, v.Message), cmp.Or(v.Advice, "See the job's events."))
		case late && (job.State == client.Queued || pending != ""):
			r.drop(s, notChecked, fmt.Sprintf("Job %d still waited after %s%s", id, r.wait(), cmp.Or(pending, ", as on a busy node.")), "Check the node when it has room, or with a longer wait.")
		case late:
			r.drop(s, fail, fmt.Sprintf("Job %d did not reach the server within %s.", id, r.wait()), "Check that the node can reach the address in --runner-url.")
		case waited > time.Duration(r.wait())+stepPatience:
			r.drop(s, fail, fmt.Sprintf("Job %d stopped answering.", id), "Look on the node for a mount or a driver that hangs.")
		default:
			continue
		}
		delete(waiting, id)
		if err := r.write(ctx, func(tx *models.Tx) error { return stop(tx, id) }); err != nil {
			return err
		}
	}
	return nil
}

// notTheNodes reports whether a job's failure says nothing of its node.
func (r *run) notTheNodes(cause string) bool {
	// A batch cluster refuses a node outside the pool's queue.
	return cause == verdict.Refused && r.pool.Places || slices.Contains([]string{verdict.Preempted, verdict.LostRace, verdict.Cancelled, verdict.Image}, cause)
}

func stop(tx *models.Tx, jobID int64) error {
	_, err := scheduler.Stop(tx, jobID, "Its readiness check no longer needs it")
	if errors.Is(err, models.ErrNotFound) {
		return nil
	}
	return err
}

// dismiss ends the check's jobs, also those of an earlier try, and waits until their GPUs are free.
func (r *run) dismiss(ctx context.Context) error {
	probes, err := r.db.Read(ctx).Probes(r.check.ID, 0)
	if err != nil || len(probes) == 0 {
		return err
	}
	var ids []int64
	var topics []string
	for _, probe := range probes {
		ids, topics = append(ids, probe.JobID), append(topics, models.JobTopic(probe.JobID))
	}
	changed, cancel := r.db.Subscribe(topics...)
	defer cancel()
	err = r.write(ctx, func(tx *models.Tx) (err error) {
		for _, probe := range probes {
			if err == nil && probe.Answered == 0 {
				err = stop(tx, probe.JobID)
			} else if err == nil {
				err = tell(tx, probe.JobID, wire.Step{}) // which it finds deleted, and ends
			}
		}
		return cmp.Or(err, tx.DeleteProbes(r.check.ID))
	})
	for began := time.Now(); err == nil && time.Since(began) < endPatience; err = pause(ctx, changed) {
		jobs, err := r.db.Read(ctx).JobsByID(ids)
		if err != nil || !slices.ContainsFunc(jobs, func(job models.Job) bool { return !job.State.Final() }) {
			return err
		}
	}
	return err
}
