package logs

import (
	"encoding/binary"
	"errors"
	"slices"
)

const (
	// MaxLineBytes is where a runner splits a line that does not end.
	MaxLineBytes = 64 << 10
	// MaxBatchBytes bounds an encoded batch, and so a server's memory per runner.
	MaxBatchBytes = 1 << 20
)

// Stream is where a line was printed.
type Stream uint8

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

func (s Stream) String() string {
	if s == Stderr {
		return "stderr"
	}
	return "stdout"
}

// Line is one line of output, without its newline. Text may hold any bytes.
type Line struct {
	Time   int64 // Unix microseconds; never runs backward within a source
	Stream Stream
	Text   []byte
}

// Batch is a run of consecutive lines from one source. Its numbers make it
// safe to send twice.
type Batch struct {
	// First is the number of Lines[0]. Lines are numbered from 1.
	First int64
	Lines []Line
	// Open holds at most one unfinished line per stream, such as a progress
	// bar. It has no number, and the next batch replaces it.
	Open []Line
}

// Next returns the number of the line after the batch.
func (b *Batch) Next() int64 { return b.First + int64(len(b.Lines)) }

// Append appends the encoded batch to dst.
func (b *Batch) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(b.First))
	return appendLines(appendLines(dst, b.Lines), b.Open)
}

func appendLines(dst []byte, lines []Line) []byte {
	const usualHead = 4 // of a line: its time and length
	size := binary.MaxVarintLen64
	for _, line := range lines {
		size += usualHead + len(line.Text)
	}
	dst = binary.AppendUvarint(slices.Grow(dst, size), uint64(len(lines)))
	var previous int64
	for _, line := range lines {
		dst = binary.AppendUvarint(dst, uint64(line.Time-previous))
		dst = binary.AppendUvarint(dst, uint64(len(line.Text))<<1|uint64(line.Stream))
		dst = append(dst, line.Text...)
		previous = line.Time
	}
	return dst
}

var errBadBatch = errors.New("malformed batch of log lines")

// DecodeBatch reads what Append wrote. The lines' text points into data.
func DecodeBatch(data []byte) (Batch, error) {
	first, size := binary.Uvarint(data)
	if size <= 0 || first < 1 || first > maxLineNumber {
		return Batch{}, errBadBatch
	}
	lines, data, ok := decodeLines(data[size:])
	if !ok {
		return Batch{}, errBadBatch
	}
	open, data, ok := decodeLines(data)
	if !ok || len(open) > 2 || len(data) > 0 {
		return Batch{}, errBadBatch
	}
	return Batch{First: int64(first), Lines: lines, Open: open}, nil
}

func decodeLines(data []byte) (lines []Line, rest []byte, ok bool) {
	next := func() uint64 {
		value, size := binary.Uvarint(data)
		ok = ok && size > 0
		data = data[max(size, 0):]
		return value
	}
	ok = true
	count := next()
	if count > uint64(len(data))/2 {
		return nil, nil, false
	}
	lines = make([]Line, count)
	var previous int64
	for i := range lines {
		previous += int64(next())
		head := next()
		length := head >> 1
		if !ok || length > MaxLineBytes || length > uint64(len(data)) {
			return nil, nil, false
		}
		lines[i] = Line{Time: previous, Stream: Stream(head & 1), Text: data[:length:length]}
		data = data[length:]
	}
	return lines, data, ok
}
