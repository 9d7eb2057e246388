package monitor

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler"
)

// state is one scrape's picture of the pools, which is the same on every replica.
type state struct {
	registry *prometheus.Registry

	jobs, waiting, oldest, alerts, up, nodes, gpus, free *prometheus.GaugeVec
}

func newState() *state {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, append([]string{"pool"}, labels...))
		registry.MustRegister(vector)
		return vector
	}
	return &state{
		registry: registry,
		jobs:     gauge("jobs", "Stored jobs, by state.", "state"),
		waiting:  gauge("queue_waiting_jobs", "Queued jobs, by why they waited in the last scheduling pass.", "reason"),
		oldest:   gauge("queue_oldest_job_age_seconds", "Time since the oldest queued job was submitted, or 0."),
		alerts:   gauge("jobs_alerting", "Running jobs that seem to hang, or leave their GPUs idle."),
		up:       gauge("pool_up", "1 if the pool's engine answered when last asked."),
		nodes:    gauge("pool_nodes", "Nodes, by whether they take work.", "state"),
		gpus:     gauge("pool_gpus", "GPUs of all nodes."),
		free:     gauge("pool_free_gpus", "GPUs that a job could be given."),
	}
}

func (s *state) read(q models.Queries, ended *endedCounts) error {
	pools, err := q.Pools()
	if err != nil {
		return err
	}
	names := map[int64]string{}
	for i, pool := range pools {
		names[pool.ID] = pool.Name
		for _, state := range client.JobStates {
			s.jobs.WithLabelValues(pool.Name, string(state)).Set(0)
		}
		if err := errors.Join(s.readPool(q, &pools[i]), s.readQueue(q, &pools[i])); err != nil {
			return err
		}
	}
	unfinished, err := q.CountUnfinishedJobs()
	if err != nil {
		return err
	}
	past, err := ended.read(q)
	for _, count := range append(unfinished, past...) {
		s.jobs.WithLabelValues(names[count.PoolID], string(count.State)).Set(float64(count.Jobs))
	}
	return err
}

func (s *state) readPool(q models.Queries, pool *models.Pool) error {
	nodes, err := q.Nodes(pool.ID)
	if err != nil {
		return err
	}
	live, err := q.LiveHoldings(pool.ID)
	if err != nil {
		return err
	}
	up, alerts := s.up.WithLabelValues(pool.Name), s.alerts.WithLabelValues(pool.Name)
	if pool.Error == "" {
		up.Set(1)
	}
	for _, attempt := range live {
		if attempt.Alert != nil {
			alerts.Inc()
		}
	}
	available, unavailable := s.nodes.WithLabelValues(pool.Name, "available"), s.nodes.WithLabelValues(pool.Name, "unavailable")
	gpus, freeOn := s.gpus.WithLabelValues(pool.Name), scheduler.FreeGPUs(pool, nodes, live)
	var free jobspec.Decimal
	for _, node := range nodes {
		gpus.Add(float64(len(node.GPUs)))
		if free += freeOn[node.Name]; node.Unavailable == "" {
			available.Inc()
		} else {
			unavailable.Inc()
		}
	}
	s.free.WithLabelValues(pool.Name).Set(float64(free) / float64(jobspec.One))
	return nil
}

func (s *state) readQueue(q models.Queries, pool *models.Pool) error {
	oldest := s.oldest.WithLabelValues(pool.Name)
	submitted, err := q.OldestQueued(pool.ID)
	if errors.Is(err, models.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	oldest.Set(time.Since(submitted).Seconds())
	queue, err := q.Queue(pool.ID)
	if err != nil {
		return err
	}
	for _, reason := range queue.Waits.ReasonOf {
		s.waiting.WithLabelValues(pool.Name, queue.Waits.Reasons[reason].Reason).Inc()
	}
	return nil
}
