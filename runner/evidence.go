package runner

import (
	"io/fs"
	"os"
	"time"

	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// The look for a new checkpoint is brief, since the storage may be what hangs.
	progressTime    = 300 * time.Millisecond
	progressEntries = 5000
	// coarseClock is how far files' times can lag.
	coarseClock = 10 * time.Millisecond
)

// addEvidence gives a failed or stopped command's exit what the server needs for a verdict.
func (in *instance) addEvidence(exit *wire.Exit, tail []wire.Line) {
	exit.Tail, exit.Progressed = tail, changedSince(in.sandbox.Output, in.started.Add(-coarseClock))
	if !exit.Stopped {
		exit.Hint = in.sandbox.Hint(lastWords(tail))
		exit.MemoryKill = proc.MemoryKills() > in.memoryKills.Load()
	}
}

// changedSince reports whether something in a folder was written after a time.
// It says yes where it cannot tell, which only keeps a job's restarts going.
func changedSince(folder string, since time.Time) bool {
	unchanged := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		seen, changed := 0, false
		_ = fs.WalkDir(os.DirFS(folder), ".", func(_ string, entry fs.DirEntry, err error) error {
			if seen++; err == nil {
				info, err := entry.Info()
				changed = err == nil && !entry.IsDir() && info.ModTime().After(since)
			}
			if changed = changed || seen > progressEntries; changed {
				return fs.SkipAll
			}
			return nil
		})
		if !changed {
			close(unchanged)
		}
	}()
	return !waitAtMost(done, progressTime) || !closed(unchanged)
}
