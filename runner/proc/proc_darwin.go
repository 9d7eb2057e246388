package proc

import (
	"context"

	"golang.org/x/sys/unix"
)

const zombieState = 5

// Find returns the process that has an id now, without its use of CPU and memory.
func Find(pid int) (Process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, err
	}
	return describe(info), nil
}

// Table lists the processes that this one can see.
func Table() ([]Process, error) {
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]Process, len(infos))
	for i := range infos {
		table[i] = describe(&infos[i])
	}
	return table, err
}

func describe(info *unix.KinfoProc) Process {
	return Process{
		ID:     ID{PID: int(info.Proc.P_pid), Start: uint64(info.Proc.P_starttime.Nano())},
		Parent: int(info.Eproc.Ppid),
		Dead:   info.Proc.P_stat == zombieState,
	}
}

// AdoptOrphans does nothing: macOS gives every orphan to launchd.
func AdoptOrphans() error { return nil }

// Mark labels a process for KillMarked. Here the label is the session that it leads.
func (ID) Mark() error { return nil }

func (id ID) marks(p Process) bool {
	if session, err := unix.Getsid(p.PID); err != nil || session != id.PID {
		return false
	}
	leader, err := Find(id.PID)
	return err != nil || leader.ID == id
}

func (ID) awaitExit(context.Context) {}
