package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/proc"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// lingerTime lets what a command left behind, such as a tee, pass on its last lines.
	lingerTime = time.Second
	// lastWordsTime is the most that a failure's report waits for the output that shows its cause.
	lastWordsTime = 500 * time.Millisecond
	// signalGrace applies when the runner itself gets SIGTERM, as from an engine or at shutdown.
	signalGrace = 10 * time.Second
	// signalLag is how much later than its command a runner may get a batch cluster's signal.
	signalLag = time.Second
	// defaultGangTimeout applies if the server names none.
	defaultGangTimeout = 10 * time.Minute
)

// instance takes one command from its assignment to its exit.
type instance struct {
	boot    Boot
	sandbox *sandbox.Sandbox
	tasks   *supervisor
	output  *output
	link    *link

	job     *wire.Assignment
	command program
	started time.Time
	// first marks the instance that leads the gang.
	first  bool
	stacks stackTaker
	gpus   gpuUse
	// peers is nil unless the command runs once and launches the rest.
	peers *peers
	// prelude is the file that teaches a shell conda and module, if it could be written.
	prelude string
	// memoryKills is the kernel's count as of some seconds ago.
	memoryKills atomic.Int64
	// toldToEnd says that a signal from outside Trainyard has ordered the stop.
	toldToEnd atomic.Bool
	// limitSignalled is when LSF's SIGUSR2 last came, or nil.
	limitSignalled atomic.Pointer[time.Time]
}

func run(boot Boot) error {
	// Caught, not ignored: the command would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP)
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	if boot.ClusterLaunch == jobspec.LSF {
		// bkill begins with it, and a trainer may answer by exiting with 0.
		signal.Notify(terminated, syscall.SIGINT)
	}

	// Both lie outside the sandbox, so they are opened first.
	way, err := openRoute(boot)
	if err != nil {
		return err
	}
	overflow, err := boot.openSpool()
	if err != nil {
		return err
	}
	box, err := boot.enterSandbox()
	if err != nil {
		return fmt.Errorf("set up the sandbox: %w", err)
	}
	if err := closeInherited(); err != nil {
		return err
	}
	tasks, err := newSupervisor(box.Confine)
	if err == nil && boot.Probe && boot.URL != "" {
		err = cmp.Or(box.MountError, way.probe())
	}
	if err != nil || boot.Probe {
		return err
	}
	defer tasks.killAll()

	in := &instance{boot: boot, sandbox: box, tasks: tasks, output: newOutput(newSpool(overflow, maxDiskChunks))}
	in.link = newLink(way, boot.Token, in.output)
	if boot.URL != "" {
		in.link.giveUpAt = time.Now().Add(cmp.Or(boot.FirstContact, defaultFirstContact))
	}
	for _, notice := range boot.Notices {
		in.link.notify(notice)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	go func() {
		name := unix.SignalName((<-terminated).(syscall.Signal))
		in.link.notify("The runner got " + name + " from outside Trainyard, and passed it on.")
		in.toldToEnd.Store(true)
		in.link.orders.stop(signalGrace)
		time.Sleep(signalGrace + wire.Heartbeat)
		cancel(errors.New("the runner got " + name))
	}()
	if boot.ClusterLaunch == jobspec.LSF {
		in.noteLimitSignals()
	}
	go in.live(ctx)
	return in.link.run(ctx)
}

// live runs the instance. The link goes on until the server has heard all of it.
func (in *instance) live(ctx context.Context) {
	defer in.output.close()
	command, err := in.start(ctx)
	if err != nil {
		in.reportExit(in.failedStart(err))
		return
	}
	in.link.update(func(status *wire.Status) { status.Started = true })
	if in.job.Inspects {
		in.reportExit(in.inspect())
		return
	}
	sampling, stopSampling := context.WithCancel(ctx)
	go in.sample(sampling)
	defer in.measureOutput(sampling)()
	go in.serveTunnels(sampling)
	go in.watch(sampling, in.job.HangTimeout)
	in.warnBeforeLimit(command)
	if command == nil {
		exit := in.standBy()
		stopSampling()
		in.reportExit(exit)
		in.peers.leave()
		in.keepWritten()
		return
	}

	orders := in.link.orders
	select {
	case <-command.exited:
	case <-orders.stopping.Done():
	}
	stopSampling()
	// A cluster signals the command too, which may save a checkpoint and exit with 0 at once.
	stopped := !closed(command.exited) || in.boot.hosted() && orders.stopping.Err() != nil
	if !stopped && in.boot.ClusterLaunch != "" && command.exit().Code == 0 {
		// Slurm and LSF signal a job's processes one by one.
		stopped = waitAtMost(orders.stopping.Done(), signalLag) && in.toldToEnd.Load() || in.pastClusterLimit()
	}
	var tail []wire.Line
	if stopped {
		tail = in.output.lastLines() // what follows our signal is no evidence
		in.terminate()
		<-command.exited
	}
	exit := command.exit()
	exit.Stopped = stopped
	if exit.Code != 0 && !stopped {
		in.output.hurry()
		waitAtMost(command.silent, lastWordsTime)
		tail = in.output.lastLines()
	}
	if exit.Code != 0 || stopped {
		in.addEvidence(&exit, tail)
	}
	// After the report, the server's deadline for the last lines would run.
	if !stopped {
		in.keepWritten()
	}
	in.reportExit(exit)

	waitAtMost(command.silent, lingerTime)
	in.tasks.killAll()
	command.finishOutput()
	in.peers.leave()
	if stopped {
		in.keepWritten()
	}
}

// start prepares the instance, waits for the gang and starts the command. An idle instance has none.
func (in *instance) start(ctx context.Context) (*task, error) {
	orders := in.link.orders
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(orders.stopping, cancel)()

	var job *wire.Assignment
	select {
	case job = <-orders.assignment:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	in.followImage(job)
	if err := in.checkNode(ctx, job.QuickCheck); err != nil {
		return nil, err
	}
	if err := in.enterSubmittedFolder(job); err != nil {
		return nil, err
	}
	if err := in.takeInputs(ctx, job); err != nil {
		return nil, err
	}
	if err := in.loadRuntimes(ctx, job); err != nil {
		return nil, err
	}
	if job.HasCode {
		if err := in.link.fetchCode(ctx, in.sandbox.Work); err != nil {
			return nil, fmt.Errorf("unpack the job's code: %w", err)
		}
	}
	python, err := findPythonEnv(job.PythonEnv, in.sandbox.Work)
	if err != nil {
		return nil, err
	}
	packages, err := in.installPackages(ctx, job, python)
	if err != nil {
		return nil, err
	}
	count := portsPerInstance
	if job.Launch != nil {
		count++
	}
	ports, err := reservePorts(count)
	if err == nil {
		err = in.expectPeers(job, ports)
	}
	if err != nil {
		return nil, err
	}
	endpoint, err := in.endpoint(ports)
	if err != nil {
		return nil, err
	}
	in.link.update(func(status *wire.Status) { status.Ready, status.Node = endpoint, in.boot.Node })
	gang, err := in.awaitGang(ctx, cmp.Or(job.GangTimeout, defaultGangTimeout))
	if err != nil {
		return nil, err
	}
	if in.boot.WriteHosts {
		gang = nameGang(hostsFile, gang)
	}
	env, err := environment(in.boot, in.sandbox.Folders, job, gang)
	if err != nil {
		return nil, err
	}
	if in.peers != nil {
		if err := in.joinPeers(job, gang, env); err != nil {
			return nil, err
		}
	}
	args, err := commandLine(job, env, in.sandbox.Work, python)
	if err != nil {
		return nil, err
	}
	usePackages(packages, env)
	if err := orders.stopping.Err(); err != nil {
		return nil, err
	}
	in.teachPython(env)
	in.tasks.asCommand(func() { in.teachShell(env, job, args) })
	in.job, in.started, in.first = job, time.Now(), gang[0].Name == job.Instance
	in.memoryKills.Store(proc.MemoryKills())
	in.output.beginSilence()
	in.command = program{args: args, env: env, dir: in.sandbox.Work}
	if job.Inspects {
		return nil, nil
	}
	if in.peers != nil {
		return in.startLaunching()
	}
	return in.tasks.start(in.command, in.capture)
}

// awaitGang counts only time with a server, without which no gang can form.
func (in *instance) awaitGang(ctx context.Context, timeout time.Duration) ([]wire.Peer, error) {
	for wait := timeout; ; {
		select {
		case gang := <-in.link.orders.gang:
			return gang, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait):
			if wait = timeout - in.link.connectedFor(); wait <= 0 {
				return nil, fmt.Errorf("the other instances were not ready within %s", timeout)
			}
		}
	}
}

// terminate gives every process its grace, not just the first: a shell dies at
// once, while the trainer below it still writes a checkpoint.
func (in *instance) terminate() {
	switch {
	case in.peers != nil && in.peers.socket != nil:
		in.askClusterTasksToEnd()
	case in.atLSFLimit():
		in.signalOnce(syscall.SIGUSR2)
		in.tasks.signalAll(syscall.SIGCONT)
	default:
		in.tasks.signalAll(syscall.SIGTERM)
		in.tasks.signalAll(syscall.SIGCONT) // a suspended process would never hear it
	}
	select {
	case <-in.tasks.empty():
	case <-in.link.orders.graceOver:
		in.tasks.killAll()
	}
}

func (in *instance) failedStart(err error) wire.Exit {
	if in.link.orders.stopping.Err() != nil {
		return wire.Exit{Code: 128 + int(syscall.SIGTERM), Stopped: true}
	}
	exit := wire.Exit{Code: 1, Error: err.Error(), Hint: in.sandbox.Hint(err.Error())}
	_, exit.Unfit = errors.AsType[unfitNode](err)
	if refusal, ok := errors.AsType[*startError](err); ok {
		exit.Code, exit.Hint = refusal.code, cmp.Or(exit.Hint, refusal.advice)
	}
	return exit
}

func (in *instance) reportExit(exit wire.Exit) {
	exit.Error, exit.Hint = in.link.masks().text(exit.Error), in.link.masks().text(exit.Hint)
	if exit.Time.IsZero() {
		exit.Time = time.Now().UTC()
	}
	in.link.update(func(status *wire.Status) { status.Exit = &exit })
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func waitAtMost(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// offer sends without waiting. On a channel of one place, it wakes a receiver at most once.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
