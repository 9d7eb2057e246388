package runner

import (
	"archive/tar"
	"bytes"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trainyard/trainyard/runner/wire"
)

// tarWith makes a tar in which each file holds the script.
func tarWith(t *testing.T, script string, headers ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, header := range headers {
		if header.Typeflag == 0 {
			header.Size, header.Mode = int64(len(script)), 0o755
		}
		check(t, w.WriteHeader(&header))
		_, err := w.Write([]byte(script)[:header.Size])
		check(t, err)
	}
	check(t, w.Close())
	return data.Bytes()
}

func TestCodeArrivesDespiteBrokenDownloads(t *testing.T) {
	code := tarWith(t, "#!/bin/sh\necho trained",
		tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "src/deep/train"}, tar.Header{Name: "src/deep/train"})
	b := newBed(t)
	r := b.expect(1, wire.Assignment{Args: []string{"./link"}, HasCode: true})[0]
	var tries atomic.Int32
	r.Code = func(w http.ResponseWriter, _ *http.Request) {
		switch tries.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			_, _ = w.Write(code[:1030]) // inside the file
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		default:
			_, _ = w.Write(code)
		}
	}
	b.launch(r.Token)
	if state := r.AwaitEnd(t); !slices.Equal(state.Text(), []string{"trained"}) {
		t.Errorf("printed %q, exit %+v", state.Text(), state.Exit)
	}
}

func TestCodeCannotLeaveItsFolder(t *testing.T) {
	b, outside := newBed(t), t.TempDir()
	for _, headers := range [][]tar.Header{
		{{Name: "../escaped"}},
		{{Name: outside + "/escaped"}},
		{{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "link/escaped"}},
		{{Name: "link", Typeflag: tar.TypeLink, Linkname: "../spool"}},
		{{Name: "device", Typeflag: tar.TypeChar}},
	} {
		r := b.expect(1, wire.Assignment{Command: "true", HasCode: true})[0]
		code := tarWith(t, "text", headers...)
		r.Code = func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(code) }
		b.launch(r.Token)
		state := r.AwaitEnd(t)
		if written, _ := os.ReadDir(outside); state.Started || len(written) > 0 || !strings.Contains(state.Exit.Error, headers[len(headers)-1].Name) {
			t.Errorf("%+v: exit %+v, outside %v", headers, state.Exit, written)
		}
	}
}
