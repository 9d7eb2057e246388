package frontend

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/frontend/chart"
	"github.com/trainyard/trainyard/service/jobmetrics/series"
)

const (
	// listedInstances fill a screen. The rest are a click away.
	listedInstances = 16
	// namedOutliers keeps a gang in disarray from filling the page.
	namedOutliers = 5
)

type resourcesView struct {
	Resources []metricChart
	Outliers  []client.Outlier
	Columns   []client.MetricResource
	// Rows are the chosen instances, then the outliers, then the rest in rank order.
	Rows     []instanceUse
	Measured int
}

type instanceUse struct {
	Name, Node string
	// Tone is empty unless the instance has a line of its own.
	Tone   string
	Cells  []useCell
	series map[string]client.MetricSeries
}

type useCell struct {
	Last, Peak string
	Odd        bool
}

func resourcesOf(job client.Job, metrics client.Metrics, chosen []string, all bool) (view resourcesView) {
	view.Outliers = metrics.Outliers[:min(len(metrics.Outliers), namedOutliers)]
	rows := instancesByInterest(job, metrics, chosen)
	for _, resource := range client.MetricResources {
		if slices.ContainsFunc(rows, func(row instanceUse) bool { return row.series[resource.Name].Readings > 0 }) {
			view.Columns = append(view.Columns, resource)
			view.Resources = append(view.Resources, drawResource(resource, rows, sinceStart(job)))
		}
	}
	if view.Measured, view.Rows = len(rows), rows; !all {
		view.Rows = rows[:min(len(rows), listedInstances)]
	}
	odd := map[[2]string]bool{}
	for _, outlier := range metrics.Outliers {
		odd[[2]string{outlier.Instance, outlier.Name}] = true
	}
	for i, row := range view.Rows {
		for _, resource := range view.Columns {
			var cell useCell
			if s, measured := row.series[resource.Name]; measured {
				cell = useCell{s.LastText(resource.Format), resource.Format(s.High), odd[[2]string{row.Name, resource.Name}]}
			}
			view.Rows[i].Cells = append(view.Rows[i].Cells, cell)
		}
	}
	return view
}

func instancesByInterest(job client.Job, metrics client.Metrics, chosen []string) (rows []instanceUse) {
	nodes, interest := map[string]string{}, map[string]int{}
	for _, instance := range job.Instances {
		nodes[instance.Name] = instance.Node
	}
	for i, outlier := range slices.Backward(metrics.Outliers) {
		interest[outlier.Instance] = len(metrics.Outliers) - i
	}
	for _, name := range chosen {
		interest[name] = math.MaxInt
	}
	for _, s := range metrics.Resources {
		if len(rows) == 0 || rows[len(rows)-1].Name != s.Instance {
			rows = append(rows, instanceUse{Name: s.Instance, Node: nodes[s.Instance], series: map[string]client.MetricSeries{}})
		}
		rows[len(rows)-1].series[s.Name] = s
	}
	slices.SortStableFunc(rows, func(a, b instanceUse) int { return cmp.Compare(interest[b.Name], interest[a.Name]) })
	for i := range min(len(rows), tones) {
		if len(rows) <= tones || interest[rows[i].Name] > 0 {
			rows[i].Tone = toneAt(i)
		}
	}
	return rows
}

// drawResource gives the instances that have a tone a line each, over a band for the rest.
func drawResource(resource client.MetricResource, rows []instanceUse, x func(client.MetricPoint) float64) metricChart {
	drawn := metricChart{ID: "resource-" + resource.Name, Title: resource.Label, XName: timeName}
	var lines []chart.Line
	var rest [][]chart.Point
	for _, row := range rows {
		switch s, measured := row.series[resource.Name]; {
		case !measured:
		case row.Tone == "":
			rest = append(rest, pointsOf(s, x))
		default:
			lines = append(lines, chart.Line{Name: row.Name, Tone: row.Tone, Points: pointsOf(s, x)})
			drawn.Legend = append(drawn.Legend, legendEntry{row.Name, row.Tone, s.LastText(resource.Format)})
		}
	}
	if len(rest) > 0 {
		band := chart.Line{Name: fmt.Sprint("median and range of ", count(len(rest), "instance")), Tone: "tone-other", Points: spread(rest)}
		lines = append(lines, band)
		drawn.Legend = append(drawn.Legend, legendEntry{band.Name, band.Tone, resource.Format(band.Points[len(band.Points)-1].Y)})
	}
	slices.Reverse(lines)
	y := chart.Axis{Format: resource.Format, FromZero: true}
	switch resource.Name {
	case client.MetricCPU:
		y.Unit = chart.FixedUnit(0.1)
	case client.MetricGPULoad:
		y.Unit = chart.FixedUnit(25)
	default:
		y.Unit = chart.BinaryUnit
	}
	drawn.Drawing = chart.Draw(lines, timeAxis(), y)
	return drawn
}

// spread sums up many lines as their median and extremes, in as many stretches as the longest has points.
func spread(lines [][]chart.Point) (summary []chart.Point) {
	stretches, first, last := 0, math.Inf(1), 0.0
	for _, line := range lines {
		stretches = max(stretches, len(line))
		for _, p := range line {
			first, last = min(first, p.X), max(last, p.X)
		}
	}
	points, values := make([]chart.Point, stretches), make([][]float64, stretches)
	for _, line := range lines {
		for _, p := range line {
			at := int(math.Round((p.X - first) / max(last-first, 1) * float64(stretches-1)))
			if len(values[at]) == 0 {
				points[at] = chart.Point{Low: p.Low, High: p.High}
			}
			sum := &points[at]
			sum.X, sum.Low, sum.High, values[at] = max(sum.X, p.X), min(sum.Low, p.Low), max(sum.High, p.High), append(values[at], p.Y)
		}
	}
	for at, p := range points {
		if len(values[at]) > 0 {
			p.Y = series.Median(values[at])
			summary = append(summary, p)
		}
	}
	return summary
}
