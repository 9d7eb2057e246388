package runner

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/logs"
)

const (
	// A chunk is full at either limit. One that is full by size makes a full block, which
	// the server need not merge. With one more line, or two open ones, it fits logs.MaxBatchBytes.
	chunkBytes = logs.FullBlockBytes
	chunkLines = 8192
	// paceChunks is the backlog from which a command that floods a working server
	// is slowed to its speed, so that nothing is dropped and the end is not late.
	paceChunks = 11
	// stallTime is the longest that a command ever waits for the server. After
	// that the server counts as away, and output goes to the spool at full speed.
	stallTime = 2 * time.Second
	// settleTime is how long a line must stay unfinished to be shown so. Python
	// writes a line and its newline apart, and readers should see that line once.
	settleTime = 200 * time.Millisecond
	readBytes  = 64 << 10 // a pipe's capacity
)

// output gathers the lines of an instance's tasks until the shipper takes them.
type output struct {
	// changed wakes the shipper, and taken a reader that waits for it.
	changed, taken chan struct{}

	mu    sync.Mutex
	spool *spool
	// lines are newer than all of the spool. Their text lies in text.
	lines []logs.Line
	text  []byte
	// open holds each stream's unfinished line, and reopened says that the shipper has not seen them.
	open     [2]logs.Line
	reopened bool
	// settled is when each open line may be shown.
	settled [2]time.Time
	clock   int64
	tail    tail
	novelty novelty
	// now is the time of the latest read, by the clock that never jumps.
	now time.Time
	// hurried says that the command has exited, so that nothing is gained by slowing its output.
	hurried bool
	stalled bool
	ended   bool
}

func newOutput(spool *spool) *output {
	return &output{spool: spool, changed: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

// copyFrom reads a stream to its end.
func (o *output) copyFrom(stream logs.Stream, r io.Reader) {
	var split splitter
	buffer := make([]byte, readBytes)
	emit := func(text []byte) { o.add(stream, text) }
	for {
		n, err := r.Read(buffer)
		o.mu.Lock()
		backlog := len(o.spool.chunks)
		o.now = time.Now()
		o.clock = max(o.clock, o.now.UnixMicro())
		begins := len(split.open) == 0 || bytes.IndexByte(buffer[:n], '\n') >= 0
		split.write(buffer[:n], emit)
		if split.redrawn { // a progress bar, which other lines may interrupt all the time
			o.settled[stream] = time.Time{}
		} else if begins {
			o.settled[stream] = time.Now().Add(settleTime)
		}
		if err != nil {
			split.flush(emit)
		}
		// The first piece of a line is mostly followed by its newline, and is judged then.
		if len(split.open) > 0 && (split.redrawn || !begins) {
			o.novelty.hear(int(stream)+openLines, split.open, o.now)
		}
		o.setOpen(stream, wholeRunes(split.open))
		o.mu.Unlock()
		offer(o.changed, struct{}{})
		if err != nil {
			return
		}
		o.pace(max(backlog, paceChunks))
	}
}

func (o *output) add(stream logs.Stream, text []byte) {
	start := len(o.text)
	o.text = append(o.text, text...)
	o.lines = append(o.lines, logs.Line{Time: o.clock, Stream: stream, Text: o.text[start:]})
	o.tail.add(o.lines[len(o.lines)-1])
	o.novelty.hear(int(stream), text, o.now)
	if len(o.text) >= chunkBytes || len(o.lines) >= chunkLines {
		o.spool.push(o.lines)
		o.lines, o.text = o.lines[:0], o.text[:0]
	}
}

func (o *output) setOpen(stream logs.Stream, text []byte) {
	if line := &o.open[stream]; !bytes.Equal(line.Text, text) {
		*line = logs.Line{Time: o.clock, Stream: stream, Text: append(line.Text[:0], text...)}
		o.reopened = true
	}
}

// pace waits until the backlog is down to limit, or the server stalls.
func (o *output) pace(limit int) {
	for {
		o.mu.Lock()
		free := o.stalled || o.hurried || len(o.spool.chunks) <= limit
		o.mu.Unlock()
		if free {
			offer(o.taken, struct{}{}) // pass the word to the other stream
			return
		}
		if !waitAtMost(o.taken, stallTime) {
			o.mu.Lock()
			o.stalled = true
			o.mu.Unlock()
		}
	}
}

// takeFull returns the oldest full chunk, if any, and how many lines were dropped before it.
func (o *output) takeFull() (lines []logs.Line, dropped int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stalled = false
	offer(o.taken, struct{}{})
	return o.spool.pop()
}

// takeRest returns the lines that fill no chunk, and the open ones. It reports
// false if there is no news yet, or a full chunk has to go first.
func (o *output) takeRest() (batch logs.Batch, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.spool.chunks) > 0 || len(o.lines) == 0 && !o.reopened {
		return batch, false
	}
	o.reopened = false
	for stream, line := range o.open {
		switch {
		case len(line.Text) == 0:
		case time.Now().Before(o.settled[stream]):
			o.reopened = true
		default:
			line.Text = bytes.Clone(line.Text)
			batch.Open = append(batch.Open, line)
		}
	}
	if o.reopened && len(o.lines) == 0 {
		return logs.Batch{}, false
	}
	batch.Lines, o.lines, o.text = o.lines, nil, nil
	slices.SortFunc(batch.Open, func(a, b logs.Line) int { return int(a.Time - b.Time) })
	return batch, true
}

// reopen has the open lines taken again, after a batch or a connection without them.
func (o *output) reopen() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reopened = o.reopened || len(o.open[logs.Stdout].Text)+len(o.open[logs.Stderr].Text) > 0
}

// state reports whether anything waits to be taken, and whether more may come.
func (o *output) state() (waiting, ended bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.spool.chunks) > 0 || len(o.lines) > 0 || o.reopened, o.ended
}

// hurry lets the readers take what is left in the pipes at once.
func (o *output) hurry() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hurried = true
	offer(o.taken, struct{}{})
}

// close says that every stream has ended.
func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = true
	offer(o.changed, struct{}{})
}
