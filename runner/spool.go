package runner

import (
	"io"
	"slices"

	"github.com/trainyard/trainyard/logs"
)

const (
	// maxMemoryChunks rides out a slow commit without touching the disk.
	maxMemoryChunks = 4
	// slotBytes holds the largest encoded chunk.
	slotBytes = logs.MaxBatchBytes
	// maxDiskChunks is 512 MiB of text: days of a talkative job without its server.
	maxDiskChunks = 512 << 20 / chunkBytes
)

type spoolFile interface {
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
}

// spool is a queue of full chunks, the first few in memory and the rest in the
// slots of a file. When it has no room it drops older lines for newer ones,
// because the last lines say why a job failed.
type spool struct {
	chunks   []chunk
	inMemory int
	// lost counts all the lines that were ever dropped.
	lost int64

	file            spoolFile
	slots, maxSlots int
	free            []int
}

type chunk struct {
	lines int64
	// droppedBefore counts the lines lost between the previous chunk and this one.
	droppedBefore int64
	// data is nil if the chunk is in a slot.
	data       []byte
	slot, size int
}

func newSpool(file spoolFile, maxSlots int) *spool { return &spool{file: file, maxSlots: maxSlots} }

func (s *spool) push(lines []logs.Line) {
	batch := logs.Batch{First: 1, Lines: lines} // the shipper numbers them
	s.chunks = append(s.chunks, chunk{lines: int64(len(lines)), data: batch.Append(nil)})
	s.inMemory++
	if s.inMemory <= maxMemoryChunks || s.storeNewest() {
		return
	}
	// The spool or the disk is full. A slot that is written already needs no more space.
	if oldest := slices.IndexFunc(s.chunks, func(c chunk) bool { return c.data == nil }); oldest >= 0 {
		if s.drop(oldest); s.storeNewest() {
			return
		}
	}
	s.drop(slices.IndexFunc(s.chunks, func(c chunk) bool { return c.data != nil }))
}

// storeNewest moves the newest chunk to the disk, if it can.
func (s *spool) storeNewest() bool {
	if len(s.free) == 0 {
		if s.slots == s.maxSlots {
			return false
		}
		s.free = append(s.free, s.slots)
		s.slots++
	}
	c, slot := &s.chunks[len(s.chunks)-1], s.free[len(s.free)-1]
	if _, err := s.file.WriteAt(c.data, int64(slot)*slotBytes); err != nil {
		return false
	}
	s.free = s.free[:len(s.free)-1]
	c.slot, c.size, c.data = slot, len(c.data), nil
	s.inMemory--
	return true
}

// drop loses a chunk other than the newest.
func (s *spool) drop(i int) {
	s.lost += s.chunks[i].lines
	s.chunks[i+1].droppedBefore += s.chunks[i].droppedBefore + s.chunks[i].lines
	s.remove(i)
}

func (s *spool) remove(i int) {
	if c := s.chunks[i]; c.data == nil {
		s.free = append(s.free, c.slot)
	} else {
		s.inMemory--
	}
	s.chunks = slices.Delete(s.chunks, i, i+1)
}

// pop returns the oldest lines, if any, and how many were lost before them.
func (s *spool) pop() (lines []logs.Line, dropped int64) {
	for len(s.chunks) > 0 && lines == nil {
		c := s.chunks[0]
		var err error
		if c.data == nil {
			c.data = make([]byte, c.size)
			_, err = s.file.ReadAt(c.data, int64(c.slot)*slotBytes)
		}
		s.remove(0)
		dropped += c.droppedBefore
		if batch, decodeErr := logs.DecodeBatch(c.data); err == nil && decodeErr == nil {
			lines = batch.Lines
		} else {
			dropped, s.lost = dropped+c.lines, s.lost+c.lines
		}
	}
	if s.slots > 0 && len(s.chunks) == 0 {
		_ = s.file.Truncate(0) // the space is reused if it cannot be freed
		s.slots, s.free = 0, nil
	}
	return lines, dropped
}
