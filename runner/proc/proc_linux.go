package proc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of times in /proc, the same on every architecture that we build for.
const tick = 10 * time.Millisecond

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, start times must do
	return string(bytes.TrimSpace(id))
})

// Find returns the process that has an id now.
func Find(pid int) (Process, error) {
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Process{}, err
	}
	// The name before these fields may hold spaces and brackets.
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) < 22 {
		return Process{}, fmt.Errorf("process %d has an unreadable status", pid)
	}
	field := func(numberInManual int) int64 {
		value, _ := strconv.ParseInt(fields[numberInManual-3], 10, 64)
		return value
	}
	return Process{
		ID:     ID{PID: pid, Start: uint64(field(22)), Boot: bootID()},
		Parent: int(field(4)),
		Name:   string(data[bytes.IndexByte(data, '(')+1 : bytes.LastIndexByte(data, ')')]),
		State:  stateOf(fields[0]),
		// The first thread shows as a zombie while others still run.
		Dead:     (fields[0] == "Z" || fields[0] == "X") && field(20) <= 1,
		CPU:      time.Duration(field(14)+field(15)) * tick,
		ChildCPU: time.Duration(field(16)+field(17)) * tick,
		Memory:   field(24) * int64(os.Getpagesize()),
	}, nil
}

func stateOf(letter string) State {
	switch letter {
	case "R":
		return Running
	case "D":
		return Blocked
	case "T":
		return Stopped
	default:
		return Sleeping
	}
}

// Table lists the processes that this one can see.
func Table() ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	var table []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := Find(pid); err == nil {
				table = append(table, p)
			}
		}
	}
	return table, err
}

// AdoptOrphans makes this process the parent of its descendants' orphans.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Mark labels a process, before it has children, for KillMarked. The label is
// its limit on file locks, which Linux does not enforce: unlike a session or a
// variable, that survives setsid and env -i.
func (id ID) Mark() error {
	return unix.Prlimit(id.PID, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: id.label(), Max: id.label()}, nil)
}

func (id ID) label() uint64 {
	const pidBits = 22
	return id.Start<<pidBits | uint64(id.PID)
}

func (id ID) marks(p Process) bool {
	var limit unix.Rlimit
	return p.Boot == id.Boot && unix.Prlimit(p.PID, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Max == id.label()
}

// awaitExit waits in the runtime's poller, so that hundreds of waits cost no
// threads. It returns early where it cannot.
func (id ID) awaitExit(ctx context.Context) {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // or else Read fails below
	file := os.NewFile(uintptr(fd), "pidfd")
	defer func() { _ = file.Close() }()
	defer context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })()
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { return !id.Alive() })
	}
}
