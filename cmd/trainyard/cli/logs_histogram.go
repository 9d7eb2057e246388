package cli

import (
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
)

const (
	// histogramRows and histogramColumns fit a small terminal.
	histogramRows, histogramColumns = 20, 40
)

func (a *app) printHistogram(histogram client.LogHistogram, err error) error {
	if err != nil {
		return err
	}
	if histogram.Notice != "" {
		a.say("%s", histogram.Notice)
	}
	most := int64(1)
	for _, bucket := range histogram.Buckets {
		most = max(most, bucket.Count)
	}
	rows := table{{"FROM", "LINES"}}
	for _, bucket := range histogram.Buckets {
		bar := (bucket.Count*histogramColumns + most - 1) / most // rounded up, so that a single line shows
		rows.add(localTime(bucket.From), strconv.FormatInt(bucket.Count, 10), strings.Repeat("█", int(bar)))
	}
	return a.print(histogram, rows)
}
