package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// What a cluster's own queue, placements and faults do to an attempt.

const (
	// ReasonCluster is why a job waits in a cluster's own queue.
	ReasonCluster = "cluster"
	// maxBusy bounds how long a pull that never ends can hold a gang's devices.
	maxBusy = 4 * time.Hour
)

// faults gives each kind its cause, and what the cluster did in words.
var faults = map[engine.FaultKind]struct{ cause, deed string }{
	engine.LostRace:    {verdict.LostRace, "Others took the room that was planned for %s"},
	engine.Preempted:   {verdict.Preempted, "The cluster preempted %s"},
	engine.NodeFailed:  {verdict.NodeLost, "A node failed under %s"},
	engine.OutOfMemory: {verdict.HostMemory, "The cluster killed %s at its memory limit"},
	engine.TimedOut:    {verdict.TimeLimit, "The cluster ended %s at its run limit"},
	engine.Cancelled:   {verdict.Cancelled, "Someone outside Trainyard cancelled %s"},
	engine.ImageFailed: {verdict.Image, "The image of %s cannot be started"},
	engine.Refused:     {verdict.Refused, "The cluster refused %s"},
}

// news returns the change that what the engine says of an attempt calls for, if any.
func (l *poolLoop) news(attempt *models.Attempt, held engine.Held) func(*gang) error {
	switch {
	case slices.ContainsFunc(attempt.Instances, func(i models.Instance) bool { return i.Node == "" && held.Nodes[i.Name] != "" }):
		return func(g *gang) error { return g.place(held.Nodes) }
	case held.Fault != nil && yieldsToFault(attempt):
		return func(g *gang) error { return g.suffer(*held.Fault) }
	case attempt.Outcome != models.Undecided || attempt.StartedAt != nil:
		return nil
	}
	pending := *cmp.Or(held.Pending, &engine.Pending{})
	if pending.Queued && hasRunners(attempt.Instances) {
		pending = engine.Pending{} // the list is older than the runners
	}
	if pending.Message = bounded(pending.Message); pending.Busy && time.Since(attempt.HeldSince()) < maxBusy {
		l.calls.note(attempt.ID, func(state *callState) { state.busyAt = time.Now() })
	}
	// Where the cluster places, it may have nothing to say yet.
	pending.Queued = !hasRunners(attempt.Instances) && (pending.Queued || l.pool.Places && attempt.Instances[0].Node == "")
	var estimate *time.Time
	if pending.Queued && !pending.EstimatedStart.IsZero() {
		estimate = new(storableTime(pending.EstimatedStart).Round(time.Second))
	}
	sameEstimate := cmp.Or(estimate, &time.Time{}).Equal(*cmp.Or(attempt.EstimatedStart, &time.Time{}))
	if pending.Queued == attempt.InQueue && pending.Message == attempt.Pending && sameEstimate {
		return nil
	}
	return func(g *gang) error { return g.await(pending, estimate) }
}

func hasRunners(instances []models.Instance) bool {
	return slices.ContainsFunc(instances, func(i models.Instance) bool { return i.KeyHash != "" })
}

// await stores why an attempt has not started. In a cluster's queue its job counts as queued.
func (g *gang) await(pending engine.Pending, estimate *time.Time) error {
	instances, err := g.tx.Instances(g.attempt.ID)
	if err != nil || g.attempt.Outcome != models.Undecided || g.attempt.StartedAt != nil {
		return err
	}
	if pending.Message != g.attempt.Pending && pending.Message != "" {
		if err := g.note("pending", "", "The pool says: "+pending.Message); err != nil {
			return err
		}
	}
	g.attempt.Pending, g.attempt.EstimatedStart = pending.Message, estimate
	if !pending.Queued || hasRunners(instances) {
		g.tx.Notify(models.JobTopic(g.job.ID))
		return cmp.Or(g.tx.SaveAttempt(g.attempt), g.leaveQueue())
	}
	g.attempt.InQueue, g.job.Waiting = true, waitingInCluster(g.attempt)
	if err := g.tx.SaveAttempt(g.attempt); err != nil {
		return err
	}
	if g.job.State == client.Queued {
		return g.tx.SaveJob(g.job)
	}
	return enter(g.tx, g.job, client.Queued, fmt.Sprintf("Attempt %d waits in the cluster's queue", g.attempt.Number))
}

func waitingInCluster(attempt *models.Attempt) *client.Waiting {
	waiting := client.Waiting{Reason: ReasonCluster, Message: "waits in the cluster's queue"}
	if attempt.Pending != "" {
		waiting.Message += ": " + attempt.Pending
	}
	if attempt.EstimatedStart != nil {
		waiting = waiting.Due(*attempt.EstimatedStart, models.Now())
	}
	return &waiting
}

// leaveQueue starts the clocks of an attempt that a cluster's queue has held.
func (g *gang) leaveQueue() error {
	if !g.attempt.InQueue || g.attempt.Outcome != models.Undecided {
		return nil
	}
	g.attempt.InQueue, g.attempt.PlacedAt, g.attempt.Pending, g.attempt.EstimatedStart = false, new(models.Now()), "", nil
	if err := g.tx.SaveAttempt(g.attempt); err != nil {
		return err
	}
	return enter(g.tx, g.job, client.Starting, fmt.Sprintf("The cluster has started attempt %d", g.attempt.Number))
}

// place stores the nodes that the cluster has chosen.
func (g *gang) place(nodes map[string]string) error {
	instances, err := g.tx.Instances(g.attempt.ID)
	if err != nil {
		return err
	}
	var chosen []string
	for _, instance := range instances {
		if node := bounded(nodes[instance.Name]); instance.Node == "" && node != "" {
			if err := g.tx.PlaceInstance(instance.ID, node); err != nil {
				return err
			}
			chosen = append(chosen, node)
			if v := g.attempt.Verdict; v != nil && v.Instance == instance.Name {
				v.Node = node
				g.blame(v)
			}
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	g.tx.Notify(models.PoolTopic(g.job.PoolID))
	return cmp.Or(g.tx.SaveAttempt(g.attempt), g.tx.SaveJob(g.job),
		g.note("placed", "", fmt.Sprintf("The cluster placed attempt %d on %s", g.attempt.Number, listNames(chosen))))
}

// yieldsToFault reports whether a cluster's word would change an attempt. It goes
// before the runners', which may have seen only a signal, but not before our own decisions.
func yieldsToFault(attempt *models.Attempt) bool {
	return attempt.Fault == "" && (attempt.Outcome == models.Undecided ||
		attempt.Outcome == models.OutcomeFailed && !slices.Contains([]string{verdict.Hang, verdict.TimeLimit}, attempt.Verdict.Cause))
}

// suffer makes what the cluster did the attempt's verdict.
func (g *gang) suffer(fault engine.Fault) error {
	instances, err := g.tx.Instances(g.attempt.ID)
	if err != nil || !yieldsToFault(g.attempt) {
		return err
	}
	known, ok := faults[fault.Kind]
	if !ok {
		known.cause, known.deed = verdict.Unknown, "The cluster ended %s"
	}
	cause := client.Verdict{Cause: known.cause, Instance: bounded(fault.Instance), Advice: verdict.AdviceFor(known.cause)}
	if cause.Message = fmt.Sprintf(known.deed, cmp.Or(cause.Instance, "the attempt")); fault.Message != "" {
		cause.Message += ": " + bounded(fault.Message)
	}
	if at := slices.IndexFunc(instances, func(i models.Instance) bool { return i.Name == fault.Instance }); at >= 0 {
		cause.Node = instances[at].Node
	}
	g.attempt.Fault = cmp.Or(string(fault.Kind), verdict.Unknown)
	outcome := models.OutcomeFailed
	if fault.Kind == engine.LostRace || fault.Kind == engine.Preempted {
		outcome = models.OutcomePreempted
	}
	if g.attempt.Outcome == models.Undecided {
		return g.decide(outcome, &cause, cause.Message)
	}
	// Stop marks in this way a failed job that must not run again.
	if g.job.Losses <= maxLosses {
		g.attempt.Outcome = outcome
	}
	g.blame(&cause)
	g.tx.Notify(models.PoolTopic(g.job.PoolID))
	return cmp.Or(g.tx.SaveAttempt(g.attempt), g.tx.SaveJob(g.job), g.note("fault", cause.Instance, cause.Message), g.announceCause(&cause))
}

// awaitsFault holds back the end of a failure that looks like a cluster's doing,
// since a runner's report of the signal travels faster than the cluster's reason.
func (l *poolLoop) awaitsFault(attempt *models.Attempt, held map[int64]engine.Held) bool {
	if _, examines := l.engine.(engine.Examiner); examines || !l.pool.Added() || attempt.Outcome != models.OutcomeFailed || !yieldsToFault(attempt) {
		return false
	}
	signalled := func(i models.Instance) bool {
		return i.State == client.InstanceLost || i.State == client.InstanceFailed && isKill(i.Exit)
	}
	if v := attempt.Verdict; v.Cause != verdict.NodeLost && v.Signal != "SIGTERM" && v.Signal != "SIGKILL" && !slices.ContainsFunc(attempt.Instances, signalled) {
		return false
	}
	patience := l.limits.fault
	if found, isHeld := held[attempt.ID]; held == nil || isHeld && attempt.StartedAt != nil && len(found.Ended) < len(attempt.Instances) {
		patience = l.limits.staleFault
	}
	return !l.overdue(*attempt.DecidedAt, patience)
}

// examine stores the cluster's word on a failed attempt, before Stop clears that away.
func (l *poolLoop) examine(ctx context.Context, attempt *models.Attempt) error {
	examiner, ok := l.engine.(engine.Examiner)
	if !ok || attempt.Outcome != models.OutcomeFailed || !yieldsToFault(attempt) {
		return nil
	}
	fault, err := examiner.Examine(ctx, attempt.ID)
	if err != nil || fault == nil {
		return err
	}
	return l.DB.Write(ctx, func(tx *models.Tx) error {
		g, err := lockGang(tx, attempt.JobID, attempt.ID)
		if err != nil {
			return err
		}
		return g.suffer(*fault)
	})
}

func isKill(exit *models.Exit) bool { return exit.Code == 128+9 || exit.Code == 128+15 }

// afterLostRace queues the job again, after a pause that grows while it keeps losing.
func (g *gang) afterLostRace() error {
	attempts, err := g.tx.Attempts(g.job.ID)
	if err != nil {
		return err
	}
	losses := 0
	for _, attempt := range slices.Backward(attempts) {
		if attempt.Fault != string(engine.LostRace) {
			break
		}
		losses++
	}
	g.job.NotBefore = new(models.Now().Add(backOffAfter(losses)))
	waiting := client.Waiting{Reason: "back_off", Message: "lost its planned room to others on the cluster, and is planned again"}
	g.job.Waiting = new(waiting.Due(*g.job.NotBefore, models.Now()))
	return enter(g.tx, g.job, client.Queued, "The job is back at its place in the queue, with all its restarts")
}

// Abandon stops a job without its engine's word that it is gone, for a pool that is removed.
func Abandon(tx *models.Tx, jobID int64, message string) error {
	job, err := tx.LockJob(jobID)
	if err != nil || job.State.Final() {
		return err
	}
	g, err := liveGang(tx, job)
	switch {
	case err != nil:
		return err
	case g == nil:
		return enter(tx, job, client.Stopped, message)
	}
	g.attempt.Outcome, g.attempt.DecidedAt, g.attempt.EndedAt = models.OutcomeStopped, new(models.Now()), new(models.Now())
	return cmp.Or(tx.AbandonInstances(g.attempt.ID), tx.SaveAttempt(g.attempt), g.bookUse(), enter(tx, job, client.Stopped, message))
}
