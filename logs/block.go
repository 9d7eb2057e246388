// Package logs stores and searches the output of commands. It is pure: blocks
// reach it through the Store interface.
//
// A training log repeats a few sentences with fresh numbers, so a block keeps
// each such sentence once, as a template, and of each line only the digits
// that differ. A query is an automaton that is run over the template, with
// every digit that its lines hold. Mostly that settles all of them at once.
package logs

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// formatVersion is the first byte of each stored part of a block.
	formatVersion = 1
	// MaxBlockLines keeps a template's number in 16 bits, and a decoded block small.
	MaxBlockLines = 1<<16 - 1
	// FullBlockBytes is the text from which a block is merged no further. A search then
	// spends little per block, and a page still unpacks little that it does not show.
	FullBlockBytes = 768 << 10
	// FullBlockLines does the same for a block of short lines.
	FullBlockLines = 32 << 10
	// MaxBlockBytes bounds the text of a block, and so what decoding may allocate.
	MaxBlockBytes = 4 << 20
	// maxHeadBytes leaves room for the worst block: all text is in templates,
	// and each of its characters is a slot.
	maxHeadBytes = 4 * MaxBlockBytes
)

// Extent says which lines of a source a block holds.
type Extent struct {
	First int64
	Lines int
	// Bytes is the size of the lines as printed, with their newlines.
	Bytes               int
	FirstTime, LastTime int64
	// MissingBefore counts the lines just before First that are not stored.
	MissingBefore int64
}

// End returns the number of the line after the block.
func (e Extent) End() int64 { return e.First + int64(e.Lines) }

// Block is a run of consecutive lines from one source, in three parts. Body
// alone holds the lines; the others spare most searches from reading it.
type Block struct {
	Extent
	Summary, Filter, Body []byte
}

// ErrDamaged is for stored bytes that are not what was written.
var ErrDamaged = errors.New("a block of log lines is damaged")

var (
	checksums = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
	// The options are constant and valid, so neither constructor fails.
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(256<<10), zstd.WithEncoderConcurrency(Workers()), zstd.WithZeroFrames(true))
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxHeadBytes), zstd.WithDecoderConcurrency(Workers()))
		return decoder
	})
)

// frameSize is the version and the checksum that lead each part.
const frameSize = 5

func newPart(capacity int) []byte { return make([]byte, frameSize, frameSize+capacity) }

func seal(part []byte) []byte {
	part[0] = formatVersion
	binary.LittleEndian.PutUint32(part[1:], crc32.Checksum(part[frameSize:], checksums()))
	return part
}

func unseal(part []byte) (payload []byte, ok bool) {
	if len(part) < frameSize || part[0] != formatVersion {
		return nil, false
	}
	return part[frameSize:], binary.LittleEndian.Uint32(part[1:]) == crc32.Checksum(part[frameSize:], checksums())
}

// fields reads numbers and byte strings. After a fault it returns zeros.
type fields struct {
	data []byte
	at   int
	bad  bool
}

func (f *fields) rest() []byte { return f.data[f.at:] }

func (f *fields) fail() { f.at, f.bad = len(f.data), true }

func (f *fields) number() uint64 {
	if f.at < len(f.data) && f.data[f.at] < 0x80 {
		f.at++
		return uint64(f.data[f.at-1])
	}
	value, size := binary.Uvarint(f.rest())
	if size <= 0 {
		f.fail()
		return 0
	}
	f.at += size
	return value
}

func (f *fields) signed() int64 {
	value := f.number()
	return int64(value>>1) ^ -int64(value&1)
}

func (f *fields) upTo(limit int) int {
	value := f.number()
	if limit < 0 || value > uint64(limit) {
		f.fail()
		return 0
	}
	return int(value)
}

func (f *fields) take(length int) []byte {
	if length > len(f.rest()) {
		f.fail()
		return nil
	}
	f.at += length
	return f.data[f.at-length : f.at : f.at]
}

func (f *fields) text() []byte { return f.take(f.upTo(len(f.data))) }

func appendNumber[T int | int64](dst []byte, value T) []byte {
	return binary.AppendUvarint(dst, uint64(value))
}

func appendText(dst, text []byte) []byte { return append(appendNumber(dst, len(text)), text...) }
