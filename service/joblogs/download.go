package joblogs

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Download is a job's selected lines as a text file.
type Download struct {
	selection *selection
}

// Download checks the request, so that a refusal can still be sent as one.
func (s *Service) Download(ctx context.Context, caller rbac.Caller, ref service.JobRef, filter client.LogFilter) (*Download, error) {
	sel, err := s.inJob(ctx, caller, ref, filter)
	if err != nil {
		return nil, err
	}
	return &Download{sel}, nil
}

// Serve sends the file. A failure on the way breaks the connection, so that
// part of a file is not taken for the whole.
func (d *Download) Serve(w http.ResponseWriter, r *http.Request) {
	name := fmt.Sprintf("job-%d.log", d.selection.job.ID)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	if err := d.Write(r.Context(), w); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// Write writes the lines with their bytes as printed. Unless the filter names
// one instance, each starts with its time, its instance and, if the job has had
// several, its attempt.
func (d *Download) Write(ctx context.Context, w io.Writer) error {
	sel := d.selection
	labels := map[int64]string{}
	if named := slices.Compact(slices.Clone(sel.filter.Instances)); len(named) != 1 || named[0] == "" {
		for id, row := range sel.rows {
			if labels[id] = " " + row.Instance + " "; sel.job.Attempt > 1 {
				labels[id] = fmt.Sprintf(" %s#%d ", row.Instance, row.Attempt)
			}
		}
	}

	out := bufio.NewWriterSize(w, 64<<10)
	var stamp []byte
	var stamped int64
	var writeErr error
	write := func(hit *logs.Hit) bool {
		line := out.AvailableBuffer()
		if hit.MissingBefore > 0 {
			line = fmt.Appendf(line, "[trainyard: %d lines of %s are not stored]\n", hit.MissingBefore, sel.rows[hit.Source].Instance)
		}
		if len(labels) > 0 {
			if stamp == nil || hit.Time != stamped {
				stamp, stamped = timeOf(hit.Time).AppendFormat(stamp[:0], "2006-01-02T15:04:05.000000Z"), hit.Time
			}
			line = append(append(line, stamp...), labels[hit.Source]...)
		}
		_, writeErr = out.Write(append(append(line, hit.Text...), '\n'))
		return writeErr == nil
	}
	walked, err := sel.Walk(ctx, logs.Cursor{}, math.MaxInt, write)
	if err != nil {
		return err
	}
	for _, hit := range sel.openHits(ctx) {
		write(&hit)
	}
	for _, damage := range walked.Damaged {
		_, _ = fmt.Fprintf(out, "[trainyard: %s]\n", sel.describe(damage)) // Flush reports it
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return ctx.Err()
}
