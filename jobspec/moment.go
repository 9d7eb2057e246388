package jobspec

import (
	"errors"
	"strings"
	"time"
)

// Moment is a time as people type it: on the calendar, or as a length after another.
type Moment struct {
	at    time.Time
	after Duration
}

// ParseMoment reads "now", a length such as 2h, or a date and time, which is in the zone unless it names its own.
func ParseMoment(text string, zone *time.Location) (Moment, error) {
	text = strings.TrimSpace(text)
	if after, err := ParseDuration(text); err == nil || text == "now" {
		return Moment{after: after}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return Moment{at: at}, nil
		}
	}
	return Moment{}, errors.New("must be a length such as 2h, or a time such as 2026-03-01 22:00 or 2026-03-01T22:00:00+01:00")
}

// From returns the time, with a length counted from start, or from now without one. A nil Moment gives nil.
func (m *Moment) From(start *time.Time) *time.Time {
	switch {
	case m == nil:
		return nil
	case !m.at.IsZero():
		return &m.at
	case start == nil:
		start = new(time.Now())
	}
	return new(start.Add(time.Duration(m.after)))
}
