package plan

import (
	"testing"
	"time"
)

func TestLimitsOfEstimates(t *testing.T) {
	w := newWorld(1)
	w.runOn("n1", upTo(8), limit(time.Hour))
	var queue []int64
	for range 102 {
		queue = append(queue, w.submit(gang(1, 8*one), limit(time.Hour)))
	}
	due := map[int64]time.Time{}
	for _, wait := range w.pass().Waits {
		due[wait.JobID] = wait.EstimatedStart
	}
	if last, past := due[queue[100]], due[queue[101]]; !last.Equal(noon.Add(101*time.Hour)) || !past.IsZero() {
		t.Errorf("the 100th job behind the head is due at %v, and the next at %v", last, past)
	}
}
