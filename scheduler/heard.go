package scheduler

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/models"
)

// heardSet gathers the instances whose runners have spoken, so that a thousand
// heartbeats cost one write.
type heardSet struct {
	mutex sync.Mutex
	ids   map[int64]struct{}
}

func (h *heardSet) add(id int64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.ids == nil {
		h.ids = map[int64]struct{}{}
	}
	h.ids[id] = struct{}{}
}

func (h *heardSet) take() []int64 {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	defer clear(h.ids)
	return slices.Collect(maps.Keys(h.ids))
}

// recordHeard writes the set down several times per silence limit, until ctx ends.
func (s *Scheduler) recordHeard(ctx context.Context) {
	ticker := time.NewTicker(s.limits.silence / 9)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		ids := s.heard.take()
		if len(ids) == 0 {
			continue
		}
		err := s.DB.Write(ctx, func(tx *models.Tx) error { return tx.MarkInstancesSeen(ids) })
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not record runners' heartbeats", "error", err)
		}
	}
}
