package proc

import (
	"errors"
	"os"
	"syscall"
)

// macOS has no /proc, so it offers none of what diagnosis reads on Linux.

// BytesMoved cannot tell.
func BytesMoved(int) int64 { return 0 }

// MemoryKills cannot tell.
func MemoryKills() int64 { return 0 }

// WaitChannel cannot tell.
func WaitChannel(int) string { return "" }

// RunsPython cannot tell.
func RunsPython(int) bool { return false }

// HasOpen cannot tell.
func HasOpen(int, *os.File) bool { return false }

// SignalMainThread cannot be done.
func (ID) SignalMainThread(syscall.Signal) error { return errors.ErrUnsupported }
