package runner

import (
	"context"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// measureEvery is rare, since each count loads the storage's metadata server.
	measureEvery = 5 * time.Minute
	// measureTime is the most that a count adds to a job's end.
	measureTime = 3 * time.Second
)

// measureOutput reports the output folder's size now and then. Call the result
// for a last count. One instance does this for its gang, where the server cannot.
func (in *instance) measureOutput(ctx context.Context) (last func()) {
	if !in.first || in.boot.Folders.Output == "" {
		return func() {}
	}
	measure := func() { in.link.setOutputSize(sizeOf(in.sandbox.Output, measureTime)) }
	go func() {
		for !waitAtMost(ctx.Done(), measureEvery) {
			measure()
		}
	}()
	return measure
}

// sizeOf gives up on storage that hangs, with what it has counted.
func sizeOf(folder string, limit time.Duration) wire.OutputSize {
	var bytes, files atomic.Int64
	var partial atomic.Bool
	done, deadline := make(chan struct{}), time.Now().Add(limit)
	go func() {
		defer close(done)
		_ = fs.WalkDir(os.DirFS(folder), ".", func(_ string, entry fs.DirEntry, err error) error {
			if late := time.Now().After(deadline); late || err != nil {
				if partial.Store(true); late {
					return fs.SkipAll
				}
			} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				bytes.Add(info.Size())
				files.Add(1)
			}
			return nil
		})
	}()
	finished := waitAtMost(done, limit)
	return wire.OutputSize{Bytes: bytes.Load(), Files: files.Load(), AtLeast: !finished || partial.Load()}
}

func (l *link) setOutputSize(size wire.OutputSize) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outputSize = &size
	offer(l.changed, struct{}{})
}
