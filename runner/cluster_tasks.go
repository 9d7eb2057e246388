package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/launch"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/wire"
)

// What a runner does for the tasks that Slurm's own srun starts on its node. They are not its children.

// taskParents has the proc.ID of the process above each such task that runs.
var taskParents sync.Map

// expectClusterTasks listens on the node's own disk, and says where under the node's name.
func (in *instance) expectClusterTasks() error {
	p, path := in.peers, filepath.Join(cmp.Or(in.boot.Folders.Spool, in.boot.Folders.Dir), "tasks")
	socket, err := wire.OpenSocket(path)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	if p.socket, err = socket.Listen(); err != nil {
		return err
	}
	// Two parts of a heterogeneous job may share a node, whose tasks then go to the first.
	if err := cmp.Or(os.MkdirAll(in.boot.TasksDir, 0o700), os.Symlink(path, filepath.Join(in.boot.TasksDir, in.boot.Node))); err != nil && !os.IsExist(err) {
		return fmt.Errorf("tell srun's tasks where this runner is: %w", err)
	}
	return nil
}

func (in *instance) serveClusterTasks() {
	for {
		conn, err := in.peers.socket.Accept()
		switch {
		case err != nil:
			time.Sleep(killInterval) // out of descriptors, for now
		case !in.peers.enter():
			_ = conn.Close()
		default:
			go func() {
				defer in.peers.serving.Done()
				in.fileClusterTask(conn.(*net.UnixConn))
			}()
		}
	}
}

// fileClusterTask returns when the task's output has ended.
func (in *instance) fileClusterTask(conn *net.UnixConn) {
	var readers sync.WaitGroup
	defer readers.Wait()
	defer func() { _ = conn.Close() }()
	text, rights := make([]byte, 1024), make([]byte, syscall.CmsgSpace(8))
	length, rightsLength, _, _, err := conn.ReadMsgUnix(text, rights)
	var about launch.ClusterTask
	if err != nil || json.Unmarshal(text[:length], &about) != nil {
		return
	}
	var fds []int
	if messages, _ := syscall.ParseSocketControlMessage(rights[:rightsLength]); len(messages) > 0 {
		fds, _ = syscall.ParseUnixRights(&messages[0]) // a task may have no stream to file
	}
	filing := &launched{in, launch.Task{Filed: about.Filed, Label: about.Label}}
	for stream, filed := range about.Filed {
		if filed != nil && len(fds) > 0 {
			pipe := os.NewFile(uintptr(fds[0]), "task")
			fds = fds[1:]
			readers.Go(func() {
				filing.carry(logs.Stream(stream), pipe, io.Discard)
				_ = pipe.Close()
			})
		}
	}
	parent, err := proc.Find(about.PID)
	if err != nil {
		return
	}
	t := &task{exited: make(chan struct{}), silent: make(chan struct{})}
	close(t.exited) // so that only signalClusterTasks signals it
	in.track(t)
	taskParents.Store(parent.ID, true)

	_, _ = conn.Write([]byte{1}) // reading tells
	// Without a status, Slurm has killed the step, which is no evidence.
	t.signalled.Store(json.NewDecoder(conn).Decode(&t.status) != nil)
	t.ended = time.Now()
	in.untrack(t)
	taskParents.Delete(parent.ID)
	go func() {
		readers.Wait()
		close(t.silent)
	}()
	waitAtMost(t.silent, lingerTime)
}

func hasClusterTasks() bool {
	for range taskParents.Range {
		return true
	}
	return false
}

// clusterTasks returns the processes of table that belong to such tasks.
func clusterTasks(table []proc.Process) (processes []proc.Process) {
	for parent := range taskParents.Range {
		if id := parent.(proc.ID); id.Alive() {
			processes = append(processes, proc.Descendants(table, id.PID)...)
		}
	}
	return processes
}

func signalClusterTasks(signal syscall.Signal) {
	if !hasClusterTasks() {
		return
	}
	table, _ := proc.Table() // what it misses is left to Slurm
	for _, process := range clusterTasks(table) {
		process.Signal(signal)
	}
}

// askClusterTasksToEnd signals the instance's processes and tasks, but no srun, which would
// answer by killing its tasks at once. It returns when the tasks have gone or their grace is over.
func (in *instance) askClusterTasksToEnd() {
	table, _ := proc.Table() // what it misses is killed later
	for _, process := range append(proc.Descendants(table, os.Getpid()), clusterTasks(table)...) {
		if !launch.FilesTasks(process.PID) {
			process.Signal(syscall.SIGTERM)
			process.Signal(syscall.SIGCONT)
		}
	}
	for hasClusterTasks() && !waitAtMost(in.link.orders.graceOver, killInterval) {
	}
}
