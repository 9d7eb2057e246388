// Package local is the engine that runs jobs as processes on the server's own machine.
//
// It keeps no truth in memory: a folder per attempt records its runners, so a
// later server adopts them.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// lockPatience covers a killed server that has not quite exited.
const lockPatience = 2 * time.Second

// Config sets up the engine.
type Config struct {
	// DataDir is the server's data folder, which no job may see.
	DataDir string
	// Mounts are paths that every job may use, each PATH or PATH:ro.
	Mounts []string
	// Simulate declares nodes and their GPUs, as in "4x8", in place of the real ones.
	Simulate string
	// Hidden are other paths that no job may see, such as the config file.
	Hidden []string
	// Isolation demands one kind of sandbox. By default it is the strongest that works.
	Isolation engine.Isolation
}

// Engine runs attempts on this machine.
type Engine struct {
	dir, outputs string
	binary       string
	lock         *os.File
	survey       *sandbox.Survey
	isolation    sandbox.Kind
	machine      *machine
	changes      chan struct{}
	trashed      chan struct{}
	diskFull     atomic.Bool

	// running ends with Close, and with it all background work.
	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	mu       sync.Mutex
	attempts map[int64]*attempt
}

var _ interface {
	engine.Engine
	engine.Watcher
	engine.OutputKeeper
	engine.Describer
} = (*Engine)(nil)

// New prepares the data folder, tries the sandbox and adopts the runners of an
// earlier server. The program must call runner.Main when runner.Invoked.
func New(config Config) (*Engine, error) {
	data, err := makeRealDir(config.DataDir)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		dir: filepath.Join(data, "local"), attempts: map[int64]*attempt{},
		changes: make(chan struct{}, 1), trashed: make(chan struct{}, 1),
	}
	e.running, e.stop = context.WithCancel(context.Background())
	if err := e.open(config, data); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.background.Go(e.emptyTrash)
	e.background.Go(e.watchDisk)
	scanned := make(chan struct{})
	e.background.Go(func() { e.machine.watchGPUs(e.running, e.owns, scanned) })
	select {
	case <-scanned:
	case <-time.After(scanPatience):
		slog.Warn("nvidia-smi is slow to answer; GPUs join the pool when it does")
	}
	return e, nil
}

func (e *Engine) open(config Config, data string) (err error) {
	if e.machine, err = newMachine(config.Simulate); err != nil {
		return err
	}
	// Either may be a link to a larger disk.
	if e.dir, err = makeRealDir(e.dir); err != nil {
		return err
	}
	if e.outputs, err = makeRealDir(filepath.Join(data, "outputs")); err != nil {
		return err
	}
	if e.survey, err = sandbox.NewSurvey(config.Mounts, append([]string{data, e.dir, e.outputs}, config.Hidden...)); err != nil {
		return err
	}
	for _, dir := range []string{e.attemptsDir(), e.trashDir()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if e.lock, err = lockFolder(e.dir); err != nil {
		return err
	}
	e.tendDisk()
	if err := e.openRuntimeDirs(); err != nil {
		return err
	}
	if e.binary, err = keepBinary(filepath.Join(e.dir, "bin")); err != nil {
		return fmt.Errorf("keep a copy of this program for runners: %w", err)
	}
	if e.isolation, err = e.chooseIsolation(sandbox.Kind(config.Isolation)); err != nil {
		return err
	}
	if err := e.adopt(); err != nil {
		return fmt.Errorf("adopt the runners of an earlier server: %w", err)
	}
	return nil
}

// Close ends the engine's own work, and leaves runners running.
func (e *Engine) Close() error {
	e.stop()
	e.background.Wait()
	if e.lock == nil {
		return nil
	}
	if err := e.lock.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// Listen opens the unix socket on which runners expect the runner API.
func (e *Engine) Listen() (net.Listener, error) {
	socket, err := wire.OpenSocket(e.socketPath())
	if err != nil {
		return nil, err
	}
	defer func() { _ = socket.Close() }()
	return socket.Listen()
}

// Nodes reports this machine, or the simulated ones. It never waits for nvidia-smi.
func (e *Engine) Nodes(context.Context) ([]engine.Node, error) {
	nodes := e.machine.nodes()
	if e.diskFull.Load() {
		for i := range nodes {
			nodes[i].Unavailable = noRoom
		}
	}
	return nodes, nil
}

// Changes signals that a runner has exited.
func (e *Engine) Changes() <-chan struct{} { return e.changes }

// OutputDir returns the folder that all of a job's instances and attempts share.
func (e *Engine) OutputDir(job engine.Job) string {
	return filepath.Join(e.outputs, strconv.FormatInt(job.WorkspaceID, 10), strconv.FormatInt(cmp.Or(job.OutputID, job.ID), 10))
}

// Traits says whether the pool is simulated, and which sandbox works here.
func (e *Engine) Traits() engine.Traits {
	return engine.Traits{SharesGPUs: true, Simulated: e.machine.simulated(), Isolation: engine.Isolation(e.isolation)}
}

func (e *Engine) socketPath() string  { return filepath.Join(e.dir, "runner.sock") }
func (e *Engine) attemptsDir() string { return filepath.Join(e.dir, "attempts") }
func (e *Engine) trashDir() string    { return filepath.Join(e.dir, "trash") }

// makeRealDir creates a private folder, and returns its path without symbolic links.
func makeRealDir(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err = cmp.Or(err, os.MkdirAll(path, 0o700)); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// lockFolder keeps a second server from taking this one's runners.
func lockFolder(dir string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockPatience); time.Now().Before(deadline); time.Sleep(lockPatience / 100) {
		// Any other error means a file system without locks, which is no reason to refuse.
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return file, nil
		}
	}
	_ = file.Close()
	return nil, fmt.Errorf("another server is using %s; stop it, or give this one its own --data-dir", filepath.Dir(dir))
}

// Binary returns the lasting copy of this program that runners start from.
func (e *Engine) Binary() string { return e.binary }
