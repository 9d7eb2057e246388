package jobmetrics

import (
	"cmp"
	"math"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service/jobmetrics/series"
)

const (
	// minPeers is the fewest of which one can be the odd one out.
	minPeers = 3
	// An outlier is further from the median than this share of it, and than this
	// many times the gang's usual distance from it.
	outlierShare  = 0.25
	outlierSpread = 5
)

// noticeable is the least difference in a resource that is worth a look.
func noticeable(name string) float64 {
	switch name {
	case client.MetricCPU:
		return 0.3
	case client.MetricGPULoad:
		return 15
	}
	return 1 << 30
}

// outliers compares the ranked instances of an attempt. Parameter servers and evaluators do other work.
func outliers(resources map[seriesKey]*series.Series, attempt *models.Attempt) []client.Outlier {
	found := []client.Outlier{}
	for _, resource := range client.MetricResources {
		var peers []client.Outlier
		var values, distances []float64
		for _, instance := range attempt.Instances {
			s := resources[seriesKey{instance.Name, resource.Name}]
			if s != nil && instance.Rank != jobspec.NoRank && s.At.Attempt == int64(attempt.Number) {
				value := lately(s)
				peers = append(peers, client.Outlier{Instance: instance.Name, Node: instance.Node, Name: resource.Name, Value: value})
				values = append(values, value)
			}
		}
		if len(peers) < minPeers {
			continue
		}
		middle := series.Median(values)
		for _, value := range values {
			distances = append(distances, math.Abs(value-middle))
		}
		bound := max(noticeable(resource.Name), outlierShare*middle, outlierSpread*series.Median(distances))
		for _, peer := range peers {
			if peer.Median = middle; math.Abs(peer.Value-middle) > bound {
				found = append(found, peer)
			}
		}
	}
	share := func(o client.Outlier) float64 { return math.Abs(o.Value-o.Median) / max(o.Value, o.Median) }
	slices.SortStableFunc(found, func(a, b client.Outlier) int { return cmp.Compare(share(b), share(a)) })
	return found
}

// lately is the mean of the last quarter of the latest attempt.
func lately(s *series.Series) float64 {
	points := s.Points[max(0, slices.IndexFunc(s.Points, func(p series.Point) bool { return p.Attempt == s.At.Attempt })):]
	var sum, count float64
	for _, p := range points[len(points)*3/4:] {
		sum, count = sum+p.Mean*float64(p.Finite), count+float64(p.Finite)
	}
	return sum / max(count, 1)
}
