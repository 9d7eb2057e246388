package frontend

import (
	"net/http"

	"github.com/trainyard/trainyard/service/files"
)

// download is a response that starts with its first byte, so that a refusal
// before then can still be a page.
type download struct {
	visit    *visit
	filename string
	started  bool
}

func (d *download) Write(data []byte) (int, error) {
	if !d.started {
		d.started = true
		files.SetAttachment(d.visit.w.Header(), d.filename)
	}
	return d.visit.w.Write(data)
}

// finish cuts the connection after a failure midway, so that the browser does
// not take part of a file for the whole.
func (d *download) finish(err error) error {
	if err != nil && d.started {
		_ = d.visit.explain(err) // too late to tell the visitor, but it logs
		panic(http.ErrAbortHandler)
	}
	if err == nil {
		_, err = d.Write(nil)
	}
	return err
}
