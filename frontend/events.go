package frontend

import (
	"net/http"
	"strings"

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
}

type eventRow struct {
	client.Event
	Spans []terminal.Span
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
	return v.show("events", view)
}

// readEvents goes on through a job's events until it has a page of matches.
func (c *console) readEvents(v *visit, view *eventsView, query *logs.Query) error {
	path, cursor, matcher := view.Path()+"/events", v.r.URL.Query().Get("cursor"), query.Matcher(v.ctx)
	if view.Notice = query.Notice; cursor != "" {
		view.First = view.Filter.link(path)
	}
	for len(view.Events) < eventsPerPage {
		list, err := c.Jobs.Events(v.ctx, v.caller, v.jobRef(), client.EventFilter{Limit: eventsPerPage, Cursor: cursor})
		if err != nil {
			return err
		}
		for _, event := range list.Events {
			if matcher.Matches([]byte(strings.Join([]string{event.Kind, event.Instance, event.Message}, " "))) {
				view.Events = append(view.Events, eventRow{event, highlighted(event.Message, query)})
			}
		}
		if cursor = list.NextCursor; cursor == "" {
			return nil
		}
	}
	view.Later = view.Filter.link(path, "cursor", cursor)
	return nil
}

func highlighted(text string, query *logs.Query) []terminal.Span {
	var matches []client.LogMatch
	for _, found := range query.Highlights(text) {
		matches = append(matches, client.LogMatch(found))
	}
	return terminal.Draw(text, matches)
}
