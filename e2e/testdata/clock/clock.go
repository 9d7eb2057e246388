package early

// Go reads the clock without libc, so faketime has no hold on it. A test lays this file and
// clock_amd64.s over the package, and so moves the wall clock of one build, and of nothing else.

import (
	"os"
	"syscall"
	"unsafe"
)

// shiftFile holds the seconds to add, as an int64. The linker sets it.
var shiftFile string

var shift *int64

func takeOverClock()

func init() {
	file, err := os.Open(shiftFile)
	if err != nil {
		return // inside a sandbox
	}
	defer file.Close()
	shared, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	shift = (*int64)(unsafe.Pointer(&shared[0]))
	takeOverClock()
}
