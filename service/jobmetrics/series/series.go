// Package series keeps any number of readings in a bounded number of points.
// Neighbours are merged evenly, and each point remembers its extremes.
package series

import (
	"cmp"
	"math"
)

// NoStep is the step of a reading that has none.
const NoStep = -1

// Place orders the readings of a job, so that one which comes again is known.
type Place struct {
	Attempt int64
	// Order grows within an attempt. Time, in Unix microseconds, breaks its ties.
	Order, Time int64
}

func (p Place) after(other Place) bool {
	return cmp.Or(cmp.Compare(p.Attempt, other.Attempt), cmp.Compare(p.Order, other.Order), cmp.Compare(p.Time, other.Time)) > 0
}

// Reading is one value. Low and High differ from it if it is the mean of several devices.
type Reading struct {
	Place
	Value, Low, High float64
	Step             int64
	Epoch            float64
	// Bar says that the step is a progress bar's, which starts afresh with each bar.
	Bar bool
}

// Point sums up neighbouring readings. Its time and step are those of the last.
type Point struct {
	Attempt, Time, Step int64
	// Finite counts the readings behind Mean, Low and High; NotFinite the NaNs and infinities.
	Finite, NotFinite int64
	Mean, Low, High   float64
}

func (p *Point) count() int64 { return p.Finite + p.NotFinite }

func (p *Point) absorb(next Point) {
	if p.Finite == 0 {
		p.Mean, p.Low, p.High = next.Mean, next.Low, next.High
	} else if next.Finite > 0 {
		p.Mean += (next.Mean - p.Mean) * (float64(next.Finite) / float64(p.Finite+next.Finite))
		p.Low, p.High = min(p.Low, next.Low), max(p.High, next.High)
	}
	p.Attempt, p.Time, p.Step = next.Attempt, next.Time, next.Step
	p.Finite, p.NotFinite = p.Finite+next.Finite, p.NotFinite+next.NotFinite
}

// Series is the history of one value. The zero value is empty.
type Series struct {
	// Source is the instance that the latest attempt's readings come from.
	Source string
	Points []Point
	// Last is the latest reading as it came, and At is its place.
	Last float64
	At   Place
	// Readings counts all that were added.
	Readings int64
	// Stepped says that some reading had a step. Until then, their count stands in.
	Stepped bool

	// doublings says how many readings a point may hold: two to this power.
	doublings int64
	// offset is the steps of earlier epochs, where each epoch counts its own.
	offset, lastStep int64
	lastEpoch        float64
}

// Add takes a reading, unless the series is past its place, and keeps to a number of points.
func (s *Series) Add(r Reading, limit int) {
	if !r.after(s.At) {
		return
	}
	s.Readings++
	next := Point{Attempt: r.Attempt, Time: r.Time, Step: s.stepOf(r), Finite: 1, Mean: r.Value, Low: r.Low, High: r.High}
	if math.IsNaN(r.Value) || math.IsInf(r.Value, 0) {
		next = Point{Attempt: next.Attempt, Time: next.Time, Step: next.Step, NotFinite: 1}
	}
	s.Last, s.At = r.Value, r.Place
	if n := len(s.Points); n > 0 && s.Points[n-1].Attempt == r.Attempt {
		// Several processes, or several drawings of a bar, report the same step.
		if last := &s.Points[n-1]; last.count() < 1<<s.doublings || r.Step != NoStep && last.Step == next.Step {
			last.absorb(next)
			return
		}
	}
	s.Points = append(s.Points, next)
	s.Thin(limit)
}

func (s *Series) stepOf(r Reading) int64 {
	if r.Step == NoStep {
		if !s.Stepped {
			return s.Readings
		}
		return s.offset + s.lastStep
	}
	restarted := r.Attempt != s.At.Attempt
	switch {
	case r.Step < s.lastStep && (r.Epoch > s.lastEpoch || r.Bar && !restarted):
		s.offset += s.lastStep + 1 - min(r.Step, 1)
	case restarted && (r.Epoch < s.lastEpoch || r.Epoch == 0):
		s.offset = 0
	}
	s.Stepped, s.lastStep, s.lastEpoch = true, r.Step, r.Epoch
	return s.offset + r.Step
}

// Thin merges neighbours until at most limit points are left. Attempts stay
// apart, unless they are so many that they would take most of the points.
func (s *Series) Thin(limit int) {
	// The first pass does not double, or each short attempt would coarsen the whole series.
	for growth := int64(0); len(s.Points) > max(limit, 1); growth = 1 {
		s.doublings += growth
		apart := s.attempts() <= limit/2
		kept := s.Points[:1]
		for _, next := range s.Points[1:] {
			if last := &kept[len(kept)-1]; last.count()+next.count() <= 1<<s.doublings && (!apart || last.Attempt == next.Attempt) {
				last.absorb(next)
			} else {
				kept = append(kept, next)
			}
		}
		s.Points = kept
	}
}

func (s *Series) attempts() (count int) {
	for i, p := range s.Points {
		if i == 0 || p.Attempt != s.Points[i-1].Attempt {
			count++
		}
	}
	return count
}
