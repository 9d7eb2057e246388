package jobmetrics

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/jobmetrics/series"
)

// Read returns a job's metrics to those who may read the job.
func (s *Service) Read(ctx context.Context, caller rbac.Caller, ref service.JobRef, want client.MetricQuery) (none client.Metrics, err error) {
	q := s.db.Read(ctx)
	job, _, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
	if err != nil {
		return none, err
	}
	if want.Kind != "" && want.Kind != client.TrainingMetrics && want.Kind != client.ResourceMetrics {
		return none, service.BadRequest("kind must be %s or %s", client.TrainingMetrics, client.ResourceMetrics)
	}
	if want.Points < 0 {
		return none, service.BadRequest("points must be positive; leave it out for all that are stored")
	}
	if job.State.Final() {
		// Whoever waited for the end expects the last values.
		s.flushOrLog(ctx, func(r *Recorder) bool { return r.source.JobID == job.ID })
	}
	var only []string
	if want.Kind == client.TrainingMetrics {
		only = []string{""}
	}
	rows, err := q.MetricSeries(job.ID, only...)
	if err != nil {
		return none, err
	}
	glances, err := q.Glances([]int64{job.ID})
	if err != nil {
		return none, err
	}
	return describe(rows, cmp.Or(glances[job.ID].Latest, &models.Attempt{}), want), nil
}

func describe(rows []models.MetricSeries, latest *models.Attempt, want client.MetricQuery) client.Metrics {
	metrics := client.Metrics{Training: []client.MetricSeries{}, Resources: []client.MetricSeries{}}
	wanted := func(list []string, item string) bool { return len(list) == 0 || slices.Contains(list, item) }
	resources := map[seriesKey]*series.Series{}
	var decoded []*series.Series
	for _, row := range rows {
		s, _ := series.Decode(row.Data) // a damaged series is left out, and begins again with its next reading
		if decoded = append(decoded, s); s != nil && row.Instance != "" {
			resources[seriesKey{row.Instance, row.Name}] = s
		}
	}
	metrics.Outliers = outliers(resources, latest)
	for i, row := range rows {
		switch s := decoded[i]; {
		case s == nil || !wanted(want.Names, row.Name):
		case row.Instance == "" && want.Kind != client.ResourceMetrics:
			metrics.Training = append(metrics.Training, view(row.Name, s, want.Points))
		case row.Instance != "" && wanted(want.Instances, row.Instance):
			metrics.Resources = append(metrics.Resources, view(row.Name, s, want.Points))
		}
	}
	order := map[string]int{}
	for i, instance := range latest.Instances {
		order[instance.Name] = i
	}
	slices.SortFunc(metrics.Resources, func(a, b client.MetricSeries) int {
		return cmp.Or(cmp.Compare(order[a.Instance], order[b.Instance]), cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(metrics.Training, func(a, b client.MetricSeries) int {
		return cmp.Or(cmp.Compare(interest(a.Name), interest(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return metrics
}

// interest is lowest for what people look at first.
func interest(name string) int {
	switch {
	case strings.Contains(name, "loss") && !strings.Contains(name, "scale"):
		return 0
	case name == "lr" || strings.Contains(name, "learning_rate"):
		return 1
	}
	return 2
}

func view(name string, s *series.Series, points int) client.MetricSeries {
	if points > 0 {
		s.Thin(points)
	}
	shown := client.MetricSeries{Name: name, Instance: s.Source, Stepped: s.Stepped, Readings: s.Readings, Last: new(s.Last)}
	if math.IsNaN(s.Last) || math.IsInf(s.Last, 0) {
		shown.Last, shown.LastNotFinite = nil, fmt.Sprint(s.Last)
	}
	seen := false
	for i, p := range s.Points {
		point := client.MetricPoint{Attempt: int(p.Attempt), Time: time.UnixMicro(p.Time).UTC(), Step: p.Step, NotFinite: p.NotFinite}
		if p.Finite > 0 {
			point.Value, point.Low, point.High = &s.Points[i].Mean, p.Low, p.High
			if !seen {
				shown.Low, shown.High, seen = p.Low, p.High, true
			}
			shown.Low, shown.High = min(shown.Low, p.Low), max(shown.High, p.High)
		}
		shown.Points = append(shown.Points, point)
	}
	return shown
}
