package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// step is a change to one live attempt.
type step struct {
	jobID, attemptID int64
	apply            func(*gang) error
}

// changesPerCommit keeps a large pass from holding SQLite's one writer for long.
const changesPerCommit = 64

// commit applies steps, and skips those whose attempt has ended meanwhile.
func (l *poolLoop) commit(ctx context.Context, steps []step) error {
	for some := range slices.Chunk(steps, changesPerCommit) {
		err := l.write(ctx, func(tx *models.Tx) error {
			for _, s := range some {
				g, err := lockGang(tx, s.jobID, s.attemptID)
				if errors.Is(err, models.ErrNotFound) {
					continue
				}
				if err == nil {
					err = s.apply(g)
				}
				if err != nil {
					return fmt.Errorf("job %d: %w", s.jobID, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// settle acts on the engine's answers. An answer that is lost here is asked for
// again, as the attempt is still live.
func (l *poolLoop) settle(ctx context.Context) error {
	succeeded, failed := l.calls.collect()
	var steps []step
	for _, result := range succeeded {
		if result.kind == stopCall {
			steps = append(steps, step{result.jobID, result.attemptID, (*gang).end})
		}
	}
	for _, result := range failed {
		verb := map[callKind]string{startCall: "start", stopCall: "end"}[result.kind]
		slog.Warn("the engine could not "+verb+" an attempt", "pool", l.pool.Name, "job", result.jobID, "error", result.err)
		message := fmt.Sprintf("The pool could not %s the attempt, and will be asked again: %s", verb, bounded(result.err.Error()))
		steps = append(steps, step{result.jobID, result.attemptID, func(g *gang) error { return g.note("engine_error", "", message) }})
	}
	return l.commit(ctx, steps)
}

// supervise enforces deadlines, notices lost runners, and has the engine start
// and stop what the database says. held is nil if the engine cannot be reached.
func (l *poolLoop) supervise(ctx context.Context, state *poolState, held map[int64]engine.Held) error {
	var steps []step
	live := make(map[int64]bool, len(state.live))
	for i := range state.live {
		attempt := &state.live[i]
		live[attempt.ID] = true
		before := len(steps)
		if slices.ContainsFunc(attempt.Instances, l.isAway) {
			l.calls.note(attempt.ID, func(state *callState) { state.busyAt = time.Now() })
		}
		if found, isHeld := held[attempt.ID]; isHeld {
			l.calls.note(attempt.ID, func(state *callState) { state.listedAt = time.Now() })
			if change := l.news(attempt, found); change != nil {
				// The rest is judged in the next pass, by what this changes.
				steps, l.wakeAt = append(steps, step{attempt.JobID, attempt.ID, change}), time.Now()
				continue
			}
		}
		for _, instance := range attempt.Instances {
			if why := l.lossOf(attempt, &instance, held); why != "" {
				steps = append(steps, step{attempt.JobID, attempt.ID, func(g *gang) error { return g.lose(instance.ID, why) }})
			}
		}
		if cause := cmp.Or(l.echoesSettled(attempt), l.expiryOf(attempt, state.startLimit)); cause != nil {
			steps = append(steps, step{attempt.JobID, attempt.ID, func(g *gang) error { return g.fail(*cause) }})
		} else if change := l.watch(attempt); change != nil {
			steps = append(steps, step{attempt.JobID, attempt.ID, change})
		}
		if len(steps) == before && !l.awaitsFault(attempt, held) {
			l.drive(ctx, attempt)
		}
	}
	for id := range held {
		if !live[id] && l.mayCall(id) {
			l.stop(ctx, &models.Attempt{ID: id})
		}
	}
	return l.commit(ctx, steps)
}

// lossOf says why nothing more can be expected from an instance's runner, or returns "".
func (l *poolLoop) lossOf(attempt *models.Attempt, instance *models.Instance, held map[int64]engine.Held) string {
	if instance.Drained {
		return ""
	}
	if held != nil && !l.calls.states[attempt.ID].busy {
		found, isHeld := held[attempt.ID]
		if why, ended := found.Ended[instance.Name]; ended {
			return cmp.Or(bounded(why), "its runner exited")
		}
		// A list may lag behind a start, but not behind a runner.
		call := l.calls.states[attempt.ID]
		if !isHeld && !l.isAway(*instance) && (instance.KeyHash != "" || call.started && l.overdue(latest(call.listedAt, l.awayAt), l.limits.silence)) {
			return "the pool no longer holds it"
		}
	}
	if instance.SeenAt != nil && l.overdue(*instance.SeenAt, l.limits.silence) {
		return fmt.Sprintf("its runner was silent for %s", jobspec.Duration(l.limits.silence))
	}
	if attempt.DecidedAt == nil {
		return ""
	}
	if instance.Exit == nil && l.overdue(*attempt.DecidedAt, attempt.Grace+l.limits.kill) {
		return "its runner did not obey the order to stop"
	}
	if l.overdue(*attempt.DecidedAt, attempt.Grace+l.limits.drain) {
		return fmt.Sprintf("they did not arrive within %s", jobspec.Duration(l.limits.drain))
	}
	return ""
}

// expiryOf returns a verdict if an undecided attempt has run out of time.
func (l *poolLoop) expiryOf(attempt *models.Attempt, startLimit time.Duration) *client.Verdict {
	limit := l.jobs[attempt.JobID].spec.MaxDuration
	// Neither a slow pull nor an engine that is away counts against the start.
	waitsSince := latest(attempt.HeldSince(), l.calls.states[attempt.ID].busyAt, l.awayAt)
	switch {
	case attempt.Outcome != models.Undecided || attempt.InQueue:
	case attempt.StartedAt == nil && waitsSince.Before(l.lastPass) && l.overdue(waitsSince, startLimit):
		late := slices.DeleteFunc(slices.Clone(attempt.Instances), func(i models.Instance) bool { return i.State == client.InstanceReady })
		names := make([]string, len(late))
		for i, instance := range late {
			names[i] = instance.Name
		}
		message := fmt.Sprintf("%s did not get ready within %s, so no instance started", listNames(names), jobspec.Duration(startLimit))
		if attempt.Pending != "" {
			message += ": " + attempt.Pending
		}
		return &client.Verdict{
			Cause: verdict.StartTimeout, Instance: late[0].Name, Node: late[0].Node, Message: message,
			Advice: "See the job's events for what the pool said.",
		}
	case attempt.StartedAt != nil && limit > 0 && l.due(attempt.StartedAt.Add(time.Duration(limit))):
		return &client.Verdict{
			Cause: verdict.TimeLimit, Message: fmt.Sprintf("The attempt reached its max_duration of %s", limit),
			Advice: verdict.AdviceFor(verdict.TimeLimit),
		}
	}
	return nil
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// drive makes the engine call that an attempt's record asks for, if any.
func (l *poolLoop) drive(ctx context.Context, attempt *models.Attempt) {
	has := func(test func(models.Instance) bool) bool { return slices.ContainsFunc(attempt.Instances, test) }
	switch {
	case l.engine == nil || !l.mayCall(attempt.ID):
	case attempt.Outcome != models.Undecided:
		if !has(func(i models.Instance) bool { return !i.Drained }) {
			l.stop(ctx, attempt)
		}
	case !l.calls.states[attempt.ID].started && has(func(i models.Instance) bool { return i.State == client.InstancePending }):
		l.start(ctx, attempt)
	}
}

func (l *poolLoop) mayCall(attemptID int64) bool {
	state := l.calls.states[attemptID]
	return !state.busy && l.due(state.failedAt.Add(l.limits.retry))
}

func (l *poolLoop) stop(ctx context.Context, attempt *models.Attempt) {
	l.calls.launch(ctx, callResult{kind: stopCall, jobID: attempt.JobID, attemptID: attempt.ID}, func(ctx context.Context) error {
		if err := l.examine(ctx, attempt); err != nil {
			return err
		}
		return stopOnItsNodes(ctx, l.engine, attempt)
	})
}

func (l *poolLoop) start(ctx context.Context, attempt *models.Attempt) {
	job := l.jobs[attempt.JobID]
	order := engine.Attempt{ID: attempt.ID, Job: engine.Job{
		ID: attempt.JobID, WorkspaceID: attempt.WorkspaceID, OutputID: job.outputID, Name: job.spec.Name, Spec: new(job.spec),
	}}
	for i, member := range job.spec.Instances() {
		instance := attempt.Instances[i]
		order.Instances = append(order.Instances, engine.Instance{
			Name: instance.Name, Node: instance.Node, Devices: instance.Devices, GPUs: askedGPUs(&job.spec, &instance), CPUs: instance.CPUs, Memory: instance.Memory,
			SharedMemory: member.Role.SharedMemory,
			Image:        cmp.Or(member.Role.Image, job.spec.Image), Token: l.token(runnerID{attempt.JobID, attempt.ID, instance.ID}),
		})
	}
	ownerID, inContainers := job.planned.User, l.pool.Images
	order.Inspects = job.planned.Inspects
	l.calls.launch(ctx, callResult{kind: startCall, jobID: attempt.JobID, attemptID: attempt.ID}, func(ctx context.Context) error {
		// Trust is read now: the owner may have lost it while the job waited.
		owner, err := l.DB.Read(ctx).User(ownerID)
		if err != nil {
			return err
		}
		workspace, err := l.DB.Read(ctx).Workspace(order.Job.WorkspaceID)
		if err != nil {
			return err
		}
		order.Job.Owner, order.Job.Workspace = owner.Username, workspace.Name
		order.Trusted = owner.Admin && !owner.Disabled && !job.confined && !inContainers
		return l.startWithMounts(ctx, job, order)
	})
}
