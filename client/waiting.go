package client

import (
	"strings"
	"time"
)

const estimateIntro = "; next at about "

// Due returns the reason with an estimated start, which also ends its message, in UTC.
func (w Waiting) Due(start, now time.Time) Waiting {
	w.Message, w.EstimatedStart = w.Why(), new(start.UTC())
	w.Message = w.MessageAt(now.UTC()) + " UTC"
	return w
}

// Why returns the message without its estimate.
func (w Waiting) Why() string {
	if at := strings.LastIndex(w.Message, estimateIntro); at >= 0 && w.EstimatedStart != nil {
		return w.Message[:at]
	}
	return w.Message
}

// MessageAt returns the message for a reader at a time, with its estimate in that time's zone.
func (w Waiting) MessageAt(now time.Time) string {
	if w.EstimatedStart == nil {
		return w.Message
	}
	start, layout := w.EstimatedStart.In(now.Location()), "2006-01-02 15:04"
	if start.Format(time.DateOnly) == now.Format(time.DateOnly) {
		layout = "15:04"
	}
	return w.Why() + estimateIntro + start.Format(layout)
}
