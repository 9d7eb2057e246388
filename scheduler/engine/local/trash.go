package local

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/runner"
)

// discard moves a folder out of the way. Deleting a million files must not delay the next job.
func (e *Engine) discard(dir string) error {
	err := os.Rename(dir, filepath.Join(e.trashDir(), rand.Text()))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return runner.RemoveTree(dir) // a full disk may refuse even the new name
	}
	pace.Wake(e.trashed)
	return nil
}

func (e *Engine) emptyTrash() {
	for {
		entries, _ := os.ReadDir(e.trashDir()) // what it misses waits for the next round
		for _, entry := range entries {
			if err := runner.RemoveTree(filepath.Join(e.trashDir(), entry.Name())); err != nil {
				slog.Warn("cannot delete the working folder of an ended attempt", "error", err)
			}
		}
		select {
		case <-e.trashed:
		case <-e.running.Done():
			if len(e.trashed) == 0 {
				return
			}
			<-e.trashed
		}
	}
}
