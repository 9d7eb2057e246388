package frontend

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/frontend/chart"
	"github.com/trainyard/trainyard/service"
)

const (
	// drawnPoints is about one for each pixel of a chart.
	drawnPoints = 512
	// settleTime outlasts the storing of an ended job's last values by another replica.
	settleTime = 6 * time.Second
	// offeredJobs is how many of the latest jobs are offered for comparison.
	offeredJobs = 50
)

type metricsView struct {
	jobFrame
	query       url.Values
	ByTime, Log bool
	Live        bool
	// Runs are the page's job, and those that it is compared with.
	Runs     []metricsRun
	Offered  []option
	Notices  []string
	Training []metricChart
	// Single is the values that were printed once, and so make no line.
	Single []legendEntry
	resourcesView
}

type metricsRun struct {
	Job client.Job
	// Key is how the address names the job.
	Key, Tone string
	metrics   client.Metrics
}

type metricChart struct {
	chart.Drawing
	ID, Title, Note, XName string
	Legend                 []legendEntry
}

type legendEntry struct{ Name, Tone, Value string }

// With returns the page's address with a value added to a key, or taken from it if it is there.
func (m metricsView) With(key, value string) string {
	query := url.Values{}
	for name, values := range m.query {
		query[name] = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return name == key && v == value })
	}
	if !m.Chosen(key, value) {
		query.Add(key, value)
	}
	return withQuery(m.Path()+"/metrics", query)
}

// Chosen reports whether the address has the value.
func (m metricsView) Chosen(key, value string) bool { return slices.Contains(m.query[key], value) }

// Kept returns the values of a key, for the form to carry on.
func (m metricsView) Kept(key string) []string { return m.query[key] }

func toneAt(i int) string { return fmt.Sprint("tone-", i%tones) }

func isChanging(job client.Job) bool {
	return job.FinishedAt == nil || time.Since(*job.FinishedAt) < settleTime
}

func (c *console) showMetrics(v *visit) error {
	frame, err := v.jobFrame("Metrics")
	if err != nil {
		return err
	}
	query := v.r.URL.Query()
	view := metricsView{jobFrame: frame, query: query, ByTime: query.Get("x") == "time", Log: query.Get("scale") == "log"}
	metrics, err := c.Metrics.Read(v.ctx, v.caller, v.jobRef(), client.MetricQuery{Points: drawnPoints})
	if err != nil {
		return err
	}
	view.Runs = []metricsRun{{frame.Job, strconv.FormatInt(frame.Job.ID, 10), toneAt(0), metrics}}
	if err := c.addCompared(v, &view); err != nil {
		return err
	}
	if !v.fromScript() { // the form is no part of what is refreshed
		if err := c.offerJobs(v, &view); err != nil {
			return err
		}
	}
	view.Live = slices.ContainsFunc(view.Runs, func(run metricsRun) bool { return isChanging(run.Job) })
	view.drawTraining()
	view.resourcesView = resourcesOf(frame.Job, metrics, query["instance"], query.Has("all"))
	return v.show("metrics", view)
}

// addCompared takes jobs as ID, or as WORKSPACE/ID. A shared link may name some that the viewer may not read.
func (c *console) addCompared(v *visit, view *metricsView) error {
	keys := slices.DeleteFunc(slices.Clone(view.query["compare"]), func(key string) bool { return key == "" })
	if len(keys) >= tones {
		keys, view.Notices = keys[:tones-1], []string{fmt.Sprintf("At most %d jobs are drawn together.", tones)}
	}
	for _, key := range keys {
		ref, id := v.jobRef(), key
		if workspace, rest, elsewhere := strings.Cut(key, "/"); elsewhere {
			ref.Workspace, id = workspace, rest
		}
		ref.ID = parseID(id)
		if slices.ContainsFunc(view.Runs, func(run metricsRun) bool { return run.Job.ID == ref.ID }) {
			continue
		}
		run := metricsRun{Key: key, Tone: toneAt(len(view.Runs))}
		var err error
		if run.Job, err = c.Jobs.Get(v.ctx, v.caller, ref); err == nil {
			run.metrics, err = c.Metrics.Read(v.ctx, v.caller, ref, client.MetricQuery{Kind: client.TrainingMetrics, Points: drawnPoints})
		}
		switch {
		case err == nil:
			view.Runs = append(view.Runs, run)
		case service.Explain(err).Status < http.StatusInternalServerError:
			view.Notices = append(view.Notices, fmt.Sprintf("Job %s is left out: there is no such job, or you may not see it.", key))
		default:
			return err
		}
	}
	return nil
}

func (c *console) offerJobs(v *visit, view *metricsView) error {
	list, err := c.Jobs.List(v.ctx, v.caller, v.workspaceName(), client.JobFilter{Limit: offeredJobs})
	for _, job := range list.Jobs {
		if len(view.Runs) < tones && !slices.ContainsFunc(view.Runs, func(run metricsRun) bool { return run.Job.ID == job.ID }) {
			view.Offered = append(view.Offered, option{strconv.FormatInt(job.ID, 10), jobLabel(job)})
		}
	}
	return err
}

func jobLabel(job client.Job) string { return fmt.Sprintf("%s #%d", job.Name, job.ID) }

func (m *metricsView) drawTraining() {
	var names []string
	for _, run := range m.Runs {
		for _, s := range run.metrics.Training {
			if !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
		}
	}
	for _, name := range names {
		m.drawValue(name)
	}
}

func (m *metricsView) drawValue(name string) {
	drawn := metricChart{ID: "value-" + name, Title: name, XName: "reading"}
	var lines []chart.Line
	several := false
	for _, run := range m.Runs {
		at := slices.IndexFunc(run.metrics.Training, func(s client.MetricSeries) bool { return s.Name == name })
		if at < 0 {
			continue
		}
		s, x := run.metrics.Training[at], func(p client.MetricPoint) float64 { return float64(p.Step) }
		if m.ByTime {
			x = sinceStart(run.Job)
		}
		if several = several || len(s.Points) > 1; s.Stepped {
			drawn.XName = "step"
		}
		drawn.Note = cmp.Or(drawn.Note, fmt.Sprintf("%s to %s, from %s", client.FormatMetric(s.Low), client.FormatMetric(s.High), s.Instance))
		drawn.Legend = append(drawn.Legend, legendEntry{jobLabel(run.Job), run.Tone, s.LastText(client.FormatMetric)})
		lines = slices.Insert(lines, 0, chart.Line{Name: jobLabel(run.Job), Tone: run.Tone, Points: pointsOf(s, x)})
	}
	if !several {
		for _, entry := range drawn.Legend {
			m.Single = append(m.Single, legendEntry{name, entry.Tone, entry.Value})
		}
		return
	}
	x := chart.Axis{Format: client.FormatMetric, Unit: chart.FixedUnit(1)}
	if m.ByTime {
		x, drawn.XName = timeAxis(), timeName
	}
	drawn.Drawing = chart.Draw(lines, x, chart.Axis{Format: client.FormatMetric, Log: m.Log})
	m.Training = append(m.Training, drawn)
}

const timeName = "time since the start"

func timeAxis() chart.Axis {
	return chart.Axis{FromZero: true, Unit: chart.ClockUnit, Format: func(seconds float64) string {
		if seconds < 1 {
			return "0"
		}
		text, rest, _ := strings.Cut(shortDuration(time.Duration(seconds)*time.Second), " ")
		if rest == "" || rest[0] == '0' {
			return text
		}
		return text + " " + rest
	}}
}

func sinceStart(job client.Job) func(client.MetricPoint) float64 {
	start := *cmp.Or(job.StartedAt, &job.CreatedAt)
	return func(p client.MetricPoint) float64 { return max(0, p.Time.Sub(start).Seconds()) }
}

func pointsOf(s client.MetricSeries, x func(client.MetricPoint) float64) []chart.Point {
	points := make([]chart.Point, len(s.Points))
	for i, p := range s.Points {
		points[i] = chart.Point{X: x(p), Y: *cmp.Or(p.Value, new(math.NaN())), Low: p.Low, High: p.High, Flagged: p.NotFinite > 0}
		points[i].Fresh = i > 0 && (p.Attempt != s.Points[i-1].Attempt || points[i].X < points[i-1].X)
	}
	return points
}
