package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/plan"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// reasonDependency is why a job waits for other jobs to end.
const reasonDependency = "dependency"

// Unmeetable says why a dependency can no longer be met, in words that follow
// "the job", or returns "".
func Unmeetable(d jobspec.Dependency, p models.Progress) string {
	var but string
	switch lost := p.Failed + p.Stopped; {
	case p == models.Progress{}:
		but = "there is no such job"
	case d.Ending() == jobspec.AfterFailure && p.Unfinished == 0 && lost == 0:
		but = "it succeeded"
	case d.Ending() != jobspec.AfterSuccess || lost == 0:
		return ""
	case d.Array != 0 && (d.Indexes == "" || p != models.Progress{Failed: 1} && p != models.Progress{Stopped: 1}):
		but = fmt.Sprintf("%d of its jobs did not", lost)
	case p.Failed > 0:
		but = "it failed"
	default:
		but = "it was stopped"
	}
	return fmt.Sprintf("needs %s, but %s", d.Need(), but)
}

// hold is what a job's dependencies mean for it now.
type hold struct {
	// why is "" if all are met.
	why string
	// forGood says that one can no longer be met.
	forGood bool
}

// holdOf needs all that are in no group, and one whole group.
func holdOf(dependencies []jobspec.Dependency, progresses models.Progresses, waiter models.Waiter) hold {
	always, groups := jobspec.Alternatives(dependencies)
	held := holdOfAll(always, progresses, waiter)
	if held.forGood || len(groups) == 0 {
		return held
	}
	var open []hold
	for _, group := range groups {
		if one := holdOfAll(group, progresses, waiter); one.why == "" {
			return held
		} else if !one.forGood {
			open = append(open, one)
		}
	}
	switch {
	case len(open) == 0:
		return hold{why: holdOfAll(groups[0], progresses, waiter).why + ", and no alternative can be met either", forGood: true}
	case held.why != "":
		return held
	case len(open) == 1:
		return open[0]
	case len(open) == 2:
		return hold{why: open[0].why + ", or " + open[1].why}
	}
	return hold{why: fmt.Sprintf("%s, or one of %d alternatives", open[0].why, len(open)-1)}
}

// Undecided returns the dependencies that a clone keeps: those that are neither met nor lost.
func Undecided(dependencies []jobspec.Dependency, progresses models.Progresses, waiter models.Waiter) []jobspec.Dependency {
	_, groups := jobspec.Alternatives(dependencies)
	settled := map[int]bool{}
	chosen := false
	for _, group := range groups {
		held := holdOfAll(group, progresses, waiter)
		settled[group[0].Alternative], chosen = held.forGood, chosen || held.why == ""
	}
	return slices.DeleteFunc(slices.Clone(dependencies), func(d jobspec.Dependency) bool {
		if d.Alternative != 0 && (chosen || settled[d.Alternative]) {
			return true
		}
		progress := progresses.Of(d, waiter)
		return !d.Singleton && (progress.Unfinished == 0 || Unmeetable(d, progress) != "")
	})
}

func holdOfAll(dependencies []jobspec.Dependency, progresses models.Progresses, waiter models.Waiter) hold {
	var open []jobspec.Dependency
	for _, d := range dependencies {
		progress := progresses.Of(d, waiter)
		if why := Unmeetable(d, progress); why != "" {
			return hold{why: why, forGood: true}
		}
		if progress.Unfinished > 0 {
			open = append(open, d)
		}
	}
	if len(open) == 0 {
		return hold{}
	}
	why := "needs " + open[0].Need()
	if p := progresses.Of(open[0], waiter); open[0].Array != 0 && open[0].Indexes == "" && open[0].After != jobspec.AfterStart {
		ended := p.Succeeded + p.Failed + p.Stopped
		why += fmt.Sprintf(" (ended so far: %d of %d)", ended, ended+p.Unfinished)
	}
	switch len(open) {
	case 1:
	case 2:
		why += " and " + open[1].Need()
	default:
		why += fmt.Sprintf(", and has %d more dependencies to wait for", len(open)-1)
	}
	return hold{why: why}
}

// readProgress looks up at once all that some jobs still wait for.
func (p *planning) readProgress(q models.Queries, jobs []*knownJob) (err error) {
	var awaited []jobspec.Dependency
	var singletons []models.Namesake
	arrays := map[int64]bool{}
	for _, job := range jobs {
		// An array's jobs all wait for the same.
		if array := job.planned.Array; len(job.awaits) > 0 && (array == 0 || !arrays[array]) {
			awaited, arrays[array] = append(awaited, job.awaits...), true
			if slices.ContainsFunc(job.awaits, func(d jobspec.Dependency) bool { return d.Singleton }) {
				singletons = append(singletons, job.waiter.Namesake)
			}
		}
	}
	if p.progresses, err = q.Progresses(awaited); err != nil {
		return err
	}
	return q.ReadSingletons(&p.progresses, singletons)
}

// holdBack keeps a job from the planner until its dependencies are met.
func (p *planning) holdBack(job *knownJob) bool {
	held := holdOf(job.awaits, p.progresses, job.waiter)
	wait := plan.Wait{JobID: job.planned.ID, Reason: reasonDependency, Message: held.why}
	switch {
	case held.why == "":
		job.awaits = nil // an ending never changes, so there is no need to look again
		return false
	case held.forGood:
		p.doomed = append(p.doomed, wait)
	}
	p.heldBack = append(p.heldBack, wait)
	return true
}

// failDoomed ends the jobs whose dependencies can no longer be met. That may in
// turn release or end those that depend on them.
func (l *poolLoop) failDoomed(ctx context.Context, doomed []plan.Wait) error {
	for some := range slices.Chunk(doomed, changesPerCommit) {
		err := l.write(ctx, func(tx *models.Tx) error {
			tx.Notify(models.PoolTopic(l.pool.ID))
			for _, wait := range some {
				if err := failQueued(tx, wait); err != nil {
					return err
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

func failQueued(tx *models.Tx, wait plan.Wait) error {
	job, err := tx.LockJob(wait.JobID)
	if errors.Is(err, models.ErrNotFound) || err == nil && job.State != client.Queued {
		return nil // stopped since the snapshot
	}
	if err != nil {
		return err
	}
	job.Verdict = &client.Verdict{
		Cause: verdict.Dependency, Message: "The job never ran: it " + wait.Message,
		Advice: "To run it anyway, clone it: a clone does not wait for jobs that have ended.",
	}
	return enter(tx, job, client.Failed, job.Verdict.Message)
}
