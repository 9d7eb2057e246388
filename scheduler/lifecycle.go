package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/plan"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// A job moves through its states here and nowhere else:
//
//	queued → starting → running → stopping → succeeded, failed or stopped
//	   ↑__________________________________|  (a retry, or preemption)
//
// An attempt may begin in a cluster's own queue, where its job stays queued.
// Every step holds the job's lock, and stores its event with it.

const defaultStopGrace = 10 * time.Second

// gang is a locked job and its live attempt.
type gang struct {
	tx      *models.Tx
	job     *models.Job
	attempt *models.Attempt
}

// lockGang returns models.ErrNotFound if the attempt has ended.
func lockGang(tx *models.Tx, jobID, attemptID int64) (*gang, error) {
	job, err := tx.LockJob(jobID)
	if err != nil {
		return nil, err
	}
	attempt, err := tx.LiveAttemptOf(jobID)
	if err != nil {
		return nil, err
	}
	if attempt.ID != attemptID {
		return nil, models.ErrNotFound
	}
	return &gang{tx: tx, job: job, attempt: attempt}, nil
}

// liveGang returns a locked job with its live attempt, or nil if it has none.
func liveGang(tx *models.Tx, job *models.Job) (*gang, error) {
	attempt, err := tx.LiveAttemptOf(job.ID)
	if errors.Is(err, models.ErrNotFound) {
		return nil, nil
	}
	return &gang{tx: tx, job: job, attempt: attempt}, err
}

// ErrPoolRemoved refuses a job whose pool was removed while it was submitted.
var ErrPoolRemoved = errors.New("the pool has just been removed")

// Enqueue stores a new job at the back of its pool's queue, and with it the rest of its array.
func Enqueue(tx *models.Tx, job *models.Job, message string) (err error) {
	job.State = client.Queued
	job.Waiting = &client.Waiting{Reason: "submitted", Message: "was just submitted; the scheduler has yet to look at it"}
	if job.Spec.Array == "" {
		err = tx.CreateJob(job)
	} else {
		err = enqueueArray(tx, job, message)
	}
	if err != nil {
		return err
	}
	// Only now: storing the job has waited for a removal that was under way.
	if job.Spec.Pool != models.LocalPool {
		if pool, err := tx.Pool(job.PoolID); err != nil || pool.Removed {
			return cmp.Or(err, ErrPoolRemoved)
		}
	}
	tx.Notify(models.PoolTopic(job.PoolID))
	return tx.AddEvent(models.Event{JobID: job.ID, Kind: string(client.Queued), Message: message})
}

// Stop ends a job for good. A job that has ended, or is about to, is left as it is.
func Stop(tx *models.Tx, jobID int64, message string) (changed bool, err error) {
	job, err := tx.LockJob(jobID)
	if err != nil || job.State.Final() {
		return false, err
	}
	tx.Notify(models.PoolTopic(job.PoolID))
	g, err := liveGang(tx, job)
	if err != nil {
		return false, err
	}
	if g == nil {
		return true, enter(tx, job, client.Stopped, message)
	}
	switch attempt := g.attempt; attempt.Outcome {
	case models.Undecided:
		return true, g.decide(models.OutcomeStopped, nil, message)
	case models.OutcomeFailed, models.OutcomePreempted:
		if attempt.Outcome == models.OutcomeFailed && job.RestartsUsed >= job.Spec.Restarts && !g.retriesForFree() {
			// It stays a failure, and must not run again if that turns out to be a lost node or a preemption.
			job.Losses = maxLosses + 1
			return false, tx.SaveJob(job)
		}
		attempt.Outcome = models.OutcomeStopped
		if err := tx.SaveAttempt(attempt); err != nil {
			return false, err
		}
		return true, enter(tx, job, client.Stopping, message)
	default:
		return false, nil
	}
}

// enter moves a locked job to a state, and says why in an event.
func enter(tx *models.Tx, job *models.Job, state client.JobState, message string) error {
	job.State = state
	if state != client.Queued {
		job.Waiting, job.NotBefore = nil, nil
	}
	if state.Final() {
		job.FinishedAt = new(models.Now())
	}
	if err := tx.SaveJob(job); err != nil {
		return err
	}
	if err := announceEnd(tx, job, message); err != nil {
		return err
	}
	return tx.AddEvent(models.Event{JobID: job.ID, Kind: string(state), Attempt: job.Attempt, Message: message})
}

// begin gives a locked, queued job its next attempt, and with that its devices.
func begin(tx *models.Tx, job *models.Job, placements []plan.Placement) (*models.Attempt, error) {
	job.Attempt++
	attempt := &models.Attempt{JobID: job.ID, WorkspaceID: job.WorkspaceID, PoolID: job.PoolID, Number: job.Attempt}
	var nodes []string
	for i, member := range job.Spec.Instances() {
		placed := placements[i]
		nodes = append(nodes, placed.Node)
		attempt.Instances = append(attempt.Instances, models.Instance{
			Name: member.Name, Role: member.Role.Name, RoleIndex: member.Index, Rank: member.Rank, State: client.InstancePending,
			Node: placed.Node, Devices: append([]int{}, placed.Devices...), GPUs: placed.GPUs, CPUs: placed.CPUs, Memory: placed.Memory,
		})
	}
	attempt.InQueue = placements[0].Node == ""
	if err := keepRuntimes(tx, job); err != nil {
		return nil, err
	}
	if err := tx.CreateAttempt(attempt); err != nil {
		return nil, err
	}
	if attempt.InQueue {
		job.Waiting, job.NotBefore = waitingInCluster(attempt), nil
		return attempt, enter(tx, job, client.Queued, fmt.Sprintf("Attempt %d is within its quota, and goes to the cluster's queue", job.Attempt))
	}
	return attempt, enter(tx, job, client.Starting, fmt.Sprintf("Attempt %d was placed on %s", job.Attempt, listNames(nodes)))
}

// run lets the commands start. Every instance must be ready.
func (g *gang) run() error {
	g.attempt.StartedAt = new(models.Now())
	g.job.StartedAt = cmp.Or(g.job.StartedAt, g.attempt.StartedAt)
	if err := g.tx.MarkInstancesRunning(g.attempt.ID); err != nil {
		return err
	}
	if err := g.tx.SaveAttempt(g.attempt); err != nil {
		return err
	}
	return enter(g.tx, g.job, client.Running, "Every instance is ready, and the command has started")
}

// decide settles the attempt's outcome, which tells its runners to stop. Only
// the first decision counts.
func (g *gang) decide(outcome models.Outcome, cause *client.Verdict, message string) error {
	if g.attempt.Outcome != models.Undecided {
		return nil
	}
	g.attempt.Outcome, g.attempt.DecidedAt = outcome, new(models.Now())
	g.attempt.Grace = cmp.Or(g.attempt.Grace, stopGrace(&g.job.Spec))
	g.blame(cause)
	g.tx.Notify(models.PoolTopic(g.job.PoolID))
	if g.attempt.StartedAt == nil {
		if err := g.tx.DismissPendingInstances(g.attempt.ID); err != nil {
			return err
		}
	}
	if err := g.tx.SaveAttempt(g.attempt); err != nil || outcome == models.OutcomeSucceeded {
		// To its user, a job that succeeds is running until its last line is in.
		return err
	}
	if err := enter(g.tx, g.job, client.Stopping, message); err != nil {
		return err
	}
	return g.announceCause(cause)
}

func (g *gang) fail(cause client.Verdict) error {
	return g.decide(models.OutcomeFailed, &cause, cause.Message)
}

// preempt takes the attempt's devices back. The job keeps its place and its restarts.
func (g *gang) preempt(forWhom string, maxGrace time.Duration) error {
	// A grace of 0 would read as unset.
	g.attempt.Grace = max(min(stopGrace(&g.job.Spec), maxGrace), time.Millisecond)
	cause := client.Verdict{
		Cause: verdict.Preempted, Message: "The attempt was preempted for " + forWhom,
		Advice: verdict.AdviceFor(verdict.Preempted),
	}
	return g.decide(models.OutcomePreempted, &cause, cause.Message)
}

func (g *gang) blame(cause *client.Verdict) {
	if cause != nil {
		cause.Attempt = g.attempt.Number
		g.attempt.Verdict, g.job.Verdict = cause, cause
	}
}

// end frees the attempt's devices, and ends the job or queues it again. The
// engine must have confirmed that the attempt is gone.
func (g *gang) end() error {
	if g.attempt.Outcome == models.OutcomeFailed {
		if err := g.review(); err != nil {
			return err
		}
	}
	g.attempt.EndedAt = new(models.Now())
	if err := g.tx.SaveAttempt(g.attempt); err != nil {
		return err
	}
	if err := g.bookUse(); err != nil {
		return err
	}
	switch g.attempt.Outcome {
	case models.OutcomeSucceeded:
		g.job.Verdict = nil
		return enter(g.tx, g.job, client.Succeeded, "The job succeeded")
	case models.OutcomeStopped:
		return enter(g.tx, g.job, client.Stopped, "Every process has ended")
	case models.OutcomePreempted:
		if g.attempt.Verdict.Cause == verdict.LostRace {
			return g.afterLostRace()
		}
		g.job.Waiting = &client.Waiting{Reason: plan.ReasonPreemption, Message: "was preempted, and is back at its place in the queue"}
		return enter(g.tx, g.job, client.Queued, "The job is back at its place in the queue, with all its restarts")
	default:
		return g.afterFailure()
	}
}

// bookUse counts the GPUs that an ended attempt held, for fair share and for reports.
func (g *gang) bookUse() error {
	_, gpus := g.job.Spec.Totals()
	if g.job.Spec.Takes(jobspec.ResourceCPUs) { // it may have held more than it named
		instances, err := g.tx.Instances(g.attempt.ID)
		if err != nil {
			return err
		}
		gpus = 0
		for _, instance := range instances {
			gpus += instance.GPUs
		}
	}
	if gpus == 0 || g.attempt.InQueue {
		return nil
	}
	from, to := g.attempt.HeldSince(), *g.attempt.EndedAt
	past, err := g.tx.PastUse(g.job.PoolID, g.job.WorkspaceID)
	if err != nil {
		return err
	}
	past.GPUs, past.MeasuredAt = plan.Usage{GPUs: past.GPUs, At: past.MeasuredAt}.With(gpus, from, to).GPUs, to
	if err := g.tx.SavePastUse(past); err != nil {
		return err
	}
	return g.tx.AddGPUHours(g.job, gpus, from, to)
}

func stopGrace(spec *jobspec.Spec) time.Duration {
	return cmp.Or(time.Duration(spec.StopGrace), defaultStopGrace)
}
