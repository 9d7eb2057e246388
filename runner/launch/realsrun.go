package launch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/invoke"
	"github.com/trainyard/trainyard/runner/wire"
)

// Slurm's own srun would bring every task's lines to the script's node. So a
// script reaches it through a stand-in, which changes one thing: each task gets
// this binary as its parent, which hands the task's output to its node's runner.
// Slurm still places, binds, wires and ends the tasks.

// TaskSource is what invoke.Boot returns in such a parent.
const TaskSource = "task"

// runnerPatience is how long a task waits for its node's runner, which may hear a moment later that the gang is complete.
const runnerPatience = time.Minute

// ClusterTask is a task's first message to the runner. The reading ends of its
// filed streams come with it, and its syscall.WaitStatus follows when it has exited.
type ClusterTask struct {
	// PID is its parent's.
	PID   int
	Filed [2]*logs.Stream
	Label string
}

// order is what the stand-in tells the parents.
type order struct {
	TasksDir string
	Filed    [2]*logs.Stream
	Labels   bool
}

// LeadIntoSrun puts the stand-in first on env's PATH.
func (g *Gang) LeadIntoSrun(program, tasksDir string, env map[string]string) error {
	g.TasksDir = tasksDir
	env[DirVariable], env["PATH"] = g.Dir, g.standIn("")+":"+env["PATH"]
	settings, err := json.Marshal(g)
	return cmp.Or(err, os.MkdirAll(g.standIn(""), 0o700), os.WriteFile(g.file(gangFile), settings, 0o600), os.Symlink(program, g.standIn("srun")))
}

// withFiling returns srun's arguments with the parent before the program. Where
// that might change what runs, it returns them as they are.
func (g *Gang) withFiling(args []string) []string {
	o, err := srunSyntax.read(args)
	program, programErr := os.Executable()
	mayTakeAWord := func(option string) bool { return !strings.Contains(option, "=") }
	if err != nil || programErr != nil || len(o.rest) == 0 || slices.ContainsFunc(o.unknown, mayTakeAWord) || slices.Contains(o.rest, ":") ||
		slices.ContainsFunc([]string{"container", "container-image", "container-name", "multi-prog", "pty", "bcast"}, o.has) {
		return args
	}
	own := order{TasksDir: g.TasksDir, Labels: o.has("label")}
	named := func(option, variable, olderVariable string) bool {
		return o.has(option) || os.Getenv(variable)+os.Getenv(olderVariable) != ""
	}
	if !named("output", "SRUN_OUTPUT", "SLURM_STDOUTMODE") {
		if own.Filed[0] = logStream(os.Stdout.Stat()); !named("error", "SRUN_ERROR", "SLURM_STDERRMODE") {
			own.Filed[1] = logStream(os.Stderr.Stat())
		}
	}
	awaitEarlierOutput()
	text, _ := json.Marshal(own) // plain values cannot fail
	return slices.Concat(args[:len(args)-len(o.rest)], []string{program}, invoke.Args(TaskSource, string(text)), o.rest)
}

// FilesTasks reports whether a process is an srun whose tasks are known to their nodes' runners.
func FilesTasks(pid int) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have gone
	return bytes.Contains(line, []byte(strings.Join(invoke.Args(TaskSource, ""), "\x00")))
}

// TaskMain runs one task of the cluster's srun, and returns its exit status.
func TaskMain(args []string) int {
	var own order
	if len(args) < 2 || json.Unmarshal([]byte(args[0]), &own) != nil {
		return 2
	}
	// Slurm signals every process of a step, so the task needs none passed on.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT)
	// A bare name that is not on the node's PATH is one in the working folder.
	cmd := &exec.Cmd{Path: args[1], Args: args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if !strings.Contains(cmd.Path, "/") {
		cmd.Path = cmp.Or(realProgram(cmd.Path), cmd.Path)
	}
	// Without a runner, the lines take srun's way to the script's instance.
	conn, pipes, _ := own.callRunner()
	for stream, writer := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		if pipes[stream] != nil {
			*writer = pipes[stream]
		}
	}
	status := syscall.WaitStatus(127 << 8)
	if err := cmd.Run(); cmd.ProcessState == nil {
		_, _ = fmt.Fprintf(cmd.Stderr, "srun: error: cannot run %s: %v\n", args[1], cmp.Or(errors.Unwrap(err), err))
	} else {
		status = cmd.ProcessState.Sys().(syscall.WaitStatus)
	}
	_, _ = pipes[0].Close(), pipes[1].Close()
	if conn != nil && json.NewEncoder(conn).Encode(status) == nil {
		_, _ = conn.Read(make([]byte, 1)) // until the lines are filed, so that the script's next come after
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// callRunner returns the writing ends of the pipes whose other ends the runner has taken.
func (o order) callRunner() (_ net.Conn, pipes [2]*os.File, err error) {
	path, err := os.Readlink(filepath.Join(o.TasksDir, os.Getenv("SLURMD_NODENAME")))
	if err != nil {
		return nil, pipes, err
	}
	socket, err := wire.OpenSocket(path)
	if err != nil {
		return nil, pipes, err
	}
	defer func() { _ = socket.Close() }()
	conn, err := socket.Dial(context.Background())
	if err != nil {
		return nil, pipes, err
	}
	task := ClusterTask{PID: os.Getpid(), Filed: o.Filed}
	if o.Labels {
		task.Label = os.Getenv("SLURM_PROCID") + ": "
	}
	var readers []int
	for stream, filed := range o.Filed {
		if filed == nil {
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			return nil, [2]*os.File{}, errors.Join(err, conn.Close())
		}
		defer func() { _ = r.Close() }()
		pipes[stream], readers = w, append(readers, int(r.Fd()))
	}
	text, _ := json.Marshal(task) // plain values cannot fail
	if _, _, err = conn.(*net.UnixConn).WriteMsgUnix(text, syscall.UnixRights(readers...), nil); err == nil {
		_ = conn.SetReadDeadline(time.Now().Add(runnerPatience))
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil {
		return nil, [2]*os.File{}, errors.Join(err, conn.Close())
	}
	return conn, pipes, conn.SetReadDeadline(time.Time{})
}
