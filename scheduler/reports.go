package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// What a runner's reports, and its loss, do to the gang.

// A runner lives beside untrusted code, so what it may store is bounded.
const (
	maxNotices     = 1000
	maxReportRunes = 2000
)

func bounded(text string) string { return fmt.Sprintf("%.*s", maxReportRunes, models.Storable(text)) }

// storableTime replaces a time that JSON cannot hold.
func storableTime(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return models.Now()
	}
	return t
}

// applyStatus stores whatever is new in a runner's status.
func (g *gang) applyStatus(instance *models.Instance, status wire.Status, exit *models.Exit) error {
	if instance.Drained {
		return nil
	}
	ready := status.Ready != nil && instance.State == client.InstancePreparing
	if ready {
		instance.State, instance.Endpoint = client.InstanceReady, new(models.Endpoint(*status.Ready))
	}
	if instance.Node == "" && status.Node != "" {
		instance.Node = bounded(status.Node)
		if err := g.tx.PlaceInstance(instance.ID, instance.Node); err != nil {
			return err
		}
	}
	exited := exit != nil && instance.Exit == nil
	if exited {
		recordExit(instance, exit)
	}
	if status.Drained && instance.Exit != nil {
		instance.Drained = true
		g.tx.Notify(models.PoolTopic(g.job.PoolID))
	}
	g.tx.Notify(models.JobTopic(g.job.ID))
	if err := g.tx.SaveInstance(instance); err != nil || g.attempt.Outcome != models.Undecided {
		return err
	}

	switch {
	case exited:
		return g.judgeExit(instance)
	case ready:
		if complete, err := g.tx.AllInstancesAre(g.attempt.ID, client.InstanceReady, ""); err != nil || !complete {
			return err
		}
		return g.run()
	default:
		return nil
	}
}

func recordExit(instance *models.Instance, exit *models.Exit) {
	instance.Exit = exit
	switch {
	case exit.Stopped:
		instance.State = client.InstanceStopped
	case exit.Code == 0 && exit.Error == "":
		instance.State = client.InstanceSucceeded
	default:
		instance.State = client.InstanceFailed
	}
}

// judgeExit decides an undecided attempt, if this exit settles it.
func (g *gang) judgeExit(instance *models.Instance) error {
	switch instance.State {
	case client.InstanceFailed:
		if v, sure := diagnose(*instance); sure {
			return g.fail(v)
		}
		g.tx.Notify(models.PoolTopic(g.job.PoolID)) // which waits a moment for the culprit
		return nil
	case client.InstanceStopped:
		// No stop was ordered, so the machine told the runner to end.
		return g.fail(lossVerdict(instance, "it was told to end from outside Trainyard"))
	}
	done := instance.Rank == 0
	if g.job.Spec.Success == jobspec.SuccessAll && !g.job.Spec.RunsOnce() {
		var err error
		if done, err = g.tx.AllInstancesAre(g.attempt.ID, client.InstanceSucceeded, jobspec.RolePS); err != nil {
			return err
		}
	}
	if !done {
		return nil
	}
	return g.decide(models.OutcomeSucceeded, nil, "")
}

// applyNotice turns a runner's notice into an event, once.
func (g *gang) applyNotice(instance *models.Instance, notice wire.Notice) error {
	if notice.ID <= instance.LastNotice || notice.ID > maxNotices {
		return nil
	}
	instance.LastNotice = notice.ID
	if err := g.tx.SaveInstance(instance); err != nil {
		return err
	}
	return g.note("notice", instance.Name, bounded(notice.Message))
}

// lose gives up on an instance's runner. An exit that it reported still stands.
func (g *gang) lose(instanceID int64, why string) error {
	instance, err := g.tx.Instance(instanceID)
	if err != nil || instance.Drained {
		return err
	}
	if g.attempt.StartedAt != nil {
		gap := fmt.Sprintf("The last lines of %s may be missing: %s", instance.Name, why)
		if err := g.note("log_gap", instance.Name, gap); err != nil {
			return err
		}
	}
	instance.Drained = true
	if instance.Exit == nil {
		instance.State = client.InstanceLost
	}
	g.tx.Notify(models.PoolTopic(g.job.PoolID), models.AttemptTopic(g.attempt.ID), models.JobTopic(g.job.ID))
	if err := g.tx.SaveInstance(instance); err != nil || instance.Exit != nil {
		return err
	}
	return g.fail(lossVerdict(instance, why))
}

func lossVerdict(instance *models.Instance, why string) client.Verdict {
	return client.Verdict{
		Cause: verdict.NodeLost, Instance: instance.Name, Node: instance.Node,
		Message: fmt.Sprintf("%s was lost on %s: %s", instance.Name, cmp.Or(instance.Node, "its node"), why),
		Advice:  verdict.AdviceFor(verdict.NodeLost),
	}
}

func (g *gang) note(kind, instance, message string) error {
	return g.tx.AddEvent(models.Event{JobID: g.job.ID, Kind: kind, Attempt: g.attempt.Number, Instance: instance, Message: message})
}
