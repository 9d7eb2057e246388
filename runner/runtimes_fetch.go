package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/trainyard/trainyard/runner/wire"
)

func (l *link) askForRuntime(ctx context.Context, wanted wire.RuntimeRequest) (found wire.Runtime, err error) {
	question, _ := json.Marshal(wanted) // text and a flag cannot fail
	err = retry(ctx, func(ctx context.Context) error {
		answer, err := l.ask(ctx, http.MethodPost, wire.RuntimePath, question)
		if err != nil {
			return err
		}
		defer func() { _ = answer.Close() }()
		return json.NewDecoder(answer).Decode(&found)
	})
	return found, err
}

// archiveDownload reads a runtime's archive, and after a break goes on from where it was.
type archiveDownload struct {
	ctx        context.Context
	link       *link
	id, offset int64
	body       io.ReadCloser
	ended      bool
}

func (d *archiveDownload) Read(into []byte) (n int, err error) {
	if d.ended {
		return 0, io.EOF
	}
	err = retry(d.ctx, func(ctx context.Context) (err error) {
		if d.body == nil {
			if d.body, err = d.link.ask(ctx, http.MethodGet, fmt.Sprintf("%s%d?offset=%d", wire.ArchivePath, d.id, d.offset), nil); err != nil {
				return err
			}
		}
		n, err = d.body.Read(into)
		if d.offset, d.ended = d.offset+int64(n), err == io.EOF; err != nil { //nolint:errorlint // a wrapped one is a break
			d.close()
		}
		if n > 0 || d.ended {
			return nil
		}
		return err
	})
	return n, err
}

func (d *archiveDownload) close() {
	if d.body != nil {
		_ = d.body.Close() // it was only read
		d.body = nil
	}
}
