package frontend

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/trainyard/trainyard/client"
)

const (
	// linesPerPage is several screens, and quick to lay out.
	linesPerPage = 300
	// linesAround is what opens under a match, on each side of it.
	linesAround = 6
)

type logsView struct {
	jobFrame
	Filter logFilter
	Chunk  logChunk
	// Opens says where the page starts out: at the end, the start or a line.
	Opens string
	// SuggestedMode is offered beside the chunk's notice.
	SuggestedMode string
	// Refusal says why the search could not be run.
	Refusal string
}

// Link is the address of a route of the Logs tab under the page's filter,
// with pairs of a parameter and its new value.
func (l logsView) Link(route string, changes ...string) string {
	return l.Filter.link(l.Path()+"/logs"+route, changes...)
}

// Feed is Link for the script, whose range must not move between requests.
func (l logsView) Feed(route string) string { return l.Link(route, "last", "", "from", l.Filter.From) }

// Growing reports whether the job may still print a line within the range.
func (l logsView) Growing() bool {
	to, err := time.Parse(time.RFC3339, l.Filter.To)
	return !l.Job.State.Final() && (err != nil || to.After(time.Now()))
}

type instanceChoice struct {
	logRow
	Chosen bool
}

// Instances lists the gang from the spec, which also holds between attempts.
func (l logsView) Instances() (choices []instanceChoice) {
	for _, instance := range l.Job.Spec.WithDefaults().Instances() {
		row := logRow{LogLine: client.LogLine{Instance: instance.Name}}
		choices = append(choices, instanceChoice{row, slices.Contains(l.Filter.Instances, instance.Name)})
	}
	return choices
}

// AttemptOptions are the choices of the filter by attempt.
func (l logsView) AttemptOptions() []option {
	options := []option{{"", "All attempts"}}
	for attempt := l.Job.Attempt; attempt > 0; attempt-- {
		options = append(options, option{strconv.Itoa(attempt), fmt.Sprint("Attempt ", attempt)})
	}
	return options
}

func (c *console) showLogs(v *visit) error {
	frame, err := v.jobFrame("Logs")
	if err != nil {
		return err
	}
	view := logsView{jobFrame: frame}
	if view.Filter, err = readLogFilter(v.r.URL.Query()); err == nil {
		err = c.readChunk(v, &view)
	}
	if err != nil {
		// A mistyped search is shown in place, where it can be mended.
		problem := v.explain(err)
		view.Refusal = sentence(problem.Error())
		return v.render(problem.Status, "logs", view)
	}
	return v.show("logs", view)
}

// readChunk reads the lines at the place that the address names: around a
// line, before or after a cursor, from the start, or else at the end.
func (c *console) readChunk(v *visit, view *logsView) (err error) {
	place := v.r.URL.Query()
	maker := rowMaker{path: v.logsPath(), filter: view.Filter, target: place.Get("line")}
	query := client.LogQuery{LogFilter: view.Filter.LogFilter, Order: "asc", Limit: linesPerPage, Cursor: cmp.Or(place.Get("before"), place.Get("after"))}
	if view.Filter.Fold {
		query.Limit = client.MaxLogLines
	}
	var page client.LogPage
	atEnd := false
	switch {
	case maker.target != "":
		view.Opens = "line"
		page, err = c.readAround(v, maker.target, query.LogFilter, query.Limit/2)
	case place.Has("before"):
		view.Opens = "end"
		page, err = c.Logs.Lines(v.ctx, v.caller, v.jobRef(), query)
	case place.Has("after") || place.Has("start"):
		view.Opens = "start"
		page, err = c.Logs.Lines(v.ctx, v.caller, v.jobRef(), query)
		atEnd = len(page.Lines) == 0 && !page.Partial
	default:
		view.Opens, query.Order, atEnd = "end", "desc", true
		page, err = c.Logs.Lines(v.ctx, v.caller, v.jobRef(), query)
		page = oldestFirst(page)
	}
	view.Chunk, view.SuggestedMode = maker.chunk(page), page.SuggestedMode
	view.Chunk.AtEnd = atEnd || page.NextCursor == ""
	return err
}

func (c *console) readAround(v *visit, id string, filter client.LogFilter, lines int) (client.LogPage, error) {
	around, err := contextAt(id, filter, lines)
	if err != nil {
		return client.LogPage{}, err
	}
	return c.Logs.Around(v.ctx, v.caller, v.jobRef(), around)
}

func (v *visit) logsPath() string { return jobPathByID(v.workspaceName(), v.jobRef().ID) + "/logs" }

// showLogLines gives the page's script a chunk of lines.
func (c *console) showLogLines(v *visit) (err error) {
	var view logsView
	if view.Filter, err = readLogFilter(v.r.URL.Query()); err != nil {
		return err
	}
	if err := c.readChunk(v, &view); err != nil {
		return err
	}
	return v.renderBlock(http.StatusOK, "logs", "log-update", view.Chunk)
}

// showLinesAround gives the page's script the neighbours of a match.
func (c *console) showLinesAround(v *visit) error {
	filter, err := readLogFilter(v.r.URL.Query())
	if err != nil {
		return err
	}
	maker := rowMaker{path: v.logsPath(), filter: filter, target: v.r.URL.Query().Get("line")}
	page, err := c.readAround(v, maker.target, filter.LogFilter, linesAround)
	if err != nil {
		return err
	}
	return v.renderBlock(http.StatusOK, "logs", "log-around", maker.chunk(page))
}

func (c *console) downloadLogs(v *visit) error {
	filter, err := readLogFilter(v.r.URL.Query())
	if err != nil {
		return err
	}
	file, err := c.Logs.Download(v.ctx, v.caller, v.jobRef(), filter.LogFilter)
	if err != nil {
		return err
	}
	file.Serve(v.w, v.r)
	return nil
}
