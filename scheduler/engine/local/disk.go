package local

import (
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
)

// Jobs share a disk with the server. One that fills it must still have its end
// recorded, or its folders would never be deleted.
const (
	// reserveSize is given up when the disk is full, and holds thousands of commits.
	reserveSize = 16 * jobspec.MiB
	// The disk is full below fullDisk. Below leastRoom no job starts, so that none takes the reserve.
	fullDisk  = jobspec.MiB
	leastRoom = 2 * reserveSize
	// diskInterval is how long a full disk may go unnoticed.
	diskInterval = time.Second

	noRoom = "the disk of the server's data folder is full; free some space on it"
)

// watchDisk runs until the engine closes.
func (e *Engine) watchDisk() {
	for pace.Sleep(e.running, diskInterval) {
		e.tendDisk()
	}
}

// tendDisk keeps the reserve while there is room for it, and gives it up when there is no other.
func (e *Engine) tendDisk() {
	var disk syscall.Statfs_t
	if syscall.Statfs(e.dir, &disk) != nil || disk.Blocks == 0 {
		return // not every file system can tell
	}
	free, reserve := jobspec.Size(disk.Bavail)*jobspec.Size(disk.Bsize), filepath.Join(e.dir, "reserve")
	if full := free < leastRoom; e.diskFull.Swap(full) != full {
		if full {
			slog.Warn("the data folder's disk is full, so the local pool starts no jobs", "folder", e.dir, "free", free.Rounded())
		} else {
			slog.Info("the data folder's disk has room again", "folder", e.dir)
		}
	}
	if free < fullDisk {
		_ = os.Remove(reserve) // it may be spent already
	} else if free > leastRoom+reserveSize {
		keepReserve(reserve)
	}
}

// keepReserve makes the reserve if it is not whole. A failure leaves it short, for the next try.
func keepReserve(path string) {
	if info, err := os.Stat(path); err == nil && info.Size() == int64(reserveSize) {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	if allocate(file, int64(reserveSize)) != nil {
		_, _ = file.Write(make([]byte, reserveSize)) // not every file system can allocate
	}
	_ = file.Close()
}
