package frontend

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service/pools"
)

type gpuHoursView struct {
	frame
	Report  client.GPUHours
	Filter  form
	Lengths []option
	Export  string
	Chart   hoursChart
}

// gpuHours reports on the workspace in the path, or on all if there is none.
func (c *console) gpuHours(v *visit) (client.GPUHours, error) {
	f := form{Values: v.r.URL.Query()}
	filter := client.GPUHoursFilter{By: f.text("by"), TimeZone: f.text("time_zone"), From: f.text("from"), To: f.text("to"), User: f.text("user"), Pool: f.text("pool")}
	if v.workspaceName() == "" {
		return c.Pools.GPUHours(v.ctx, v.caller, filter)
	}
	return c.Pools.GPUHoursIn(v.ctx, v.caller, v.workspaceName(), filter)
}

func (c *console) exportGPUHours(v *visit) error {
	report, err := c.gpuHours(v)
	if err == nil {
		pools.ServeCSV(v.w, report)
	}
	return err
}

func (c *console) showGPUHours(v *visit) (err error) {
	query := v.r.URL.Query()
	view := gpuHoursView{
		Filter: form{Values: query}, Export: withQuery(v.r.URL.EscapedPath()+"/export", query),
		Lengths: []option{{"day", "Day"}, {"hour", "Hour"}, {"month", "Month"}},
	}
	series := func(share client.GPUShare) string { return share.User }
	if v.workspaceName() == "" {
		view.frame, series = v.frame("All GPU hours", "account-gpu-hours"), func(share client.GPUShare) string { return share.Workspace }
	} else if view.frame, err = v.workspaceFrame("GPU hours", "gpu-hours"); err != nil {
		return err
	}
	if view.Report, err = c.gpuHours(v); err == nil {
		view.Chart = chartOf(view.Report, series)
	} else if view.Filter.Refusal = v.explain(err); view.Filter.Refusal.Status != http.StatusBadRequest {
		return err
	}
	return v.render(view.Filter.status(), "gpu-hours", view)
}

// hoursChart is stacked bars, one unit wide for each period and 100 high.
type hoursChart struct {
	Top, Middle float64
	First, Last string
	Series      []hoursSeries
	Bars        []hoursBar
}

type hoursSeries struct {
	Name, Tone string
	Hours      float64
}

type hoursBar struct {
	X           int
	Y, Height   float64
	Tone, Title string
}

func chartOf(report client.GPUHours, seriesOf func(client.GPUShare) string) hoursChart {
	chart := hoursChart{First: report.Periods[0].Label, Last: report.Periods[len(report.Periods)-1].Label}
	if report.Total == 0 {
		return chart
	}
	totals := map[string]float64{}
	for _, share := range report.Shares {
		totals[seriesOf(share)] += share.Hours
	}
	place := map[string]int{}
	for i, name := range slices.SortedFunc(maps.Keys(totals), func(a, b string) int { return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b)) }) {
		if place[name] = min(i, tones); i < tones {
			chart.Series = append(chart.Series, hoursSeries{Name: name, Tone: fmt.Sprint("tone-", i)})
		} else if i == tones {
			chart.Series = append(chart.Series, hoursSeries{Name: "All others", Tone: "tone-other"})
		}
		chart.Series[place[name]].Hours += totals[name]
	}
	peak := slices.MaxFunc(report.Periods, func(a, b client.GPUPeriod) int { return cmp.Compare(a.Total, b.Total) }).Total
	step := math.Pow(10, math.Floor(math.Log10(peak)))
	chart.Top = math.Ceil(peak/step) * step
	chart.Middle = chart.Top / 2
	for x, period := range report.Periods {
		hours, y := make([]float64, len(chart.Series)), 100.0
		for _, share := range period.Shares {
			hours[place[seriesOf(share)]] += share.Hours
		}
		for i, series := range chart.Series {
			if height := 100 * hours[i] / chart.Top; height > 0 {
				y -= height
				chart.Bars = append(chart.Bars, hoursBar{x, y, height, series.Tone, fmt.Sprintf("%s, %s: %.2f GPU hours", period.Label, series.Name, hours[i])})
			}
		}
	}
	return chart
}
