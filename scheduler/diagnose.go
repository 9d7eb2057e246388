package scheduler

import (
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// From the instances' exits to a verdict.

const (
	// echoPatience is how long a gang in which only echoes have failed is left
	// alone, so that the culprit can exit by itself.
	echoPatience = 2 * time.Second
	maxTailLines = 1000
)

// exitOf returns a reported exit as it is stored: with what its last lines say,
// and not the lines.
func exitOf(exit *wire.Exit) *models.Exit {
	stored := &models.Exit{
		Code: exit.Code, Signal: bounded(exit.Signal), Stopped: exit.Stopped, Error: bounded(exit.Error), Hint: bounded(exit.Hint),
		Time: storableTime(exit.Time), MemoryKill: exit.MemoryKill, Progressed: exit.Progressed, Launched: exit.Launched, Unfit: exit.Unfit, ReportedAt: models.Now(),
	}
	if len(exit.Tail) > 0 {
		var tail []verdict.Line
		for _, line := range exit.Tail[max(len(exit.Tail)-maxTailLines, 0):] {
			line.Text, line.Time = bounded(line.Text), storableTime(line.Time)
			tail = append(tail, verdict.Line(line))
		}
		stored.Findings = models.Findings(verdict.Read(tail, stored.Time))
	}
	return stored
}

func diagnose(instances ...models.Instance) (v client.Verdict, sure bool) {
	gang := make([]verdict.Instance, len(instances))
	for i, instance := range instances {
		if exit := instance.Exit; exit != nil {
			gang[i] = verdict.Instance{
				Exited: true, Stopped: exit.Stopped, Code: exit.Code, Signal: exit.Signal, Time: exit.Time,
				Error: exit.Error, Hint: exit.Hint, MemoryKill: exit.MemoryKill, Launched: exit.Launched, Unfit: exit.Unfit, Findings: verdict.Findings(exit.Findings),
			}
		}
		gang[i].Name, gang[i].Node = instance.Name, instance.Node
	}
	return verdict.Diagnose(gang)
}

func inState(state client.InstanceState) func(models.Instance) bool {
	return func(instance models.Instance) bool { return instance.State == state }
}

// echoesSettled returns a verdict once an undecided attempt has waited long
// enough for the cause of its echoes.
func (l *poolLoop) echoesSettled(attempt *models.Attempt) *client.Verdict {
	overdue := func(instance models.Instance) bool {
		return instance.State == client.InstanceFailed && l.due(instance.Exit.ReportedAt.Add(echoPatience))
	}
	has := func(test func(models.Instance) bool) bool { return slices.ContainsFunc(attempt.Instances, test) }
	if attempt.Outcome != models.Undecided || !has(inState(client.InstanceFailed)) || !has(overdue) && has(inState(client.InstanceRunning)) {
		return nil
	}
	v, _ := diagnose(attempt.Instances...)
	return &v
}

// review looks at a failure again with every exit in hand, since the first to
// be reported need not be the first that happened.
func (g *gang) review() error {
	instances, err := g.tx.Instances(g.attempt.ID)
	if err != nil {
		return err
	}
	g.attempt.Progressed = slices.ContainsFunc(instances, func(i models.Instance) bool { return i.Exit != nil && i.Exit.Progressed })
	// A worker that loses its primary may fail before the primary's exit arrives.
	if (g.job.Spec.Success == jobspec.SuccessPrimary || g.job.Spec.RunsOnce()) && instances[0].State == client.InstanceSucceeded {
		g.attempt.Outcome, g.attempt.Verdict = models.OutcomeSucceeded, nil
		return nil
	}
	ours := []string{verdict.NodeLost, verdict.TimeLimit, verdict.StartTimeout}
	// A rank can lose a peer to our stop signal before it gets its own.
	failedFirst := func(i models.Instance) bool {
		return i.State == client.InstanceFailed && !i.Exit.ReportedAt.After(*g.attempt.DecidedAt)
	}
	if g.attempt.Fault != "" || slices.Contains(ours, g.attempt.Verdict.Cause) || !slices.ContainsFunc(instances, failedFirst) {
		g.quoteLastError(instances)
		return nil
	}
	v, sure := diagnose(instances...)
	if lost := slices.IndexFunc(instances, inState(client.InstanceLost)); !sure && lost >= 0 {
		echoes := v.Echoes
		v = lossVerdict(&instances[lost], "its peers lost it, and so did the server")
		v.Echoes = echoes
	}
	g.blame(&v)
	return nil
}

// quoteLastError adds to a hang the error that its instance printed and then never exited from.
func (g *gang) quoteLastError(instances []models.Instance) {
	v := *g.attempt.Verdict
	at := slices.IndexFunc(instances, func(i models.Instance) bool { return i.Name == v.Instance })
	if v.Cause != verdict.Hang || at < 0 || instances[at].Exit == nil || instances[at].Exit.Findings.Cause == "" {
		return
	}
	found := instances[at].Exit.Findings
	v.Line, v.Text, v.Message = found.Line, found.Text, v.Message+". Its last error was: "+found.Text
	g.blame(&v)
}
