package pools

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// GPUHours reports on every workspace, deleted ones included, to account admins.
func (s *Service) GPUHours(ctx context.Context, caller rbac.Caller, filter client.GPUHoursFilter) (client.GPUHours, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.GPUHours{}, err
	}
	return s.report(ctx, 0, filter, models.Now())
}

// GPUHoursIn reports on a workspace, to its members.
func (s *Service) GPUHoursIn(ctx context.Context, caller rbac.Caller, workspace string, filter client.GPUHoursFilter) (client.GPUHours, error) {
	grant, err := service.Enter(s.db.Read(ctx), caller, workspace)
	if err != nil {
		return client.GPUHours{}, err
	}
	return s.report(ctx, grant.Workspace.ID, filter, models.Now())
}

func (s *Service) report(ctx context.Context, workspaceID int64, filter client.GPUHoursFilter, now time.Time) (client.GPUHours, error) {
	report, err := emptyReport(filter, now)
	if err != nil {
		return client.GPUHours{}, err
	}
	want, overall := models.HoursQuery{WorkspaceID: workspaceID, Username: filter.User, Pool: filter.Pool}, tally{}
	// In one snapshot, an attempt that is ending counts exactly once.
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		live, err := q.LiveHolds(want)
		if err != nil {
			return err
		}
		for i := range report.Periods {
			period := &report.Periods[i]
			hours, err := hoursIn(q, want, live, period, now)
			if err != nil {
				return err
			}
			period.Shares, period.Total = hours.shares()
			for holder, sum := range hours {
				overall[holder] += sum
			}
		}
		return nil
	})
	report.Shares, report.Total = overall.shares()
	return report, err
}

func hoursIn(q models.Queries, want models.HoursQuery, live []models.LiveHold, period *client.GPUPeriod, now time.Time) (tally, error) {
	hours := tally{}
	if !period.From.Before(now) {
		return hours, nil
	}
	booked, err := q.BookedBetween(want, period.From, period.To, now)
	for _, row := range booked {
		hours[holder{row.Workspace, row.Username, row.Pool}] += row.Hours
	}
	for _, hold := range live {
		if held := min(period.To.Sub(period.From), now.Sub(period.From)) - max(cmp.Or(hold.PlacedAt, &hold.CreatedAt).Sub(period.From), 0); held > 0 {
			hours[holder{hold.Workspace, hold.Username, hold.Pool}] += held.Hours() * float64(hold.GPUs) / float64(jobspec.One)
		}
	}
	return hours, err
}

type holder struct{ workspace, user, pool string }

type tally map[holder]float64

// shares lists the hours, largest first, with their sum.
func (t tally) shares() (shares []client.GPUShare, total float64) {
	shares = make([]client.GPUShare, 0, len(t))
	for who, hours := range t {
		shares = append(shares, client.GPUShare{Workspace: who.workspace, User: who.user, Pool: who.pool, Hours: hours})
	}
	slices.SortFunc(shares, func(a, b client.GPUShare) int {
		return cmp.Or(cmp.Compare(b.Hours, a.Hours), cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.User, b.User), cmp.Compare(a.Pool, b.Pool))
	})
	for _, share := range shares {
		total += share.Hours
	}
	return shares, total
}
