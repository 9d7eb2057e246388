package runner

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// tailLines holds the tracebacks of eight ranks, and their launcher's report.
	tailLines     = 600
	tailLineBytes = 1000
	// tailBytes keeps a report under the server's limit even if JSON escapes every byte.
	tailBytes = 128 << 10
	// hintLines is where a hint about a hidden path is looked for.
	hintLines = 100
)

// tail keeps the last lines, from which the server tells why a command failed.
type tail struct {
	ring []logs.Line
	// count is how many lines there have been.
	count int64
}

func (t *tail) add(line logs.Line) {
	if len(t.ring) < tailLines {
		t.ring = append(t.ring, logs.Line{})
	}
	slot := &t.ring[t.count%tailLines]
	line.Text = append(slot.Text[:0], line.Text[:min(len(line.Text), tailLineBytes)]...)
	*slot = line
	t.count++
}

// lastLines returns the tail, with the numbers that the lines have in the log.
func (o *output) lastLines() []wire.Line {
	o.mu.Lock()
	defer o.mu.Unlock()
	var lines []wire.Line
	size := 0
	for n := o.tail.count; n > o.tail.count-int64(len(o.tail.ring)) && size < tailBytes; n-- {
		line := o.tail.ring[(n-1)%tailLines]
		text := string(bytes.ToValidUTF8(line.Text, []byte("?")))
		lines = append(lines, wire.Line{Number: n - o.spool.lost, Time: time.UnixMicro(line.Time).UTC(), Stderr: line.Stream == logs.Stderr, Text: text})
		size += len(text)
	}
	slices.Reverse(lines)
	return lines
}

func lastWords(lines []wire.Line) string {
	var words strings.Builder
	for _, line := range lines[max(len(lines)-hintLines, 0):] {
		words.WriteString(line.Text + "\n")
	}
	return words.String()
}
