package series

import (
	"math"
	"reflect"
	"slices"
	"testing"
)

func TestThinningIsEvenAndKeepsPeaks(t *testing.T) {
	const readings, limit = 100_000, 64
	s := &Series{Source: "worker-0"}
	for i := range int64(readings) {
		value := map[int64]float64{777: 50, 778: -50, 60_000: math.NaN()}[i]
		s.Add(Reading{Place: Place{1 + i/70_000, i, i}, Value: value, Low: value, High: value, Step: i}, limit)
	}
	var all Point
	for _, p := range s.Points {
		if all.absorb(p); p.count() > 2*readings/(limit/2) {
			t.Errorf("one point holds %d readings", p.count())
		}
	}
	if n := len(s.Points); n > limit || n < limit/2 || all.Low != -50 || all.High != 50 || all.NotFinite != 1 || all.count() != readings {
		t.Errorf("%d points sum up to %+v", n, all)
	}
	if !slices.ContainsFunc(s.Points, func(p Point) bool { return p.Attempt == 1 && p.Step == 69_999 }) {
		t.Error("two attempts share a point")
	}
	data := s.Encode()
	if back, err := Decode(data); err != nil || !reflect.DeepEqual(back, s) {
		t.Errorf("decoding changed the series: %v", err)
	}
	if _, err := Decode(data[:len(data)-1]); err == nil {
		t.Error("a cut series was decoded")
	}
}

func TestCountlessAttemptsStayBounded(t *testing.T) {
	var s Series
	for i := range int64(1000) {
		s.Add(Reading{Place: Place{Attempt: i + 1}, Step: NoStep}, 8)
	}
	if len(s.Points) > 8 {
		t.Errorf("%d points", len(s.Points))
	}
}

func TestStepsRunOnAcrossEpochsAndGoBackWithARestart(t *testing.T) {
	var s Series
	var got []int64
	for i, r := range [][3]int64{{1, 1, 1}, {1, 1, 9}, {1, 2, 1}, {1, 2, 9}, {2, 2, 5}, {3, 1, 1}} {
		s.Add(Reading{Place: Place{r[0], int64(i), 0}, Epoch: float64(r[1]), Step: r[2]}, 100)
		got = append(got, s.Points[len(s.Points)-1].Step)
	}
	if want := []int64{1, 9, 10, 18, 14, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
