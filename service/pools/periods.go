package pools

import (
	"cmp"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// maxPeriods holds six weeks of hours or three years of days, at a query each.
const maxPeriods = 1100

// unit is a length of period.
type unit struct {
	// step returns the start of the period that is so many after the one that holds t, in t's zone.
	step   func(t time.Time, periods int) time.Time
	layout string
	// usual is how many periods a report has unless it is told where to start.
	usual int
}

func unitNamed(name string) (unit, bool) {
	switch name {
	case "hour":
		// Hours are those of UTC, as they are stored, so in India they start at half past.
		return unit{func(t time.Time, n int) time.Time { return t.Truncate(time.Hour).Add(time.Duration(n) * time.Hour) }, "2006-01-02 15:04 MST", 48}, true
	case "day":
		return unit{func(t time.Time, n int) time.Time { return dayStart(t.Year(), t.Month(), t.Day()+n, t.Location()) }, time.DateOnly, 30}, true
	case "month":
		return unit{func(t time.Time, n int) time.Time {
			return dayStart(t.Year(), t.Month()+time.Month(n), 1, t.Location())
		}, "2006-01", 12}, true
	}
	return unit{}, false
}

// dayStart returns a day's first moment. Where the clocks skip midnight, time.Date may land on the day before.
func dayStart(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Day() != time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() {
		if _, change := start.ZoneBounds(); change.After(start) {
			return change
		}
	}
	return start
}

// emptyReport returns the periods that a filter asks for.
func emptyReport(filter client.GPUHoursFilter, now time.Time) (client.GPUHours, error) {
	report := client.GPUHours{By: cmp.Or(filter.By, "day"), TimeZone: cmp.Or(filter.TimeZone, "UTC")}
	var problems jobspec.Problems
	length, known := unitNamed(report.By)
	if !known {
		problems.Add("by", "must be hour, day or month")
	}
	zone, err := time.LoadLocation(report.TimeZone)
	if err != nil || zone == time.Local {
		zone = time.UTC
		problems.Add("time_zone", "must be the name of a time zone, such as Europe/Paris or UTC")
	}
	from, to := readMoment(&problems, "from", filter.From, 0, zone), readMoment(&problems, "to", filter.To, 1, zone)
	if len(problems) > 0 {
		return report, badQuery(problems)
	}
	if to.IsZero() {
		to = length.step(now.In(zone), 1)
	}
	if from.IsZero() {
		from = length.step(to.Add(-time.Nanosecond), 1-length.usual)
	}
	if !from.Before(to) {
		problems.Add("from", "must be before to, which is the present unless it is given")
	}
	for start := length.step(from, 0); start.Before(to) && len(problems) == 0; start = length.step(start, 1) {
		if len(report.Periods) == maxPeriods {
			problems.Add("from", "gives more than %d %ss; shorten the range, or report by a longer period", maxPeriods, report.By)
		}
		report.Periods = append(report.Periods, client.GPUPeriod{From: start, To: length.step(start, 1), Label: start.Format(length.layout)})
	}
	return report, badQuery(problems)
}

// readMoment reads a time, or a date as the start of the day so many days after it.
func readMoment(problems *jobspec.Problems, field, text string, daysAfter int, zone *time.Location) time.Time {
	if text == "" {
		return time.Time{}
	}
	moment, err := time.Parse(time.RFC3339, text)
	if date, notDate := time.Parse(time.DateOnly, text); notDate == nil {
		moment, err = dayStart(date.Year(), date.Month(), date.Day()+daysAfter, zone), nil
	}
	if err != nil || moment.Year() < 2000 || moment.Year() > 2999 {
		problems.Add(field, "must be a date such as 2026-01-31 or a time such as 2026-01-31T09:00:00Z, from the year 2000 to 2999")
	}
	return moment.In(zone)
}
