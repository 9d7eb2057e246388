package chart

import (
	"math"
	"slices"
)

// Axis says how values are spread along one side of a chart.
type Axis struct {
	Format func(float64) string
	// Log leaves out values that are not positive.
	Log bool
	// FromZero shows differences in proportion.
	FromZero bool
	// Unit returns the unit in which ticks near a distance are round, and below which they do not go.
	Unit func(distance float64) float64
}

// BinaryUnit makes ticks round in KiB, MiB and so on.
func BinaryUnit(distance float64) float64 {
	return math.Pow(1024, max(0, math.Floor(math.Log2(4*distance)/10)))
}

// FixedUnit keeps ticks at least this far apart, so that their labels differ.
func FixedUnit(unit float64) func(float64) float64 { return func(float64) float64 { return unit } }

// ClockUnit makes ticks of seconds round in minutes, hours or days.
func ClockUnit(distance float64) float64 {
	for _, unit := range []float64{86400, 3600, 60} {
		if distance > unit/3 {
			return unit
		}
	}
	return 1
}

// scale is an axis fitted to values. Its ticks are evenly spaced, and include both ends.
type scale struct {
	Axis
	low, step float64
	steps     int
}

func (a Axis) shows(value float64) bool { return !math.IsNaN(value) && (!a.Log || value > 0) }

func (a Axis) fit(values []float64) scale {
	const wantedSteps = 4
	if values = slices.DeleteFunc(values, func(v float64) bool { return !a.shows(v) }); len(values) == 0 {
		values = []float64{1}
	}
	low, high := slices.Min(values), slices.Max(values)
	if a.Log {
		low, high = math.Log10(low), math.Log10(high)
	} else if a.FromZero {
		low = min(low, 0)
	}
	// A difference that no label would show counts as none.
	if size := max(math.Abs(low), math.Abs(high)); high-low <= max(size*1e-9, 1e-300) {
		margin := size / 10
		if size < 1e-290 || a.Log {
			margin = 0.5
		}
		if high += margin; !a.FromZero || a.Log {
			low -= margin
		}
	}
	distance, unit := (high-low)/wantedSteps, 1.0
	if a.Unit != nil && !a.Log {
		unit = a.Unit(distance)
		distance = max(distance, unit)
	}
	step := roundUp(distance/unit) * unit
	if a.Log && high-low > 1 {
		step = math.Ceil(distance)
	}
	low = math.Floor(low/step) * step
	return scale{a, low, step, max(1, int(math.Ceil((high-low)/step-1e-9)))}
}

// roundUp returns the next of 1, 2, 5, 10 and their like, or 25 for a percentage's quarters.
func roundUp(value float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 2, 2.5, 5} {
		if factor*power >= value && (factor != 2.5 || power >= 10) {
			return factor * power
		}
	}
	return 10 * power
}

// share returns where a value lies, from 0 to 1. A log scale puts what it cannot show at 0.
func (s scale) share(value float64) float64 {
	if !s.shows(value) {
		return 0
	}
	if s.Log {
		value = math.Log10(value)
	}
	return (value - s.low) / s.step / float64(s.steps)
}

func (s scale) labels() (labels []string) {
	for i := range s.steps + 1 {
		value := (math.Round(s.low/s.step) + float64(i)) * s.step
		if s.Log {
			value = math.Pow(10, value)
		}
		labels = append(labels, s.Format(value))
	}
	return labels
}
