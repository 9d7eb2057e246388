package local

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// keepBinary copies this program into dir under its hash, so that runners do
// not depend on a file that an upgrade or "go run" removes. Older copies go: a
// runner that still runs from one keeps it alive without its name.
func keepBinary(dir string) (string, error) {
	self, err := openSelf()
	if err != nil {
		return "", err
	}
	defer func() { _ = self.Close() }()
	hash := sha256.New()
	size, err := io.Copy(hash, self)
	if err = cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "trainyard-"+hex.EncodeToString(hash.Sum(nil)[:8]))
	if info, err := os.Stat(path); err != nil || info.Size() != size {
		if err := copyProgram(path, self); err != nil {
			return "", err
		}
	}
	// Root starts runners without its privileges, and these may be another user's.
	if err := cmp.Or(os.Chmod(dir, 0o755), os.Chmod(path, 0o755)); err != nil {
		return "", err
	}
	copies, err := os.ReadDir(dir)
	for _, other := range copies {
		if other.Name() != filepath.Base(path) {
			_ = os.Remove(filepath.Join(dir, other.Name())) // the next start tries again
		}
	}
	return path, err
}

func openSelf() (*os.File, error) {
	// This is the running program even if its file has been replaced.
	if self, err := os.Open("/proc/self/exe"); err == nil {
		return self, nil
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func copyProgram(path string, source *os.File) error {
	if _, err := source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	// A child forked meanwhile would hold the file open, and running it would fail as "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
