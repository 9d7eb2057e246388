package models

import (
	"time"

	"gorm.io/gorm"

	"github.com/trainyard/trainyard/jobspec"
)

// HoursQuery selects whose GPU hours are counted. A zero field selects all.
type HoursQuery struct {
	WorkspaceID    int64
	Username, Pool string
}

func (want HoursQuery) filter(query *gorm.DB, workspaceColumn, poolColumn string) *gorm.DB {
	if want.WorkspaceID != 0 {
		query = query.Where(workspaceColumn+" = ?", want.WorkspaceID)
	}
	if want.Username != "" {
		query = query.Where("username = ?", Storable(want.Username))
	}
	if want.Pool != "" {
		query = query.Where(poolColumn+" = ?", Storable(want.Pool))
	}
	return query
}

// BookedHours is the GPU hours of one user's ended attempts in one workspace and pool.
type BookedHours struct {
	Workspace, Username, Pool string
	Hours                     float64
}

// BookedBetween adds up the GPU hours of ended attempts in a span that starts
// before now. They are kept by hour of UTC, so an hour that the span cuts, as
// India's midnight does, counts in proportion.
func (q Queries) BookedBetween(want HoursQuery, from, to, now time.Time) ([]BookedHours, error) {
	inside := func(hour time.Time) float64 {
		passed := min(now.Sub(hour), time.Hour)
		if passed <= 0 {
			return 1
		}
		return float64(min(to.Sub(hour), passed)-max(from.Sub(hour), 0)) / float64(passed)
	}
	first, last := from.UTC().Truncate(time.Hour), to.UTC().Add(-time.Nanosecond).Truncate(time.Hour)
	return all[BookedHours](want.filter(q.orm.Table("gpu_hours"), "workspace_id", "pool").
		Select("workspace, username, pool, SUM(CASE WHEN hour = ? THEN hours * ? WHEN hour = ? THEN hours * ? ELSE hours END) AS hours",
			first, inside(first), last, inside(last)).
		Where("hour >= ? AND hour <= ?", first, last).Group("workspace, username, pool"))
}

// LiveHold is the GPUs of a live attempt, whose hours are not booked until it ends.
type LiveHold struct {
	Workspace, Username, Pool string
	GPUs                      jobspec.Decimal `gorm:"column:gpus"`
	CreatedAt                 time.Time
	PlacedAt                  *time.Time
}

// LiveHolds returns the live attempts that hold GPUs.
func (q Queries) LiveHolds(want HoursQuery) ([]LiveHold, error) {
	return all[LiveHold](want.filter(q.orm.Table("attempts"), "attempts.workspace_id", "pools.name").
		Select("workspaces.name AS workspace, username, pools.name AS pool, attempts.created_at, attempts.placed_at, CAST(SUM(instances.gpus) AS BIGINT) AS gpus").
		Joins("JOIN instances ON instances.attempt_id = attempts.id JOIN jobs ON jobs.id = attempts.job_id JOIN users ON users.id = jobs.owner_id").
		Joins("JOIN workspaces ON workspaces.id = attempts.workspace_id JOIN pools ON pools.id = attempts.pool_id").
		Where("attempts.ended_at IS NULL AND instances.gpus > 0").
		Where("NOT attempts.in_queue").Group("attempts.id, attempts.created_at, attempts.placed_at, workspaces.name, username, pools.name"))
}
