package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// What dependencies need beyond counts: starts, single indexes and names.

var unfinishedStates = []client.JobState{client.Queued, client.Starting, client.Running, client.Stopping}

// Waiter is the job that has a dependency.
type Waiter struct {
	ID int64
	Namesake
	// Index is its place in an array, or nil.
	Index *int
}

// Namesake is what the jobs of a singleton have in common.
type Namesake struct {
	WorkspaceID, OwnerID int64
	Name                 string
}

// Waiter returns the job as one.
func (j *Job) Waiter() Waiter {
	waiter := Waiter{ID: j.ID, Namesake: Namesake{j.WorkspaceID, j.OwnerID, j.Name}}
	if j.ArrayID != 0 {
		waiter.Index = new(j.ArrayIndex)
	}
	return waiter
}

// group is some awaited jobs.
type group struct {
	Progress
	// unstarted counts those that have neither started nor ended, and lastStart is when the last of the others did.
	unstarted int
	lastStart time.Time
	byIndex   map[int]*group
}

type member struct {
	Target                int64
	ArrayIndex            int
	State                 client.JobState
	StartedAt, FinishedAt *time.Time
}

func (g *group) add(m member) {
	g.count(m.State, 1)
	if start := cmp.Or(m.StartedAt, m.FinishedAt); start != nil && start.After(g.lastStart) {
		g.lastStart = *start
	} else if start == nil && !m.State.Final() {
		g.unstarted++
	}
}

func (g *group) progress(d jobspec.Dependency, waiter Waiter, now time.Time) Progress {
	if g == nil {
		return Progress{}
	}
	// As in Slurm, a job without a counterpart waits for the whole array.
	if d.Indexes == jobspec.SameIndex && waiter.Index != nil {
		g = cmp.Or(g.byIndex[*waiter.Index], g)
	}
	jobs := g.Unfinished + g.Succeeded + g.Failed + g.Stopped
	switch {
	case d.Ending() != jobspec.AfterStart:
		return g.Progress
	case g.unstarted == 0 && d.Delay > 0 && now.Sub(g.lastStart) < time.Duration(d.Delay):
		return Progress{Unfinished: jobs}
	}
	return Progress{Unfinished: g.unstarted, Succeeded: jobs - g.unstarted}
}

func (q Queries) groupsBy(column string, ids []int64) (map[int64]*group, error) {
	// One statement, so that a job that is being deleted counts exactly once.
	statement := fmt.Sprintf(`SELECT %[1]s AS target, array_index, state, started_at, finished_at FROM jobs WHERE %[1]s <> 0 AND %[1]s IN ?
		UNION ALL SELECT %[1]s, array_index, state, NULL, NULL FROM deleted_jobs WHERE %[1]s <> 0 AND %[1]s IN ?`, column)
	slices.Sort(ids)
	found := map[int64]*group{}
	for some := range slices.Chunk(slices.Compact(ids), insertBatch) {
		var members []member
		if err := q.orm.Raw(statement, some, some).Scan(&members).Error; err != nil {
			return nil, err
		}
		for _, m := range members {
			if found[m.Target] == nil {
				found[m.Target] = &group{byIndex: map[int]*group{}}
			}
			alone := &group{}
			alone.add(m)
			found[m.Target].add(m)
			found[m.Target].byIndex[m.ArrayIndex] = alone
		}
	}
	return found, nil
}

// ReadSingletons adds to some progresses which unfinished job of each name is the earliest.
func (q Queries) ReadSingletons(p *Progresses, namesakes []Namesake) error {
	p.earliest = map[Namesake]int64{}
	for some := range slices.Chunk(namesakes, insertBatch) {
		var workspaces []int64
		var names []string
		for _, namesake := range some {
			workspaces, names = append(workspaces, namesake.WorkspaceID), append(names, namesake.Name)
		}
		type row struct {
			Namesake
			ID int64
		}
		rows, err := all[row](plannedAfresh(q.orm, "jobs").Select("workspace_id, owner_id, name, MIN(id) AS id").
			Where("workspace_id IN ? AND state IN ? AND name IN ?", workspaces, unfinishedStates, names).Group("workspace_id, owner_id, name"))
		if err != nil {
			return err
		}
		for _, row := range rows {
			p.earliest[row.Namesake] = row.ID
		}
	}
	return nil
}

// NamedJob is a job, or a whole array, that a name stands for.
type NamedJob struct {
	// ID is an array's if IsArray.
	ID                  int64
	Name                string
	IsArray, Unfinished bool
	// Recent says that it has not ended, or did so after the time that was asked about.
	Recent bool
}

// JobsNamed returns an owner's latest jobs and arrays of a name, which may end in *, newest first.
func (q Queries) JobsNamed(want Namesake, recent time.Time, limit int) ([]NamedJob, error) {
	query := plannedAfresh(q.orm, "jobs").Where("workspace_id = ? AND owner_id = ?", want.WorkspaceID, want.OwnerID)
	if prefix, wild := strings.CutSuffix(Storable(want.Name), "*"); wild {
		query = query.Where("SUBSTR(name, 1, ?) = ?", len([]rune(prefix)), prefix)
	} else {
		query = query.Where("folded_name = ? AND name = ?", foldCase(prefix), prefix) // the first is in the index
	}
	const unit = "CASE WHEN array_id <> 0 THEN array_id ELSE id END"
	return all[NamedJob](query.Select(unit+` AS id, name, MAX(array_id) <> 0 AS is_array,
		COUNT(CASE WHEN state IN ? THEN 1 END) > 0 AS unfinished, COUNT(CASE WHEN state IN ? OR finished_at > ? THEN 1 END) > 0 AS recent`,
		unfinishedStates, unfinishedStates, recent).Group(unit + ", name").Order("unfinished DESC, 1 DESC").Limit(limit))
}
