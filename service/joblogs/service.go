// Package joblogs takes in the output of jobs, searches it, and limits what is kept.
package joblogs

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
)

const (
	// searchTimeLimit is five times what a scan of ten million lines may take.
	searchTimeLimit = 10 * time.Second
	// maxWorkspaceSources bounds the memory of a workspace's search, which holds them all.
	maxWorkspaceSources = 50_000
	// trimInterval is how long a job may run over its size limit.
	trimInterval = 2 * time.Second
	// sweepInterval is how often all jobs are held to their workspaces' settings.
	sweepInterval = time.Hour
)

// Service is the use cases of logs.
type Service struct {
	db        *models.DB
	store     logs.Store
	committer committer
	// encoders has a place for each batch that may be worked on at once. It
	// bounds memory under a flood, and serves sources in the order of their coming.
	encoders   chan struct{}
	timeLimit  time.Duration
	maxSources int

	mutex sync.Mutex
	// grown is the jobs that may have outgrown their limit.
	grown map[int64]bool
	// Each holds a value while that work is due.
	trimDue, sweepDue, shrinkDue chan struct{}
}

// New returns the service. Run does its background work.
func New(db *models.DB) *Service {
	return &Service{
		db: db, store: db.LogStore(), committer: committer{db: db, turn: make(chan struct{}, 1)},
		encoders: make(chan struct{}, logs.Workers()), timeLimit: searchTimeLimit, maxSources: maxWorkspaceSources, grown: map[int64]bool{},
		trimDue: make(chan struct{}, 1), sweepDue: make(chan struct{}, 1), shrinkDue: make(chan struct{}, 1),
	}
}

// Run enforces size limits and retention, and frees space, until ctx is done.
func (s *Service) Run(ctx context.Context) error {
	sweeps := time.NewTicker(sweepInterval)
	defer sweeps.Stop()
	pace.Wake(s.sweepDue)
	var trim <-chan time.Time
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-sweeps.C:
			pace.Wake(s.sweepDue)
		case <-s.sweepDue:
			err = errors.Join(s.expire(ctx), s.trimJobs(ctx, nil))
			pace.Wake(s.shrinkDue)
		case <-s.trimDue:
			if trim == nil {
				trim = time.After(trimInterval)
			}
		case <-trim:
			if jobs := s.takeGrown(); len(jobs) > 0 {
				err = s.trimJobs(ctx, jobs)
			}
			trim = nil
		case <-s.shrinkDue:
			err = s.db.Shrink(ctx)
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("could not tidy the logs; the next sweep tries again", "error", err)
		}
	}
}

// JobDeleted frees the space of a job's logs. Their rows went with the job.
func (s *Service) JobDeleted(context.Context, *models.Job) error {
	pace.Wake(s.shrinkDue)
	return nil
}

func (s *Service) noteGrown(jobID int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.grown[jobID] = true
	pace.Wake(s.trimDue)
}

func (s *Service) takeGrown() []int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer clear(s.grown)
	return slices.Collect(maps.Keys(s.grown))
}
