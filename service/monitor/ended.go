package monitor

import (
	"sync"
	"time"

	"github.com/trainyard/trainyard/models"
)

// Counting the ended jobs reads them all, so a count of many serves several scrapes.
const (
	manyEnded      = 10_000
	endedCountLife = 10 * time.Minute
)

type endedCounts struct {
	mutex  sync.Mutex
	counts []models.JobCount
	until  time.Time
}

func (e *endedCounts) read(q models.Queries) ([]models.JobCount, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if time.Now().Before(e.until) {
		return e.counts, nil
	}
	counts, err := q.CountEndedJobs()
	var total int64
	for _, count := range counts {
		total += count.Jobs
	}
	if err == nil && total > manyEnded {
		e.counts, e.until = counts, time.Now().Add(endedCountLife)
	}
	return counts, err
}
