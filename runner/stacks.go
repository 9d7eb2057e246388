package runner

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/internal/lazy"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// stacksTime is for all of an instance's processes. Parents go first, so what
	// is left out are data loaders' workers.
	stacksTime = 2 * time.Second
	// dumpTime is for one process to answer its signal, and dumpPause ends its answer.
	dumpTime  = 500 * time.Millisecond
	dumpPause = 10 * time.Millisecond

	maxFrameBytes = 160
	maxDumpBytes  = 256 << 10
	// stacksBytes keeps a report under the server's limit even if JSON escapes every byte.
	stacksBytes = 128 << 10
)

//go:embed python/sitecustomize.py
var siteCustomize []byte

var (
	dumpedFrame = lazy.Pattern(`(?m)^  File "(.*)", line (\d{1,9}) in (.+)$`)
	spiedFrame  = lazy.Pattern(`(?m)^    (\S+) \((.*):(\d{1,9})\)$`)
)

// stackTaker reads Python stacks with py-spy, or where that is missing or may
// not attach, by a signal that every Python of the job has been taught to answer.
type stackTaker struct {
	// dumps is opened before the command starts, which could replace its path.
	dumps *os.File
	env   variables
	// taking is held by the one look that may be under way.
	taking sync.Mutex
}

// teachPython makes the job's Pythons print their stack on a crash, and on request.
// The job runs without that if it cannot be done.
func (in *instance) teachPython(env variables) {
	in.stacks.env = env
	if _, chosen := env["PYTHONFAULTHANDLER"]; !chosen {
		env["PYTHONFAULTHANDLER"] = "1"
	}
	folder := filepath.Join(in.sandbox.Scratch(), ".trainyard")
	if os.Mkdir(folder, 0o700) != nil || os.WriteFile(filepath.Join(folder, "sitecustomize.py"), siteCustomize, 0o600) != nil {
		return
	}
	if dumps, err := os.Create(filepath.Join(folder, "stacks")); err == nil {
		in.stacks.dumps = dumps
		env["PYTHONPATH"] = strings.TrimSuffix(folder+":"+env["PYTHONPATH"], ":")
	}
}

// takeStacksInTime gives up on a look that is stuck, as on the storage that the
// job hangs on. The server waits for an answer before it ends a hang.
func (in *instance) takeStacksInTime() []wire.Process {
	if !in.stacks.taking.TryLock() {
		return nil
	}
	taken := make(chan []wire.Process, 1)
	go func() {
		processes := in.takeStacks()
		in.stacks.taking.Unlock()
		taken <- processes
	}()
	select {
	case processes := <-taken:
		return processes
	case <-time.After(2 * stacksTime):
		return nil
	}
}

func (in *instance) takeStacks() (taken []wire.Process) {
	processes, _ := ownProcesses()
	deadline := time.Now().Add(stacksTime)
	size := 0
	spy, _ := lookPath("py-spy", in.stacks.env["PATH"], in.sandbox.Work)
	for _, p := range processes[:min(len(processes), wire.MaxProcesses)] {
		if p.Dead {
			continue
		}
		process := wire.Process{PID: p.PID, Parent: p.Parent, Name: in.link.masks().text(p.Name), State: string(p.State), Wait: proc.WaitChannel(p.PID)}
		if spy != "" && proc.RunsPython(p.PID) && time.Now().Before(deadline) {
			if process.Frames = in.spyOn(spy, p.PID, deadline); process.Frames == nil {
				spy = "" // it will fare no better with the others
			}
		}
		if process.Frames == nil && p.State != proc.Stopped && time.Now().Before(deadline) {
			process.Frames = in.askPython(p)
		}
		for _, frame := range process.Frames {
			size += len(frame)
		}
		if size > stacksBytes {
			process.Frames = nil
		}
		taken = append(taken, process)
	}
	return taken
}

func (in *instance) spyOn(spy string, pid int, deadline time.Time) (frames []string) {
	reply := make(chan []byte, 1)
	args := []string{spy, "dump", "--nonblocking", "--full-filenames", "--pid", strconv.Itoa(pid)}
	task, err := in.tasks.start(program{args: args, env: in.stacks.env, dir: in.sandbox.Work}, func(stream logs.Stream, r io.Reader) {
		if text, _ := io.ReadAll(io.LimitReader(r, maxDumpBytes)); stream == logs.Stdout {
			reply <- text
		}
	})
	// Half is left for the other way.
	if err != nil || !waitAtMost(task.silent, time.Until(deadline)/2) {
		return nil
	}
	// The main thread comes first, unless another is named so.
	text := <-reply
	text = text[max(bytes.Index(text, []byte(`"MainThread"`)), 0):]
	if first := spiedFrame().FindIndex(text); first != nil {
		main, _, _ := bytes.Cut(text[first[0]:], []byte("\nThread "))
		for _, match := range spiedFrame().FindAllSubmatch(main, wire.MaxFrames) {
			frames = append(frames, in.frame(match[1], match[2], match[3]))
		}
	}
	return frames
}

func (in *instance) askPython(p proc.Process) (frames []string) {
	dumps := in.stacks.dumps
	// A process that has closed the file would write to whatever took its number.
	if dumps == nil || !proc.HasOpen(p.PID, dumps) || dumps.Truncate(0) != nil || p.SignalMainThread(syscall.SIGURG) != nil {
		return nil
	}
	var text []byte
	for deadline := time.Now().Add(dumpTime); time.Now().Before(deadline); {
		time.Sleep(dumpPause)
		more, _ := io.ReadAll(io.NewSectionReader(dumps, 0, maxDumpBytes)) // a short read is read again
		if len(more) == len(text) && bytes.HasSuffix(text, []byte("\n")) {
			break
		}
		text = more
	}
	for _, match := range dumpedFrame().FindAllSubmatch(text, wire.MaxFrames) {
		frames = append(frames, in.frame(match[3], match[1], match[2]))
	}
	return frames
}

// frame writes a place in the code the same way on every instance.
func (in *instance) frame(function, file, line []byte) string {
	file = bytes.TrimPrefix(file, []byte(in.sandbox.Work+"/"))
	if _, inPackage, found := bytes.Cut(file, []byte("-packages/")); found {
		file = inPackage
	}
	secrets := in.link.masks()
	place := secrets.text(string(file))
	return fmt.Sprintf("%.60s (%s:%s)", secrets.text(string(function)), place[max(len(place)-maxFrameBytes, 0):], line)
}
