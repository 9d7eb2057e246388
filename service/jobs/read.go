package jobs

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	defaultJobsPage   = 50
	defaultEventsPage = 500
	maxPage           = 1000
	// MaxWait stays under the idle timeouts of common proxies.
	MaxWait = 55 * time.Second
	// awaitPoll covers a notification that was lost.
	awaitPoll = 2 * time.Second
)

// Get returns a job.
func (s *Service) Get(ctx context.Context, caller rbac.Caller, ref service.JobRef) (result client.Job, err error) {
	q := s.db.Read(ctx)
	job, grant, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
	if err != nil || job.State.Final() {
		return viewOne(q, grant, job, err) // its attempts no longer change, so it needs no snapshot
	}
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		job, err := q.Job(grant.Workspace.ID, ref.ID)
		result, err = viewOne(q, grant, job, service.NotFoundAs("job", err))
		return err
	})
	return result, err
}

// Await returns a job as soon as it has ended, or as it stands after wait.
func (s *Service) Await(ctx context.Context, caller rbac.Caller, ref service.JobRef, wait time.Duration) (client.Job, error) {
	changed, cancel := s.db.Subscribe(models.JobTopic(ref.ID))
	defer cancel()
	deadline := time.Now().Add(min(wait, MaxWait))
	for {
		job, err := s.Get(ctx, caller, ref)
		if err != nil || job.State.Final() || !time.Now().Before(deadline) {
			return job, err
		}
		select {
		case <-changed:
		case <-time.After(min(awaitPoll, time.Until(deadline))):
		case <-ctx.Done():
			return job, nil
		}
	}
}

// List returns a page of the jobs that the caller may read, newest first.
func (s *Service) List(ctx context.Context, caller rbac.Caller, workspace string, filter client.JobFilter) (list client.JobList, err error) {
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		grant, err := service.Enter(q, caller, workspace)
		if err != nil {
			return err
		}
		limit, before, err := readPage(filter.Limit, defaultJobsPage, filter.Cursor)
		if err != nil {
			return err
		}
		states := slices.DeleteFunc(slices.Clone(filter.States), func(state client.JobState) bool { return state == "" })
		for _, state := range states {
			if !slices.Contains(client.JobStates, state) {
				return service.BadRequest("state must be one of %v, not %q", client.JobStates, state)
			}
		}
		tags := slices.DeleteFunc(slices.Clone(filter.Tags), func(tag string) bool { return tag == "" })
		if len(tags) > jobspec.MaxTags {
			return service.BadRequest("tag may be given at most %d times", jobspec.MaxTags)
		}
		jobs, err := q.Jobs(models.JobQuery{
			WorkspaceID: grant.Workspace.ID, Reach: grant.Reach(rbac.ReadJobs), States: states, Tags: tags, ArrayID: filter.Array, BeforeID: before, Limit: limit + 1,
			NamePart: models.Storable(filter.Name), Owner: models.Storable(filter.Owner), Pool: models.Storable(filter.Pool),
		})
		if err != nil {
			return err
		}
		if len(jobs) > limit {
			jobs, list.NextCursor = jobs[:limit], strconv.FormatInt(jobs[limit-1].ID, 10)
		}
		list.Jobs, err = viewAll(q, grant, jobs)
		return err
	})
	return list, err
}

// Events returns a page of a job's events, oldest first.
func (s *Service) Events(ctx context.Context, caller rbac.Caller, ref service.JobRef, filter client.EventFilter) (client.EventList, error) {
	q := s.db.Read(ctx)
	job, _, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
	if err != nil {
		return client.EventList{}, err
	}
	limit, after, err := readPage(filter.Limit, defaultEventsPage, filter.Cursor)
	if err != nil {
		return client.EventList{}, err
	}
	query, err := logs.Parse(filter.Query, logs.Mode(filter.Mode))
	if err != nil {
		return client.EventList{}, service.BadRequest("%v", err)
	}
	events, err := findEvents(q, job.ID, after, limit+1, query.Matcher(ctx))
	list := client.EventList{Events: []client.Event{}, Notice: query.Notice}
	if len(events) > limit {
		events, list.NextCursor = events[:limit], strconv.FormatInt(events[limit-1].ID, 10)
	}
	for _, e := range events {
		list.Events = append(list.Events, client.Event{ID: e.ID, Time: e.Time, Kind: e.Kind, Attempt: e.Attempt, Instance: e.Instance, Message: e.Message})
	}
	return list, err
}

// findEvents returns the first events that match, after the given one.
func findEvents(q models.Queries, jobID, after int64, limit int, matcher *logs.Matcher) (found []models.Event, err error) {
	const step = maxPage + 1
	for {
		events, err := q.Events(jobID, after, step)
		for _, e := range events {
			if after = e.ID; len(found) < limit && matcher.Matches([]byte(e.Kind+" "+e.Instance+" "+e.Message)) {
				found = append(found, e)
			}
		}
		if err != nil || len(found) == limit || len(events) < step {
			return found, err
		}
	}
}

// readPage checks a page's size, and returns the id that its cursor stands for.
func readPage(limit, defaultLimit int, cursor string) (size int, id int64, err error) {
	if limit < 0 || limit > maxPage {
		return 0, 0, service.BadRequest("limit must be from 1 to %d", maxPage)
	}
	if limit == 0 {
		limit = defaultLimit
	}
	if cursor != "" {
		if id, err = strconv.ParseInt(cursor, 10, 64); err != nil || id < 1 {
			return 0, 0, service.BadRequest("cursor must be the next_cursor of an earlier page")
		}
	}
	return limit, id, nil
}
