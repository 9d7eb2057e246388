package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// What follows is for diagnosis. Each answers with its zero value where it cannot tell.

func pathOf(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// counters sums some of the named numbers in a file that has one on each line.
func counters(path string, names ...string) (sum int64) {
	data, _ := os.ReadFile(path)
	for _, name := range names {
		_, rest, _ := bytes.Cut(data, []byte(name+" "))
		digits, _, _ := bytes.Cut(rest, []byte("\n"))
		value, _ := strconv.ParseInt(string(digits), 10, 64)
		sum += value
	}
	return sum
}

// BytesMoved returns how much a process has read and written, by calls or by page faults.
func BytesMoved(pid int) int64 { return counters(pathOf(pid, "io"), "rchar:", "wchar:", "read_bytes:") }

// MemoryKills returns how many processes on the machine the kernel has killed for memory.
func MemoryKills() int64 { return counters("/proc/vmstat", "\noom_kill") }

// WaitChannel returns the kernel's function that a process's main thread sleeps in.
func WaitChannel(pid int) string {
	name, _ := os.ReadFile(pathOf(pid, "wchan"))
	return strings.TrimPrefix(string(name), "0")
}

// RunsPython goes by the program, since PyTorch renames its processes.
func RunsPython(pid int) bool {
	program, _ := os.Readlink(pathOf(pid, "exe"))
	return strings.HasPrefix(filepath.Base(program), "python")
}

// HasOpen reports whether a process has a descriptor of the same file.
func HasOpen(pid int, file *os.File) bool {
	want, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
	descriptors, _ := os.ReadDir(pathOf(pid, "fd"))
	for _, descriptor := range descriptors {
		// Links are compared and not followed, since a file may be on storage that hangs.
		if target, _ := os.Readlink(pathOf(pid, "fd/"+descriptor.Name())); err == nil && target == want {
			return true
		}
	}
	return false
}

// SignalMainThread sends a signal that no other thread can take.
func (id ID) SignalMainThread(signal syscall.Signal) error {
	return unix.Tgkill(id.PID, id.PID, signal)
}
