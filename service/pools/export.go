package pools

import (
	"fmt"
	"net/http"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service/files"
)

// ServeCSV sends a report as a file to download.
func ServeCSV(w http.ResponseWriter, report client.GPUHours) {
	files.SetAttachment(w.Header(), fmt.Sprintf("gpu-hours-by-%s-from-%s.csv", report.By, report.Periods[0].From.Format(time.DateOnly)))
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	_ = report.WriteCSV(w) // A caller who has left cannot be told.
}
