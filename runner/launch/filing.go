package launch

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/logs"
)

// Output that a launcher would only hand on to the job's log is filed by the
// runner of the task instead. Any other goes back to the launcher, and no further.

// passesOnVariable is set for a launcher that reads its tasks' output only to print it into the log.
const passesOnVariable = "TRAINYARD_PASSES_ON"

// PipeName is how LogVariable names the pipe that a file writes to.
func PipeName(file *os.File) string { return pipeName(file.Stat()) }

func pipeName(info fs.FileInfo, err error) string {
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return ""
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino)
}

// logStream returns the stream of the log that a file leads into, or nil.
func logStream(info fs.FileInfo, err error) *logs.Stream {
	name := pipeName(info, err)
	for stream, names := range strings.SplitN(os.Getenv(LogVariable), ",", 2) {
		if slices.Contains(strings.Fields(names), name) {
			return new(logs.Stream(stream))
		}
	}
	return nil
}

// markPassingOn is for a launcher below this process, whose remote shells' output can be filed if ours would be.
func markPassingOn() {
	if logStream(os.Stdout.Stat()) != nil && logStream(os.Stderr.Stat()) != nil {
		_ = os.Setenv(passesOnVariable, "1") // both are valid
	}
}

func filedAs(file *os.File, own logs.Stream) *logs.Stream {
	if stream := logStream(file.Stat()); stream != nil || os.Getenv(passesOnVariable) == "" {
		return stream
	}
	return &own
}

// awaitEarlierOutput keeps a step's lines after those that the script printed before it.
func awaitEarlierOutput() {
	const patience = time.Second // others may be writing all the time
	deadline := time.Now().Add(patience)
	for fd, file := range map[int]*os.File{1: os.Stdout, 2: os.Stderr} {
		for logStream(file.Stat()) != nil && time.Now().Before(deadline) {
			if unread, err := unreadBytes(fd); err != nil || unread == 0 {
				break
			}
			time.Sleep(time.Millisecond)
		}
	}
}
