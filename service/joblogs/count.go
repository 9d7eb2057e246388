package joblogs

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	defaultBuckets = 60
	// maxBuckets is a bar for every other pixel of a wide screen.
	maxBuckets = 1000
)

// Count counts a job's lines.
func (s *Service) Count(ctx context.Context, caller rbac.Caller, ref service.JobRef, filter client.LogFilter) (client.LogCount, error) {
	sel, err := s.inJob(ctx, caller, ref, filter)
	if err != nil {
		return client.LogCount{}, err
	}
	return s.count(ctx, sel)
}

// CountAll counts lines in every job of a workspace that the caller may read.
func (s *Service) CountAll(ctx context.Context, caller rbac.Caller, workspace string, filter client.LogFilter) (client.LogCount, error) {
	sel, err := s.inWorkspace(ctx, caller, workspace, filter)
	if err != nil {
		return client.LogCount{}, err
	}
	return s.count(ctx, sel)
}

func (s *Service) count(ctx context.Context, sel *selection) (client.LogCount, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeLimit)
	defer cancel()
	open := len(sel.openHits(ctx))
	count, shortfall, err := sel.Count(ctx)
	result := client.LogCount{Count: count + int64(open)}
	result.Partial, result.Notice = sel.explain(shortfall)
	return result, err
}

// Histogram counts a job's lines over the part of the time range in which it printed.
func (s *Service) Histogram(ctx context.Context, caller rbac.Caller, ref service.JobRef, query client.LogHistogramQuery) (client.LogHistogram, error) {
	histogram := client.LogHistogram{Buckets: []client.LogBucket{}}
	sel, err := s.inJob(ctx, caller, ref, query.LogFilter)
	if err != nil {
		return histogram, err
	}
	most := cmp.Or(query.Buckets, defaultBuckets)
	if most < 2 || most > maxBuckets {
		return histogram, service.BadRequest("buckets must be from 2 to %d", maxBuckets)
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeLimit)
	defer cancel()

	open := sel.openHits(ctx)
	first, last := int64(math.MaxInt64), int64(0)
	for _, source := range sel.Sources {
		if source.Next > 1 {
			first, last = min(first, source.FirstTime), max(last, source.LastTime)
		}
	}
	for _, hit := range open {
		first, last = min(first, hit.Time), max(last, hit.Time)
	}
	origin, width, buckets := layOutBuckets(max(first, sel.From), min(last, sel.To-1), most)
	counts, shortfall, err := sel.Tally(ctx, origin, width, buckets)
	if err != nil {
		return histogram, err
	}
	for _, hit := range open {
		counts[(hit.Time-origin)/width]++
	}
	for i, count := range counts {
		start := origin + int64(i)*width
		histogram.Buckets = append(histogram.Buckets, client.LogBucket{
			From: timeOf(max(start, sel.From)), To: timeOf(min(start+width, sel.To)), Count: count,
		})
		histogram.Count += count
	}
	histogram.Partial, histogram.Notice = sel.explain(shortfall)
	return histogram, nil
}

// roundWidths are the widths of buckets. Past the last, they double.
var roundWidths = []time.Duration{
	time.Millisecond, 2 * time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 20 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// layOutBuckets covers the times from first to last with the narrowest round buckets that it may.
func layOutBuckets(first, last int64, most int) (origin, width int64, buckets int) {
	if first > last {
		return 0, 1, 0
	}
	for i := 0; ; i++ {
		if width *= 2; i < len(roundWidths) {
			width = roundWidths[i].Microseconds()
		}
		if needed := last/width - first/width + 1; needed <= int64(most) {
			return first / width * width, width, int(needed)
		}
	}
}
