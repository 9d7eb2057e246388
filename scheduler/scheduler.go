// Package scheduler holds the job state machine, and the loops that drive it:
// one per pool, which supervises live attempts and starts what the planner picks.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// Config is what a scheduler works with.
type Config struct {
	DB *models.DB
	// Host names this machine. Only the host that a local pool names runs it.
	Host string
	// Replica names this server across restarts, so that it need not wait for
	// its own lease to expire.
	Replica string
	Local   engine.Engine
	// Keys open the secrets that runners are given.
	Keys models.Keys
	// TokenKey signs runners' tokens. Those of jobs that started under one of
	// PreviousTokenKeys still hold.
	TokenKey          []byte
	PreviousTokenKeys [][]byte
}

// Scheduler runs the pools that this replica can reach.
type Scheduler struct {
	Config
	limits limits
	heard  heardSet
}

// limits are the scheduler's times, in one place so that tests can shorten them.
type limits struct {
	// poll bounds how long a lost notification can delay anything.
	poll time.Duration
	// lease is how long a pool goes unscheduled after its replica dies.
	lease time.Duration
	// start is for the whole gang to be ready; it covers fetching large code.
	start time.Duration
	// silence is for a runner to be heard from. It outlasts a network's hiccup.
	silence time.Duration
	// kill is for a runner to report an exit after the grace period is over.
	kill time.Duration
	// drain is for the last lines of a runner that is still talking.
	drain time.Duration
	// retry is the wait before an engine is asked again, and the first back-off of a job.
	retry time.Duration
}

var defaultLimits = limits{
	poll: time.Second, lease: 10 * time.Second, start: 15 * time.Minute, silence: 90 * time.Second,
	kill: 15 * time.Second, drain: 10 * time.Minute, retry: time.Second,
}

// New returns a scheduler, which does nothing until Run.
func New(config Config) *Scheduler { return &Scheduler{Config: config, limits: defaultLimits} }

// ErrElsewhere says that a pool's engine is out of this replica's reach.
var ErrElsewhere = errors.New("the pool belongs to another host")

func (s *Scheduler) engineOf(pool *models.Pool) (engine.Engine, error) {
	if pool.Engine != models.LocalPool || pool.Host != s.Host {
		return nil, fmt.Errorf("%w, %s", ErrElsewhere, pool.Host)
	}
	return s.Local, nil
}

// Run schedules until ctx ends. It leaves jobs running.
func (s *Scheduler) Run(ctx context.Context) error {
	pools, err := s.DB.Read(ctx).Pools()
	if err != nil {
		return err
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	for _, pool := range pools {
		reached, err := s.engineOf(&pool)
		if err != nil {
			slog.Info("leaving a pool to another replica", "pool", pool.Name, "reason", err)
			continue
		}
		loops.Go(func() { newPoolLoop(s, pool, reached).run(ctx) })
	}
	s.recordHeard(ctx)
	return nil
}

// OutputDir returns the path on this machine of a job's output folder.
func (s *Scheduler) OutputDir(ctx context.Context, job *models.Job) (string, error) {
	pool, err := s.DB.Read(ctx).Pool(job.PoolID)
	if err != nil {
		return "", err
	}
	reached, err := s.engineOf(pool)
	if err != nil {
		return "", err
	}
	keeper, ok := reached.(engine.OutputKeeper)
	if !ok {
		return "", fmt.Errorf("the server cannot reach the storage of the pool %s", pool.Name)
	}
	return keeper.OutputDir(engine.Job{ID: job.ID, WorkspaceID: job.WorkspaceID, OutputID: job.OutputID}), nil
}
