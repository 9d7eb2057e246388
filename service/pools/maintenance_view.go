package pools

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// endedShown is how much of the past a list has. The audit log has all of it.
const endedShown = 20

// MaintenanceOf lists a pool's maintenance to those who may see the pool.
func (s *Service) MaintenanceOf(ctx context.Context, caller rbac.Caller, name string) (client.MaintenanceList, error) {
	return inPool(ctx, s.db, caller, name, func(q models.Queries, pool *models.Pool) (list client.MaintenanceList, err error) {
		open, err := q.OpenMaintenance(pool.ID)
		if err != nil {
			return list, err
		}
		ended, err := q.EndedMaintenance(pool.ID, endedShown)
		if err != nil {
			return list, err
		}
		list.Maintenance, err = statusesOf(q, caller, pool, append(open, ended...))
		return list, err
	})
}

// Maintenance returns one of them, with what still runs on its nodes.
func (s *Service) Maintenance(ctx context.Context, caller rbac.Caller, name string, id int64) (client.MaintenanceStatus, error) {
	return inPool(ctx, s.db, caller, name, func(q models.Queries, pool *models.Pool) (client.MaintenanceStatus, error) {
		m, err := q.Maintenance(pool.ID, id)
		if err != nil {
			return client.MaintenanceStatus{}, service.NotFoundAs("maintenance", err)
		}
		statuses, err := statusesOf(q, caller, pool, []models.Maintenance{*m})
		if err != nil {
			return client.MaintenanceStatus{}, err
		}
		return statuses[0], nil
	})
}

// Announcements returns the maintenance that has not ended on the caller's pools: that
// of whole pools first, and then the soonest. Every page asks, so it is one query if there is none.
func (s *Service) Announcements(ctx context.Context, caller rbac.Caller) (shown []client.Maintenance, err error) {
	q := s.db.Read(ctx)
	open, err := q.AllOpenMaintenance()
	if err != nil || len(open) == 0 {
		return nil, err
	}
	pools, err := visiblePools(q, caller)
	for i := range open {
		if at := slices.IndexFunc(pools, func(pool models.Pool) bool { return pool.ID == open[i].PoolID }); at >= 0 {
			shown = append(shown, viewMaintenance(&pools[at], &open[i]))
		}
	}
	slices.SortStableFunc(shown, func(a, b client.Maintenance) int {
		if order := min(len(a.Nodes), 1) - min(len(b.Nodes), 1); order != 0 {
			return order
		}
		return a.StartsAt.Compare(b.StartsAt)
	})
	return shown, err
}

func viewMaintenance(pool *models.Pool, m *models.Maintenance) client.Maintenance {
	utc := func(at *time.Time) *time.Time {
		if at == nil {
			return nil
		}
		return new(at.UTC())
	}
	return client.Maintenance{
		ID: m.ID, Pool: pool.Name, Kind: m.Kind, Nodes: append([]string{}, m.Nodes...), Reason: m.Reason, State: m.State, Author: m.Author,
		CheckError: m.CheckError, StartsAt: m.StartsAt.UTC(), Deadline: utc(m.Deadline), EndsAt: utc(m.EndsAt), QuietAt: utc(m.QuietAt), EndedAt: utc(m.EndedAt),
	}
}

func statusesOf(q models.Queries, caller rbac.Caller, pool *models.Pool, list []models.Maintenance) ([]client.MaintenanceStatus, error) {
	live, err := q.LiveHoldings(pool.ID)
	if err != nil {
		return nil, err
	}
	statuses := make([]client.MaintenanceStatus, len(list))
	for i := range list {
		m, status := &list[i], &statuses[i]
		var attempts []*models.Attempt
		var ids []int64
		for at := range live {
			if m.EndedAt == nil && m.Holds(&live[at]) {
				attempts, ids = append(attempts, &live[at]), append(ids, live[at].JobID)
			}
		}
		*status = client.MaintenanceStatus{Maintenance: viewMaintenance(pool, m), Running: len(ids), Jobs: []client.RunningJob{}}
		if len(ids) == 0 {
			continue
		}
		jobs, shown, err := showJobs(q, caller, ids)
		if err != nil {
			return nil, err
		}
		for at := range jobs {
			end := scheduler.EndsBy(m, &jobs[at], attempts[at])
			if at == 0 || end == nil || status.QuietBy != nil && end.After(*status.QuietBy) {
				status.QuietBy = end
			}
			if at < DefaultPageSize {
				status.Jobs = append(status.Jobs, client.RunningJob{PoolJob: shown[at], State: jobs[at].State, EndsBy: end})
			}
		}
	}
	return statuses, nil
}

// nodesOf returns a pool's nodes, of which those in maintenance are unavailable, and the maintenance that has not ended.
func nodesOf(q models.Queries, pool *models.Pool) (nodes []models.Node, shown []client.Maintenance, err error) {
	if nodes, err = q.Nodes(pool.ID); err != nil {
		return nil, nil, err
	}
	open, err := q.OpenMaintenance(pool.ID)
	for _, m := range open {
		shown = append(shown, viewMaintenance(pool, &m))
		for i := range nodes {
			if m.State != client.MaintenancePlanned && m.Covers(nodes[i].Name) && nodes[i].Unavailable == "" {
				nodes[i].Unavailable = strings.TrimSuffix("in maintenance: "+m.Reason, ": ")
			}
		}
	}
	return nodes, shown, err
}
