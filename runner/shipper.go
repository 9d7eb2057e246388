package runner

import (
	"fmt"
	"sync"
	"time"

	"github.com/trainyard/trainyard/logs"
)

const (
	// window is how many batches may wait for their acknowledgement: enough to
	// keep the server busy, and few enough that an exit does not queue behind them.
	window = 3
	// coalesceTime is the least time between batches that are not full, so that a
	// steady trickle costs the server few commits.
	coalesceTime = 100 * time.Millisecond
)

// shipper numbers lines as they leave, and keeps them until the server has stored them.
type shipper struct {
	output *output
	notify func(message string)

	mu sync.Mutex
	// unstored has been taken from the output. Its first sent batches went over this connection.
	unstored []logs.Batch
	sent     int
	next     int64
	lastSent time.Time
}

// resume starts a connection to a server that expects line next.
func (s *shipper) resume(next int64) {
	s.acknowledge(next)
	s.mu.Lock()
	defer s.mu.Unlock()
	// The numbers change only if the server has lost lines, as after restoring a backup.
	s.sent, s.next = 0, next
	for i := range s.unstored {
		s.unstored[i].First = s.next
		s.next = s.unstored[i].Next()
	}
	s.output.reopen()
}

// acknowledge forgets the lines before next.
func (s *shipper) acknowledge(next int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unstored) > 0 && s.unstored[0].First < next {
		oldest := &s.unstored[0]
		if oldest.Next() > next {
			oldest.First, oldest.Lines = next, oldest.Lines[next-oldest.First:]
			return
		}
		*oldest = logs.Batch{}
		s.unstored, s.sent = s.unstored[1:], max(0, s.sent-1)
	}
}

// nextFrame returns a batch to send now, or else how soon one is due, if one is.
func (s *shipper) nextFrame() (frame []byte, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent < len(s.unstored) {
		s.sent++
		return s.unstored[s.sent-1].Append(nil), 0
	}
	waiting, ended := s.output.state()
	if !waiting || len(s.unstored) == window {
		return nil, 0
	}
	lines, dropped := s.output.takeFull()
	if dropped > 0 {
		s.notify(fmt.Sprintf("%d lines of output were dropped after line %d: the server was away or slow, and the runner's spool or disk was full.",
			dropped, s.next-1))
	}
	if lines != nil {
		s.output.reopen()
		return s.ship(logs.Batch{Lines: lines}), 0
	}
	if wait := coalesceTime - time.Since(s.lastSent); wait > 0 && !ended {
		return nil, wait
	}
	if batch, ok := s.output.takeRest(); ok {
		return s.ship(batch), 0
	}
	return nil, coalesceTime
}

func (s *shipper) ship(batch logs.Batch) []byte {
	batch.First = s.next
	s.next, s.lastSent = batch.Next(), time.Now()
	frame := batch.Append(nil)
	if len(batch.Lines) > 0 {
		batch.Open = nil // stale by the time it is sent again
		s.unstored = append(s.unstored, batch)
		s.sent++
	}
	return frame
}

// drained reports whether the server has stored the last line that there will be.
func (s *shipper) drained() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting, ended := s.output.state()
	return ended && !waiting && len(s.unstored) == 0
}
