// Package proc finds, watches and ends processes, without mistaking a reused
// process id for its earlier owner.
package proc

import (
	"context"
	"syscall"
	"time"
)

// pollInterval paces the wait for a process where the kernel sends no word.
const pollInterval = 50 * time.Millisecond

// ID names one process for good.
type ID struct {
	PID int `json:"pid"`
	// Start is when it began, in the system's own unit.
	Start uint64 `json:"start"`
	// Boot tells one boot of the machine from the next.
	Boot string `json:"boot,omitempty"`
}

// State is what a process's main thread is doing.
type State string

// The states.
const (
	Running  State = "running"
	Sleeping State = "sleeping"
	// Blocked is a sleep that no signal ends, as in a driver or on storage.
	Blocked State = "blocked"
	Stopped State = "stopped"
)

// Process is a row of the process table.
type Process struct {
	ID
	Parent int
	Name   string
	State  State
	// Dead marks one that has exited and waits to be reaped.
	Dead bool
	// CPU is its own time, and ChildCPU that of the children it has reaped.
	CPU, ChildCPU time.Duration
	// Memory is its resident set in bytes.
	Memory int64
}

// Alive reports whether the process still runs.
func (id ID) Alive() bool {
	p, err := Find(id.PID)
	return err == nil && p.ID == id && !p.Dead
}

// Signal sends a signal, unless the process has gone.
func (id ID) Signal(signal syscall.Signal) {
	if id.Alive() {
		_ = syscall.Kill(id.PID, signal) // it may exit meanwhile
	}
}

// Wait returns when the process has exited, or with the context's error.
func (id ID) Wait(ctx context.Context) error {
	id.awaitExit(ctx)
	for id.Alive() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// Descendants returns the processes of table that are below pid.
func Descendants(table []Process, pid int) []Process {
	children := map[int][]Process{}
	for _, p := range table {
		children[p.Parent] = append(children[p.Parent], p)
	}
	found := children[pid]
	delete(children, pid)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		delete(children, found[i].PID) // a table read over time may hold a cycle
	}
	return found
}

// KillMarked kills every process that descends from one given to Mark, even
// after that one has died, and returns once they are gone.
func (id ID) KillMarked(ctx context.Context) error {
	for {
		table, err := Table()
		if err != nil {
			return err
		}
		left := false
		for _, p := range table {
			if !p.Dead && id.marks(p) {
				left = true
				p.Signal(syscall.SIGKILL)
			}
		}
		if !left {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval / 10):
		}
	}
}
