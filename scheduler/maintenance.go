package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/plan"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// Maintenance moves on in the pool's own loop, which also starts the jobs. So once
// it is called quiet, no start that was planned earlier can still come.
//
//	planned → emptying → quiet → checking → ended
//	              ↑__________________|  (a check that fails)

// Cordon closes a node to new jobs in Trainyard's own name, unless it is closed already.
func Cordon(tx *models.Tx, pool *models.Pool, node, reason string) error {
	if _, err := tx.LockPool(pool.Name); err != nil {
		return err
	}
	open, err := tx.OpenMaintenance(pool.ID)
	if err != nil || slices.ContainsFunc(open, func(m models.Maintenance) bool {
		// Other maintenance may end by itself, or without a look at this node.
		return slices.Equal(m.Nodes, []string{node}) && m.EndsAt == nil && m.Idles()
	}) {
		return err
	}
	m := &models.Maintenance{
		PoolID: pool.ID, Kind: client.Cordon, Nodes: []string{node}, Reason: bounded(reason),
		State: client.MaintenanceEmptying, Author: models.SystemActor, StartsAt: models.Now(),
	}
	if err := tx.SaveMaintenance(m); err != nil {
		return err
	}
	return AuditMaintenance(tx, pool, m, "cordon", node+": "+m.Reason)
}

// MaintenanceTarget names maintenance in the audit log.
func MaintenanceTarget(pool *models.Pool, m *models.Maintenance) string {
	return fmt.Sprintf("pool/%s/maintenance/%d", pool.Name, m.ID)
}

// AuditMaintenance records a step that nobody asked for.
func AuditMaintenance(tx *models.Tx, pool *models.Pool, m *models.Maintenance, step, detail string) error {
	return tx.Audit(models.AuditEntry{Actor: models.SystemActor, Action: "maintenance." + step, Target: MaintenanceTarget(pool, m), Detail: detail})
}

// EndsBy returns when a job's limit or the deadline will have ended an attempt, or nil.
func EndsBy(m *models.Maintenance, job *models.Job, attempt *models.Attempt) *time.Time {
	stop := cmp.Or(attempt.DecidedAt, m.Deadline)
	if limit := time.Duration(job.Spec.MaxDuration); limit > 0 && attempt.StartedAt != nil && (stop == nil || attempt.StartedAt.Add(limit).Before(*stop)) {
		stop = new(attempt.StartedAt.Add(limit))
	}
	if stop == nil {
		return nil
	}
	return new(stop.Add(stopGrace(&job.Spec)).UTC())
}

func windowOf(m *models.Maintenance, now time.Time) plan.Window {
	w := plan.Window{Nodes: m.Nodes, Reason: m.Reason}
	if m.StartsAt.After(now) && m.State == client.MaintenancePlanned {
		w.Start = m.StartsAt
	}
	if m.EndsAt != nil && m.EndsAt.After(now) {
		w.End = *m.EndsAt
	}
	if m.Deadline != nil {
		w.Deadline = *m.Deadline
	}
	return w
}

func windowsOf(open []models.Maintenance, now time.Time) (windows []plan.Window) {
	for i := range open {
		windows = append(windows, windowOf(&open[i], now))
	}
	return windows
}

// keepOff adds to the excluded nodes of an attempt, if its cluster is to place it,
// those that maintenance bars to it.
func keepOff(q models.Queries, poolID int64, job *knownJob, order *engine.Attempt) error {
	if order.Instances[0].Node != "" || job.planned.Inspects {
		return nil
	}
	open, err := q.OpenMaintenance(poolID)
	now, spec := models.Now(), *cmp.Or(order.Job.Spec, &job.spec)
	for _, w := range windowsOf(open, now) {
		if w.Bars(now, job.planned.Limit) {
			spec.ExcludeNodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(spec.ExcludeNodes, w.Nodes))))
		}
	}
	order.Job.Spec = &spec
	return err
}

// maintain takes each maintenance its next step, and requeues the attempts that are in its way.
func (l *poolLoop) maintain(ctx context.Context, state *poolState) error {
	for i := range state.maintenance {
		m := &state.maintenance[i]
		var steps []step
		busy := false
		for i := range state.live {
			attempt := &state.live[i]
			job := state.jobs[attempt.JobID].planned
			if job.Inspects {
				continue
			}
			stale := l.unawareOf(m, attempt, job)
			busy = busy || stale || m.Holds(attempt)
			if attempt.Outcome == models.Undecided && (stale || m.Holds(attempt) && m.Deadline != nil && l.due(*m.Deadline)) {
				steps = append(steps, step{attempt.JobID, attempt.ID, func(g *gang) error { return g.makeWay(&l.pool, m) }})
			}
		}
		if err := errors.Join(l.advance(ctx, m, busy), l.commit(ctx, steps)); err != nil {
			return err
		}
	}
	return nil
}

// unawareOf reports whether an attempt waits in a cluster's own queue, and went there
// before the maintenance barred nodes to it. The cluster could still put it on them.
func (l *poolLoop) unawareOf(m *models.Maintenance, attempt *models.Attempt, job plan.Job) bool {
	if attempt.StartedAt != nil || !slices.ContainsFunc(attempt.Instances, func(i models.Instance) bool { return i.Node == "" }) {
		return false
	}
	from := (&plan.Window{Start: m.StartsAt}).BarsFrom(job.Limit)
	if from.Before(m.CreatedAt) {
		from = m.CreatedAt
	}
	return l.due(from) && attempt.CreatedAt.Before(from)
}

// makeWay ends an attempt with all of its grace. The job keeps its place and its restarts.
func (g *gang) makeWay(pool *models.Pool, m *models.Maintenance) error {
	if g.attempt.Outcome != models.Undecided {
		return nil
	}
	// An admin may have moved the deadline, or resumed, since the pass began.
	now, err := g.tx.Maintenance(m.PoolID, m.ID)
	if err != nil || now.EndedAt != nil || m.Deadline != nil && !now.Deadline.Equal(*m.Deadline) {
		return err
	}
	cause := client.Verdict{
		Cause: verdict.Preempted, Message: "The attempt was stopped for maintenance",
		Advice: verdict.AdviceFor(verdict.Preempted),
	}
	if m.Reason != "" {
		cause.Message += ": " + m.Reason
	}
	if err := g.decide(models.OutcomePreempted, &cause, cause.Message); err != nil {
		return err
	}
	return AuditMaintenance(g.tx, pool, m, "requeue", fmt.Sprintf("job/%d, attempt %d", g.job.ID, g.attempt.Number))
}

// advance makes the one change of state that is due, if any.
func (l *poolLoop) advance(ctx context.Context, seen *models.Maintenance, busy bool) error {
	next := func(m *models.Maintenance) (client.MaintenanceState, string) {
		switch {
		case m.State == client.MaintenancePlanned && l.due(m.StartsAt):
			return client.MaintenanceEmptying, "begin"
		case m.State == client.MaintenanceEmptying && !busy:
			return client.MaintenanceQuiet, "quiet"
		case m.State == client.MaintenanceQuiet && busy:
			return client.MaintenanceEmptying, "busy"
		case m.Idles() && m.EndsAt != nil && m.CheckError == "" && l.due(*m.EndsAt):
			return client.MaintenanceChecking, "check"
		}
		return m.State, ""
	}
	if _, step := next(seen); step == "" {
		return nil
	}
	return l.write(ctx, func(tx *models.Tx) error {
		m, err := tx.LockMaintenance(seen.PoolID, seen.ID)
		if err != nil {
			return err
		}
		var step string
		if m.State, step = next(m); step == "" {
			return nil
		}
		switch m.State {
		case client.MaintenanceQuiet:
			m.QuietAt = new(models.Now())
		case client.MaintenanceEmptying:
			m.QuietAt = nil
		}
		if err := tx.SaveMaintenance(m); err != nil {
			return err
		}
		return AuditMaintenance(tx, &l.pool, m, step, client.Maintenance{Nodes: m.Nodes}.Where())
	})
}
