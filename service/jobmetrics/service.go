// Package jobmetrics keeps the history of each job's resources, and of the
// training values in its logs, in bounded space.
package jobmetrics

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/trainyard/trainyard/models"
)

const (
	// flushInterval is how long readings gather, so that all runners share a few commits.
	flushInterval = 2 * time.Second
	// flushTimeout frees a flush from a database that has stopped answering.
	flushTimeout = 10 * time.Second
	// scanRate is the bytes of output a second that a replica scans in full. That
	// is a few percent of a core, and far more than people print to be read.
	scanRate = 1 << 20
	// scanBurst lets through whole what a job had buffered.
	scanBurst = 4 * scanRate
	// scanFloor is what each batch may have scanned whatever others have used, so
	// that one job's flood takes nothing from a job that prints at a usual pace.
	scanFloor = 8 << 10
)

// Service is the use cases of metrics.
type Service struct {
	db *models.DB
	// flushing keeps a recorder's readings in order on their way to the database.
	flushing sync.Mutex

	mutex sync.Mutex
	// waiting is the recorders that hold readings.
	waiting map[*Recorder]bool
	// allowance is the bytes that may still be scanned, as of allowedAt.
	allowance float64
	allowedAt time.Time
}

// New returns the service. Nothing is stored unless Run runs.
func New(db *models.DB) *Service { return &Service{db: db, waiting: map[*Recorder]bool{}} }

// Run stores readings until ctx is done, and then all that are left.
func (s *Service) Run(ctx context.Context) error {
	ticks := time.NewTicker(flushInterval)
	defer ticks.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticks.C:
			s.flushOrLog(ctx, (*Recorder).isDue)
		}
	}
	s.flushOrLog(ctx, func(*Recorder) bool { return true })
	return nil
}

func (s *Service) flushOrLog(ctx context.Context, due func(*Recorder) bool) {
	if err := s.flush(ctx, due); err != nil {
		slog.Warn("could not store metrics; they wait for the next try", "error", err)
	}
}

// allow returns how many of a batch's bytes may be scanned.
func (s *Service) allow(size int) int {
	if size <= scanFloor {
		return size
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now := time.Now()
	s.allowance, s.allowedAt = min(s.allowance+now.Sub(s.allowedAt).Seconds()*scanRate, scanBurst), now
	granted := min(size, int(s.allowance))
	s.allowance -= float64(granted)
	return max(granted, scanFloor)
}
