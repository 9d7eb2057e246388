// Package monitor offers the state of the server, queues and pools to
// Prometheus. No label holds a job, a user, a workspace or a node, so the
// number of series does not grow with use.
package monitor

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const prefix = "trainyard_"

// Service counts what this replica does, and reads the rest from the database at each scrape.
type Service struct {
	db       *models.DB
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	runners  prometheus.Gauge
	lines    prometheus.Counter
	ended    endedCounts
}

// New returns the service.
func New(db *models.DB, version string) *Service {
	s := &Service{
		db: db, registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "http_requests_total", Help: "Requests that this replica has answered.",
		}, []string{"route", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "http_request_duration_seconds", Help: "Time to answer a request.", Buckets: []float64{.005, .025, .1, .5, 2.5, 10},
		}, []string{"route"}),
		runners: prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "runners_connected", Help: "Runners that are connected to this replica."}),
		lines:   prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + "log_lines_total", Help: "Lines of output that this replica has taken in."}),
	}
	build := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: prefix + "build_info", Help: "The server's version.", ConstLabels: prometheus.Labels{"version": version},
	}, func() float64 { return 1 })
	s.registry.MustRegister(s.requests, s.seconds, s.runners, s.lines, build,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return s
}

// Answered counts a request. The route must be a pattern, or another of a fixed set of names.
func (s *Service) Answered(route string, status int, took time.Duration) {
	s.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	if status != http.StatusSwitchingProtocols { // a socket lasts as long as its job
		s.seconds.WithLabelValues(route).Observe(took.Seconds())
	}
}

// RunnerConnected counts a runner until the returned function is called.
func (s *Service) RunnerConnected() (left func()) {
	s.runners.Inc()
	return s.runners.Dec
}

// TookLines counts lines of output.
func (s *Service) TookLines(count int64) { s.lines.Add(float64(max(count, 0))) }

// Gather returns every metric, to account admins.
func (s *Service) Gather(ctx context.Context, caller rbac.Caller) (prometheus.Gatherer, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return nil, err
	}
	state := newState()
	if err := s.db.Snapshot(ctx, func(q models.Queries) error { return state.read(q, &s.ended) }); err != nil {
		return nil, err
	}
	return prometheus.Gatherers{s.registry, state.registry}, nil
}
