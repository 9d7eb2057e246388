package client

import (
	"encoding/csv"
	"io"
	"strconv"
	"time"

	"github.com/trainyard/trainyard/internal/spreadsheet"
)

// GPUHoursFilter selects a report. Its zero value asks for the last 30 days, in UTC.
type GPUHoursFilter struct {
	// By is hour, day or month.
	By string `form:"by"`
	// TimeZone is a name such as Europe/Paris.
	TimeZone string `form:"time_zone"`
	// From is a date or a time in RFC 3339. The report starts with the period that holds it.
	From string `form:"from"`
	// To is the last date, or a time in RFC 3339 before which the last period starts.
	To   string `form:"to"`
	User string `form:"user"`
	Pool string `form:"pool"`
}

// GPUHours is how long GPUs were held, running jobs included.
type GPUHours struct {
	By       string  `json:"by"`
	TimeZone string  `json:"time_zone"`
	Total    float64 `json:"total"`
	// Shares add up all the periods, largest first.
	Shares  []GPUShare  `json:"shares"`
	Periods []GPUPeriod `json:"periods"`
}

// GPUPeriod is one hour, day or month of a report.
type GPUPeriod struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Label names the period in the report's time zone.
	Label  string     `json:"label"`
	Total  float64    `json:"total"`
	Shares []GPUShare `json:"shares"`
}

// GPUShare is the GPU hours of one user in one workspace and pool.
type GPUShare struct {
	Workspace string  `json:"workspace"`
	User      string  `json:"user"`
	Pool      string  `json:"pool"`
	Hours     float64 `json:"gpu_hours"`
}

// WriteCSV writes a row for each share of each period. Names stay text in a spreadsheet.
func (r GPUHours) WriteCSV(w io.Writer) error {
	rows := [][]string{{"from", "to", "workspace", "user", "pool", "gpu_hours"}}
	for _, period := range r.Periods {
		for _, share := range period.Shares {
			rows = append(rows, []string{
				period.From.Format(time.RFC3339), period.To.Format(time.RFC3339), spreadsheet.Text(share.Workspace),
				spreadsheet.Text(share.User), spreadsheet.Text(share.Pool), strconv.FormatFloat(share.Hours, 'f', 6, 64),
			})
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}
