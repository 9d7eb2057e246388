package frontend

import (
	"net/http"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/frontend/terminal"
	"github.com/trainyard/trainyard/logs"
)

// eventsPerPage holds all the events of nearly every job.
const eventsPerPage = 500

type eventsView struct {
	jobFrame
	Filter          logFilter
	Events          []eventRow
	Notice, Refusal string
	First, Later    string
	Timeline        timeline
}

type eventRow struct {
	client.Event
	Spans []terminal.Span
}

// ChangesState reports whether the event's kind is the state that the job entered.
func (e eventRow) ChangesState() bool {
	return slices.Contains(client.JobStates, client.JobState(e.Kind))
}

func (c *console) showEvents(v *visit) error {
	frame, err := v.jobFrame("Events")
	if err != nil {
		return err
	}
	view := eventsView{jobFrame: frame}
	if view.Filter, err = readLogFilter(v.r.URL.Query()); err != nil {
		return err
	}
	query, err := logs.Parse(view.Filter.Query, logs.Mode(view.Filter.Mode))
	if err != nil {
		view.Refusal = sentence(err.Error())
		return v.render(http.StatusBadRequest, "events", view)
	}
	if err := c.readEvents(v, &view, query); err != nil {
		return err
	}
	attempts, err := c.Jobs.Attempts(v.ctx, v.caller, v.jobRef())
	if err != nil {
		return err
	}
	view.Timeline = newTimeline(view.Job, attempts.Attempts, view.Events, time.Now())
	return v.show("events", view)
}

func (c *console) readEvents(v *visit, view *eventsView, query *logs.Query) error {
	path, cursor := view.Path()+"/events", v.r.URL.Query().Get("cursor")
	filter := client.EventFilter{Query: view.Filter.Query, Mode: view.Filter.Mode, Limit: eventsPerPage, Cursor: cursor}
	list, err := c.Jobs.Events(v.ctx, v.caller, v.jobRef(), filter)
	if view.Notice = list.Notice; cursor != "" {
		view.First = view.Filter.link(path)
	}
	if list.NextCursor != "" {
		view.Later = view.Filter.link(path, "cursor", list.NextCursor)
	}
	for _, event := range list.Events {
		view.Events = append(view.Events, eventRow{event, highlighted(event.Message, query)})
	}
	return err
}

func highlighted(text string, query *logs.Query) []terminal.Span {
	var matches []client.LogMatch
	for _, found := range query.Highlights(text) {
		matches = append(matches, client.LogMatch(found))
	}
	return terminal.Draw(text, matches)
}
