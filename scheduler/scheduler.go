// Package scheduler holds the job state machine, and the loops that drive it:
// one per pool, which supervises live attempts and starts what the planner picks.
package scheduler

import (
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
	// Kinds are the engines of added pools. Site is what they are told, less each pool's mark and folder.
	Kinds []engine.Kind
	Site  engine.Site
	// Keys open pools' credentials, and the secrets that runners are given.
	Keys models.Keys
	// TokenKey signs runners' tokens. Those of jobs that started under one of
	// PreviousTokenKeys still hold.
	TokenKey          []byte
	PreviousTokenKeys [][]byte
}

// Scheduler runs the pools that this replica can reach.
type Scheduler struct {
	Config
	limits  limits
	heard   heardSet
	steady  steadyAttempts
	engines openEngines
}

// limits are the scheduler's times, in one place so that tests can shorten them.
type limits struct {
	// poll bounds how long a lost notification can delay anything.
	poll time.Duration
	// lease is how long a pool goes unscheduled after its replica dies.
	lease time.Duration
	// start is for the whole gang to be ready; it covers fetching large code. A pool may have its own.
	start time.Duration
	// silence is for a runner to be heard from. It outlasts a network's hiccup.
	silence time.Duration
	// kill is for a runner to report an exit after the grace period is over.
	kill time.Duration
	// drain is for the last lines of a runner that is still talking.
	drain time.Duration
	// retry is the wait before an engine is asked again, and the first back-off of a job.
	retry time.Duration
	// fault is for a cluster to say why it killed an attempt, and staleFault for
	// one whose list does not even show the end yet.
	fault, staleFault time.Duration
	// sweep is the time between looks for output folders to delete.
	sweep time.Duration
}

var defaultLimits = limits{
	poll: time.Second, lease: 10 * time.Second, start: time.Duration(DefaultStartTimeout), silence: 90 * time.Second,
	kill: 15 * time.Second, drain: 10 * time.Minute, retry: time.Second,
	fault: 5 * time.Second, staleFault: 45 * time.Second, sweep: time.Minute,
}

// New returns a scheduler, which does nothing until Run.
func New(config Config) *Scheduler {
	return &Scheduler{Config: config, limits: defaultLimits, engines: openEngines{byPool: map[int64]openEngine{}}}
}
