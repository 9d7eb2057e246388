package local

import (
	"cmp"
	"os"
	"path/filepath"
)

// RuntimeDirs returns the folder of unpacked runtimes, which sandboxes show read-only,
// and a private one beside it for those that are not whole yet.
func (e *Engine) RuntimeDirs() (unpacked, staging string) {
	return filepath.Join(e.dir, "runtimes"), filepath.Join(e.dir, "staging")
}

// openRuntimeDirs also clears away what an earlier server was unpacking.
func (e *Engine) openRuntimeDirs() error {
	unpacked, staging := e.RuntimeDirs()
	return cmp.Or(e.discard(staging), os.Mkdir(staging, 0o700), os.MkdirAll(unpacked, 0o755))
}
