package frontend

import (
	"context"
	"net/http"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/joblogs"
)

// maxLinesPerSecond is far more than anyone reads, and about what a browser
// lays out with ease. Past it, the page skips to the end of the log.
const maxLinesPerSecond = 2000

// logFeed renders a job's lines as they arrive.
type logFeed struct {
	maker rowMaker
	// sent counts the lines since second began.
	sent   int
	second time.Time
}

// feedMessage is what logs.js receives.
type feedMessage struct {
	HTML string `json:"html"`
	End  bool   `json:"end"`
}

func (c *console) followLogs(v *visit) error {
	filter, err := readLogFilter(v.r.URL.Query())
	if err != nil {
		return err
	}
	feed := logFeed{maker: rowMaker{path: v.logsPath(), filter: filter}}
	return c.Logs.ServeStream(v.w, v.r, joblogs.Stream{
		Job: v.jobRef(), Render: feed.render,
		Follow: client.LogFollow{LogFilter: filter.LogFilter, Cursor: v.r.URL.Query().Get("after")},
		Authenticate: func(context.Context) (rbac.Caller, error) {
			err := v.authenticate()
			return v.caller, err
		},
	})
}

func (f *logFeed) render(update client.LogUpdate) (any, error) {
	if time.Since(f.second) > time.Second {
		f.second, f.sent = time.Now(), 0
	}
	if f.sent += len(update.Lines); f.sent > maxLinesPerSecond {
		return nil, service.Refuse(http.StatusTooManyRequests, "behind", "the job prints faster than a page can show")
	}
	html, err := execute("logs", "log-update", logChunk{
		Rows: f.maker.rows(update.Lines), Open: f.maker.rows(update.Open), Newer: update.Cursor, AtEnd: true, Notice: update.Notice,
	})
	return feedMessage{string(html), update.End}, err
}
