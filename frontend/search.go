package frontend

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

type searchView struct {
	frame
	Filter logFilter
	Jobs   []jobMatches
	// Notice and SuggestedMode are as in a page of lines.
	Notice, SuggestedMode string
	Refusal               string
	Newest, Older         string
}

// jobMatches is the lines of one job among a search's results.
type jobMatches struct {
	Job client.Job
	// Link repeats the search in the job's Logs tab.
	Link string
	Rows []*logRow
}

// Link is the page's address, with pairs of a parameter and its new value.
func (s searchView) Link(changes ...string) string {
	return s.Filter.link(s.Base()+"/search", changes...)
}

func (c *console) showSearch(v *visit) error {
	frame, err := v.workspaceFrame("Search", "search")
	if err != nil {
		return err
	}
	view := searchView{frame: frame}
	if view.Filter, err = readLogFilter(v.r.URL.Query()); err == nil && view.Filter.Query != "" {
		err = c.search(v, &view, v.r.URL.Query())
	}
	status := http.StatusOK
	if err != nil {
		problem := v.explain(err)
		status, view.Refusal = problem.Status, sentence(problem.Error())
	}
	return v.render(status, "search", view)
}

func (c *console) search(v *visit, view *searchView, place url.Values) error {
	query := client.LogQuery{LogFilter: view.Filter.LogFilter, Order: "desc", Limit: linesPerPage, Cursor: place.Get("before")}
	page, err := c.Logs.Search(v.ctx, v.caller, v.workspaceName(), query)
	if err != nil {
		return err
	}
	view.Notice, view.SuggestedMode = page.Notice, page.SuggestedMode
	if query.Cursor != "" {
		view.Newest = view.Link()
	}
	if page.NextCursor != "" {
		view.Older = view.Link("before", page.NextCursor)
	}
	var order []int64
	byJob := map[int64][]client.LogLine{}
	for _, line := range page.Lines {
		if byJob[line.Job] == nil {
			order = append(order, line.Job)
		}
		byJob[line.Job] = append(byJob[line.Job], line)
	}
	for _, id := range order {
		job, err := c.Jobs.Get(v.ctx, v.caller, service.JobRef{Workspace: v.workspaceName(), ID: id})
		if client.HasStatus(err, http.StatusNotFound) {
			continue // deleted just now
		} else if err != nil {
			return err
		}
		slices.Reverse(byJob[id])
		maker := rowMaker{path: jobPath(job) + "/logs", filter: view.Filter}
		view.Jobs = append(view.Jobs, jobMatches{job, view.Filter.link(maker.path), maker.rows(byJob[id])})
	}
	return nil
}
