package pools

import (
	"context"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/plan"
	"github.com/trainyard/trainyard/service"
)

const (
	// maxReasonLength fits a banner.
	maxReasonLength = 200
	// clockSlack lets a caller whose clock is a little behind say "now".
	clockSlack = 5 * time.Minute
	// farthestMaintenance catches a slip in the year.
	farthestMaintenance = 366 * 24 * time.Hour
)

// PlanMaintenance cordons or drains some of a pool's nodes, or all of them, now or later.
func (s *Service) PlanMaintenance(ctx context.Context, caller rbac.Caller, name string, wanted client.NewMaintenance) (client.MaintenanceStatus, error) {
	return s.maintain(ctx, caller, name, func(tx *models.Tx, pool *models.Pool) (*models.Maintenance, error) {
		now := models.Now()
		m := &models.Maintenance{
			PoolID: pool.ID, Kind: wanted.Kind, Nodes: slices.Compact(slices.Sorted(slices.Values(wanted.Nodes))), Reason: wanted.Reason,
			State: client.MaintenanceEmptying, Author: caller.Username, StartsAt: now, CreatedAt: now,
		}
		var problems jobspec.Problems
		if start := checkTime(&problems, "starts_at", wanted.StartsAt, now); start != nil && start.After(now) {
			m.State, m.StartsAt = client.MaintenancePlanned, *start
			if m.Kind == client.Drain {
				m.Deadline = start
			}
		}
		if m.Kind != client.Cordon && m.Kind != client.Drain {
			problems.Add("kind", "must be %s or %s", client.Cordon, client.Drain)
		} else if m.Kind == client.Cordon && wanted.Deadline != nil {
			problems.Add("deadline", "is only for a drain: a cordon stops no job")
		}
		applyChange(&problems, m, client.MaintenanceChange{Deadline: wanted.Deadline, EndsAt: wanted.EndsAt}, now)
		if err := checkRoomFor(tx, pool, m, &problems); err != nil {
			return nil, err
		}
		if len(problems) > 0 {
			return nil, problems
		}
		return m, saveAudited(tx, caller, pool, m, string(m.Kind), wanted)
	})
}

// ChangeMaintenance changes the reason, the deadline or the end.
func (s *Service) ChangeMaintenance(ctx context.Context, caller rbac.Caller, name string, id int64, change client.MaintenanceChange) (client.MaintenanceStatus, error) {
	return s.maintain(ctx, caller, name, func(tx *models.Tx, pool *models.Pool) (*models.Maintenance, error) {
		m, err := lockOpen(tx, pool, id)
		if err != nil {
			return nil, err
		}
		var problems jobspec.Problems
		if applyChange(&problems, m, change, models.Now()); len(problems) > 0 {
			return nil, problems
		}
		return m, saveAudited(tx, caller, pool, m, "change", change)
	})
}

// EndMaintenance has the nodes checked, after which the Resumer opens them. Maintenance that has not begun is called off.
func (s *Service) EndMaintenance(ctx context.Context, caller rbac.Caller, name string, id int64, how client.Reopening) (client.MaintenanceStatus, error) {
	return s.maintain(ctx, caller, name, func(tx *models.Tx, pool *models.Pool) (*models.Maintenance, error) {
		m, err := lockOpen(tx, pool, id)
		if err == nil && len(how.Nodes) > 0 {
			m, err = splitOff(tx, m, how.Nodes)
		}
		if err != nil {
			return nil, err
		}
		step := "resume"
		if m.State == client.MaintenancePlanned {
			step = "cancel"
		} else if !how.SkipCheck {
			m.State, m.CheckError = client.MaintenanceChecking, ""
			return m, saveAudited(tx, caller, pool, m, "check", how)
		}
		m.State, m.EndedAt = client.MaintenanceEnded, new(models.Now())
		return m, saveAudited(tx, caller, pool, m, step, how)
	})
}

// splitOff takes some nodes out of a maintenance, and returns a new one for them.
func splitOff(tx *models.Tx, m *models.Maintenance, nodes []string) (*models.Maintenance, error) {
	if len(m.Nodes) == 0 {
		return nil, service.Conflict("whole_pool", "this maintenance is of the whole pool; cordon the nodes that should stay closed, and then resume it whole")
	}
	part := *m
	part.ID, part.Nodes = 0, slices.Compact(slices.Sorted(slices.Values(nodes)))
	if at := slices.IndexFunc(nodes, func(node string) bool { return !m.Covers(node) }); at >= 0 {
		var problems jobspec.Problems
		problems.Add("nodes", "must be nodes of this maintenance, which has no %.100q", nodes[at])
		return nil, problems
	}
	if len(part.Nodes) == len(m.Nodes) {
		return m, nil
	}
	m.Nodes = slices.DeleteFunc(m.Nodes, part.Covers)
	return &part, tx.SaveMaintenance(m)
}

// maintain makes an account admin's change to a pool's maintenance.
func (s *Service) maintain(ctx context.Context, caller rbac.Caller, name string, apply func(*models.Tx, *models.Pool) (*models.Maintenance, error)) (client.MaintenanceStatus, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.MaintenanceStatus{}, err
	}
	var m *models.Maintenance
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		pool, err := tx.LockPool(name)
		if err != nil {
			return service.NotFoundAs("pool", err)
		}
		m, err = apply(tx, pool)
		return err
	})
	if err != nil {
		return client.MaintenanceStatus{}, err
	}
	return s.Maintenance(ctx, caller, name, m.ID)
}

func lockOpen(tx *models.Tx, pool *models.Pool, id int64) (*models.Maintenance, error) {
	m, err := tx.LockMaintenance(pool.ID, id)
	if err != nil {
		return nil, service.NotFoundAs("maintenance", err)
	}
	if m.EndedAt != nil {
		return nil, service.Conflict("maintenance_ended", "this maintenance has ended; plan a new one")
	}
	return m, nil
}

func saveAudited(tx *models.Tx, caller rbac.Caller, pool *models.Pool, m *models.Maintenance, step string, asked any) error {
	if err := tx.SaveMaintenance(m); err != nil {
		return err
	}
	return service.Audit(tx, caller, "maintenance."+step, scheduler.MaintenanceTarget(pool, m), auditDetail(asked))
}

// checkTime returns a time as it is stored. One that has only just passed is now.
func checkTime(problems *jobspec.Problems, field string, at *time.Time, now time.Time) *time.Time {
	switch {
	case at == nil:
		return nil
	case at.Before(now.Add(-clockSlack)):
		problems.Add(field, "is in the past; the time is %s", now.Format(time.RFC3339))
	case at.After(now.Add(farthestMaintenance)):
		problems.Add(field, "must be within a year")
	case at.After(now):
		return new(at.UTC().Truncate(time.Microsecond))
	}
	return &now
}

func applyChange(problems *jobspec.Problems, m *models.Maintenance, change client.MaintenanceChange, now time.Time) {
	if change.Reason != nil {
		m.Reason = *change.Reason
	}
	problems.CheckLine("reason", m.Reason, maxReasonLength)
	if change.Deadline != nil {
		if m.Kind, m.Deadline = client.Drain, checkTime(problems, "deadline", change.Deadline, now); m.Deadline.Before(m.StartsAt) {
			problems.Add("deadline", "must not be before the start")
		}
	}
	if change.EndsAt != nil {
		m.EndsAt, m.CheckError = checkTime(problems, "ends_at", change.EndsAt, now), ""
	}
	switch {
	case m.EndsAt == nil || change.EndsAt == nil && change.Deadline == nil || len(*problems) > 0:
	case !m.EndsAt.After(m.StartsAt):
		problems.Add("ends_at", "must be after the start")
	case m.Deadline != nil && !m.EndsAt.After(*m.Deadline):
		problems.Add("ends_at", "must be after the deadline")
	}
}

// checkRoomFor checks new maintenance against the pool's nodes and its other maintenance.
func checkRoomFor(tx *models.Tx, pool *models.Pool, m *models.Maintenance, problems *jobspec.Problems) error {
	nodes, err := tx.Nodes(pool.ID)
	if err != nil {
		return err
	}
	known := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		known[node.Name] = true
	}
	if at := slices.IndexFunc(m.Nodes, func(name string) bool { return !known[name] }); at >= 0 {
		problems.Add("nodes", "must be nodes of the pool %s, which has no %.100q", pool.Name, m.Nodes[at])
	}
	open, err := tx.OpenMaintenance(pool.ID)
	planned := slices.DeleteFunc(open, func(other models.Maintenance) bool { return other.State != client.MaintenancePlanned })
	if m.State == client.MaintenancePlanned && len(planned) >= plan.MaxComingWindows {
		problems.Add("starts_at", "would plan more than the %d windows that a pool may have; name several nodes in one", plan.MaxComingWindows)
	}
	return err
}
