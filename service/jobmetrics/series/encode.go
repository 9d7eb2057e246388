package series

import (
	"encoding/binary"
	"errors"
	"math"
)

// formatVersion is the first number of a stored series.
const formatVersion = 1

// ErrDamaged is for bytes that Encode did not write.
var ErrDamaged = errors.New("a stored series of metrics is damaged")

type writer []byte

func (w *writer) ints(values ...int64) {
	for _, value := range values {
		*w = binary.AppendVarint(*w, value)
	}
}

func (w *writer) floats(values ...float64) {
	for _, value := range values {
		*w = binary.LittleEndian.AppendUint64(*w, math.Float64bits(value))
	}
}

// Encode returns the series as it is stored.
func (s *Series) Encode() []byte {
	var w writer
	var stepped int64
	if s.Stepped {
		stepped = 1
	}
	w.ints(formatVersion, s.At.Attempt, s.At.Order, s.At.Time, s.Readings, stepped, s.doublings, s.offset, s.lastStep, int64(len(s.Source)))
	w = append(w, s.Source...)
	w.floats(s.Last, s.lastEpoch)
	var before Point
	for _, p := range s.Points {
		w.ints(p.Attempt, p.Time-before.Time, p.Step-before.Step, p.Finite, p.NotFinite)
		w.floats(p.Mean, p.Low, p.High)
		before = p
	}
	return w
}

type reader struct {
	rest    []byte
	damaged bool
}

func (r *reader) take(size int64) []byte {
	if size < 0 || size > int64(len(r.rest)) {
		r.rest, r.damaged = nil, true
		return nil
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *reader) ints(targets ...*int64) {
	for _, target := range targets {
		value, size := binary.Varint(r.rest)
		*target, r.damaged = value, r.damaged || size == 0
		r.take(int64(size))
	}
}

func (r *reader) floats(targets ...*float64) {
	for _, target := range targets {
		if bits := r.take(8); bits != nil {
			*target = math.Float64frombits(binary.LittleEndian.Uint64(bits))
		}
	}
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Series, error) {
	s, r := &Series{}, reader{rest: data}
	var version, stepped, sourceBytes int64
	r.ints(&version, &s.At.Attempt, &s.At.Order, &s.At.Time, &s.Readings, &stepped, &s.doublings, &s.offset, &s.lastStep, &sourceBytes)
	s.Source, s.Stepped = string(r.take(sourceBytes)), stepped == 1
	r.floats(&s.Last, &s.lastEpoch)
	var before Point
	for len(r.rest) > 0 && !r.damaged {
		var p Point
		r.ints(&p.Attempt, &p.Time, &p.Step, &p.Finite, &p.NotFinite)
		r.floats(&p.Mean, &p.Low, &p.High)
		p.Time, p.Step = p.Time+before.Time, p.Step+before.Step
		s.Points, before = append(s.Points, p), p
	}
	if r.damaged || version != formatVersion || s.doublings < 0 || s.doublings > 62 || len(s.Points) == 0 {
		return nil, ErrDamaged
	}
	return s, nil
}
