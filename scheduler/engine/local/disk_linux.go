package local

import (
	"os"
	"syscall"
)

// allocate takes disk space for a file without writing to it.
func allocate(file *os.File, size int64) error { return syscall.Fallocate(int(file.Fd()), 0, 0, size) }
