package frontend

import (
	"math"
	"net/http"

	"github.com/trainyard/trainyard/client"
)

const (
	// histogramBuckets keeps each bar wide enough to click.
	histogramBuckets = 90
	// leastBar, in percent, keeps one line among millions in sight.
	leastBar = 6
)

type histogramView struct {
	client.LogCount
	Searching bool
	Bars      []histogramBar
}

type histogramBar struct {
	client.LogBucket
	// Height is in percent of the tallest.
	Height int
	// Link narrows the page to the bar's range.
	Link string
}

// Top is where the bar starts, in percent from above.
func (b histogramBar) Top() int { return 100 - b.Height }

// Last returns the bar on the right.
func (h histogramView) Last() histogramBar { return h.Bars[len(h.Bars)-1] }

// showLogHistogram is a request of its own, since counting may take far
// longer than reading a page.
func (c *console) showLogHistogram(v *visit) error {
	filter, err := readLogFilter(v.r.URL.Query())
	if err != nil {
		return err
	}
	histogram, err := c.Logs.Histogram(v.ctx, v.caller, v.jobRef(), client.LogHistogramQuery{LogFilter: filter.LogFilter, Buckets: histogramBuckets})
	if err != nil {
		return err
	}
	view := histogramView{LogCount: histogram.LogCount, Searching: filter.Query != ""}
	tallest := int64(1)
	for _, bucket := range histogram.Buckets {
		tallest = max(tallest, bucket.Count)
	}
	for _, bucket := range histogram.Buckets {
		view.Bars = append(view.Bars, histogramBar{
			LogBucket: bucket, Height: max(leastBar, int(math.Round(100*float64(bucket.Count)/float64(tallest)))),
			Link: filter.link(v.logsPath(), "last", "", "from", iso(bucket.From), "to", iso(bucket.To)),
		})
	}
	return v.renderBlock(http.StatusOK, "logs", "histogram", view)
}
