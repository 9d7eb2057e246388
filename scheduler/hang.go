package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// From the runners' signs of life to an alert, or to the end of an attempt.

const (
	// reportDelay is how far two reports of one silence may differ about its start.
	reportDelay = time.Second
	// longestPause is above any real one, and keeps its multiples from overflowing.
	longestPause = 365 * 24 * time.Hour
)

func (g *gang) applyActivity(instance *models.Instance, activity *wire.Activity) error {
	before := instance.Activity
	instance.Activity = &models.Activity{
		Habit: min(max(activity.Habit, 0), longestPause), Busy: activity.Busy, Stopped: activity.Stopped, IdleGPUs: activity.IdleGPUs,
	}
	if activity.Quiet {
		since := models.Now().Add(-min(max(activity.QuietFor, 0), longestPause))
		if before != nil && since.Sub(before.QuietSince).Abs() < reportDelay {
			since = before.QuietSince
		}
		instance.Activity.QuietSince = since
	}
	g.tx.Notify(models.PoolTopic(g.job.PoolID))
	return g.tx.SaveInstance(instance)
}

// trainers returns the instances that the job still waits for.
func trainers(attempt *models.Attempt) []models.Instance {
	return slices.DeleteFunc(slices.Clone(attempt.Instances), func(i models.Instance) bool {
		return i.State != client.InstanceRunning || i.Role == jobspec.RolePS
	})
}

// silenceOf returns the gang's silence if every one of its trainers is silent.
func silenceOf(attempt *models.Attempt) (verdict.Silence, bool) {
	var silences []verdict.Silence
	var lastExit time.Time
	for i := range attempt.Instances {
		instance := &attempt.Instances[i]
		switch activity := instance.Activity; {
		case instance.Exit != nil && instance.Exit.ReportedAt.After(lastExit):
			lastExit = instance.Exit.ReportedAt
		case instance.State != client.InstanceRunning || instance.Role == jobspec.RolePS:
		case activity == nil || activity.QuietSince.IsZero():
			return verdict.Silence{}, false
		default:
			silences = append(silences, verdict.Silence{Since: activity.QuietSince, Habit: activity.Habit, Busy: activity.Busy, Stopped: activity.Stopped})
		}
	}
	if len(silences) == 0 {
		return verdict.Silence{}, false
	}
	// An exit is progress, and may be that of the only instance that printed.
	silence := verdict.OfGang(silences)
	if lastExit.After(silence.Since) {
		silence.Since = lastExit
	}
	return silence, true
}

// watch returns what a running attempt's signs of life call for, if anything.
func (l *poolLoop) watch(attempt *models.Attempt) func(*gang) error {
	if attempt.Outcome != models.Undecided || attempt.StartedAt == nil {
		return nil
	}
	silence, silent := silenceOf(attempt)
	timeout := time.Duration(l.jobs[attempt.JobID].spec.HangTimeout)
	suspected := attempt.Alert != nil && attempt.Alert.Kind == client.AlertSuspectedHang
	switch {
	case silent && timeout > 0 && l.due(silence.HangsAt(timeout)):
		return l.withStacks(attempt, silence.HangsAt(timeout), func(g *gang, stacks client.Stacks) error {
			return g.fail(hangVerdict(attempt, silence, stacks))
		})
	case silent && !suspected && l.due(silence.SuspectAt(timeout)):
		return l.withStacks(attempt, silence.SuspectAt(timeout), func(g *gang, stacks client.Stacks) error {
			v := hangVerdict(attempt, silence, stacks)
			return g.alert(&client.Alert{Kind: client.AlertSuspectedHang, Instance: v.Instance, Message: v.Message, Since: silence.Since})
		})
	case suspected && !silent:
		return func(g *gang) error { return g.alert(nil) }
	case suspected:
		return nil
	}
	if alert := idleAlert(attempt); (alert == nil) != (attempt.Alert == nil) {
		return func(g *gang) error { return g.alert(alert) }
	}
	return nil
}

// withStacks concludes once the runners have been asked since the deadline, and
// have answered. They restate their activity first, so a silence that has just
// ended, or is known only from before the server started, is never acted on.
// One that cannot be reached may be at work, so it has until it counts as lost.
func (l *poolLoop) withStacks(attempt *models.Attempt, deadline time.Time, conclude func(*gang, client.Stacks) error) func(*gang) error {
	switch asked := attempt.StacksAskedAt; {
	case asked == nil || asked.Before(deadline) || asked.Before(l.upSince):
		return (*gang).askForStacks
	case len(awaited(attempt, attempt.Instances)) > 0 && !l.due(asked.Add(l.limits.silence+wire.Heartbeat)):
		return nil
	}
	return func(g *gang) error {
		stacks, err := StacksOf(g.tx.Queries, g.attempt)
		if err != nil {
			return err
		}
		return conclude(g, stacks)
	}
}

func hangVerdict(attempt *models.Attempt, silence verdict.Silence, stacks client.Stacks) client.Verdict {
	v := client.Verdict{Cause: verdict.Hang, Instance: stacks.Odd, Advice: verdict.AdviceFor(verdict.Hang)}
	v.Message = fmt.Sprintf("The job has printed nothing new for %s", jobspec.Duration(time.Since(silence.Since).Round(time.Second)))
	if silence.Busy && !silence.Stopped {
		v.Message += ", although it still computes"
	}
	left := trainers(attempt)
	gone := slices.DeleteFunc(slices.Clone(attempt.Instances), func(i models.Instance) bool {
		return i.State != client.InstanceSucceeded || i.Rank == jobspec.NoRank
	})
	allWait := len(stacks.Groups) > 0 && !slices.ContainsFunc(stacks.Groups, func(g client.StackGroup) bool { return !g.InCollective })
	switch {
	case len(gone) == 1 && allWait && stacks.Odd == "":
		v.Instance = gone[0].Name
		v.Message += fmt.Sprintf(": %s exited with code 0, and its peers wait for it in a collective operation", v.Instance)
		v.Advice = verdict.AdviceAfterEarlyExit
	case len(left) == 1 && len(gone) > 0:
		v.Instance = left[0].Name
		v.Message += fmt.Sprintf(": %s has not exited, and the others have succeeded", v.Instance)
		v.Advice = "Look in its stack for a thread, a child process or an upload that it waits for."
	case stacks.Odd != "":
		v.Message += fmt.Sprintf(": %s %s", stacks.Odd, stacks.Why)
	case len(left) == 1:
		v.Instance = left[0].Name
	default:
		v.Message += ", and no instance stands out"
	}
	if at := slices.IndexFunc(attempt.Instances, func(i models.Instance) bool { return i.Name == v.Instance }); at >= 0 {
		v.Node = attempt.Instances[at].Node
	}
	for _, group := range stacks.Groups {
		if slices.Contains(group.Instances, v.Instance) && (v.Stack == nil || group.Odd) {
			v.Stack = group.Frames
		}
	}
	v.Message = bounded(v.Message)
	return v
}

func idleAlert(attempt *models.Attempt) *client.Alert {
	var names []string
	idle := 0
	for i := range attempt.Instances {
		if instance := &attempt.Instances[i]; instance.State == client.InstanceRunning && instance.Activity != nil && instance.Activity.IdleGPUs > 0 {
			names, idle = append(names, instance.Name), idle+instance.Activity.IdleGPUs
		}
	}
	if idle == 0 {
		return nil
	}
	return &client.Alert{Kind: client.AlertIdleGPUs, Since: models.Now().Add(-wire.IdleGPUTime), Message: fmt.Sprintf(
		"%d of the job's GPUs, on %s, have done no work for %s", idle, listNames(names), jobspec.Duration(wire.IdleGPUTime))}
}

// alert raises an alert, or with nil clears the one that stands.
func (g *gang) alert(alert *client.Alert) error {
	g.attempt.Alert = alert
	if err := g.tx.SaveAttempt(g.attempt); err != nil {
		return err
	}
	if alert == nil {
		return g.note("alert_cleared", "", "The job is at work again")
	}
	if err := g.announceAlert(alert); err != nil {
		return err
	}
	return g.note(alert.Kind, alert.Instance, alert.Message)
}
