package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/launch"
	"github.com/trainyard/trainyard/runner/wire"
)

// launchPort is the place of the runner's own among an instance's ports, in a job that launches.
const launchPort = 1

// peers is an instance's part in a job whose command runs once, and starts tasks on the others.
type peers struct {
	gang *launch.Gang
	// clusters says that a real cluster's launchers do that. A listener then serves only the script's files.
	clusters bool
	listener net.Listener
	// socket is where the tasks of Slurm's own srun call.
	socket net.Listener
	// folder is nil where the instances share theirs.
	folder *launch.Folder
	files  scriptFiles
	// fetching holds a lock for each node, so that a task never starts amid another's fetch.
	fetching []sync.Mutex

	// alive ends after the instance's processes, and serving counts what may still write to the log.
	alive   context.Context
	end     func()
	serving sync.WaitGroup

	mu     sync.Mutex
	closed bool
	tasks  map[*task]bool
	// failure is how a task ended that failed since this instance last had none running.
	failure *wire.Exit
	conns   map[int]*ssh.Client
}

// expectPeers listens before the instance is ready, so that no peer finds the port closed.
func (in *instance) expectPeers(job *wire.Assignment, ports []int) (err error) {
	if job.Launch == nil {
		return nil
	}
	batch := job.Launch.Batch
	p := &peers{tasks: map[*task]bool{}, conns: map[int]*ssh.Client{}}
	p.alive, p.end = context.WithCancel(context.Background())
	p.clusters = in.boot.ClusterLaunch != "" && (batch == nil || batch.Dialect == in.boot.ClusterLaunch)
	in.peers = p
	if job.HasCode || job.Git != nil || batch != nil && !batch.InPlace {
		if p.folder, err = launch.OpenFolder(in.sandbox.Work); err != nil {
			return err
		}
	}
	if p.clusters && in.boot.TasksDir == "" {
		return nil
	}
	if p.clusters {
		if err := in.expectClusterTasks(); err != nil {
			return err
		}
	}
	host := "127.0.0.1"
	if in.boot.hosted() || in.boot.URL != "" {
		host = "" // its address may be one that leads here from outside
	}
	p.listener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(ports[launchPort])))
	return err
}

// joinPeers completes the variables of an instance that launches.
func (in *instance) joinPeers(job *wire.Assignment, gang []wire.Peer, env variables) error {
	p, plan := in.peers, job.Launch
	gang = slices.DeleteFunc(slices.Clone(gang), func(peer wire.Peer) bool { return peer.Rank == jobspec.NoRank && peer.Name != job.Instance })
	p.gang = &launch.Gang{
		Key: plan.Key, Batch: plan.Batch, Facts: plan.Facts, Apart: p.folder != nil, Root: in.sandbox.Root(),
		Dir: filepath.Join(in.sandbox.Scratch(), ".trainyard-launch"),
	}
	for i, peer := range gang {
		if len(peer.Ports) <= portsPerInstance {
			return fmt.Errorf("the runner of %s is of an earlier release; submit the job again", peer.Name)
		}
		if peer.Name == job.Instance {
			p.gang.Self = i
		}
		room := plan.Roles[peer.Role]
		p.gang.Nodes = append(p.gang.Nodes, launch.Node{
			Instance: peer.Name, Host: peer.Host, Address: net.JoinHostPort(peer.Address, strconv.Itoa(peer.Ports[launchPort])),
			Slots: room.Slots, CPUs: room.CPUs, GPUs: peer.GPUs.Ceil(), Component: room.Component,
		})
	}
	launch.NameApart(p.gang.Nodes)
	p.fetching = make([]sync.Mutex, len(gang))

	if batch := plan.Batch; batch != nil {
		// A script hands its variables to every task, where the instance's numbers would be wrong.
		maps.DeleteFunc(env, func(name, _ string) bool {
			_, own := job.Env[name]
			return !own && (slices.Contains([]string{"RANK", "NODE_RANK", "LOCAL_RANK", "WORLD_SIZE"}, name) || strings.HasPrefix(name, "PET_"))
		})
		if p.gang.Self == 0 {
			if err := in.restoreWritten(); err != nil {
				return fmt.Errorf("bring back what an earlier attempt wrote in its folder: %w", err)
			}
			p.files = in.openScriptFiles(batch, plan.Facts)
		}
	}
	if p.clusters {
		// Launchers hand it on to every node, and this instance's lies on shared storage.
		if _, own := job.Env["TMPDIR"]; !own {
			env["TMPDIR"] = cmp.Or(in.boot.Env["TMPDIR"], "/tmp")
		}
		return nil
	}
	for name, value := range p.gang.Variables(allocationOf(job, in.sandbox.Work, p.files)) {
		// A name with these is the workload manager's to set.
		if _, own := job.Env[name]; !own || strings.HasPrefix(name, "SLURM") || strings.HasPrefix(name, "LSB_") {
			env[name] = value
		}
	}
	return nil
}

func (in *instance) restoreWritten() (err error) {
	if folder := in.peers.folder; folder != nil {
		in.tasks.asCommand(func() { err = folder.CopyFrom(filepath.Join(in.sandbox.Output, jobspec.KeptFolder)) })
	}
	return err
}

// startLaunching starts serving peers, and then the command, unless the instance is idle.
func (in *instance) startLaunching() (*task, error) {
	p, command := in.peers, in.command
	if !p.clusters {
		p.gang.Lead(command.env)
		var err error
		if in.tasks.asCommand(func() { err = p.gang.Install(in.sandbox.Program, command.env) }); err != nil {
			return nil, fmt.Errorf("install the stand-ins for srun, blaunch and ssh: %w", err)
		}
		go in.servePeers()
	}
	if p.socket != nil {
		if err := p.gang.LeadIntoSrun(in.sandbox.Program, in.boot.TasksDir, command.env); err != nil {
			return nil, fmt.Errorf("put srun on the script's PATH: %w", err)
		}
		go in.servePeers()
		go in.serveClusterTasks()
	}
	if in.job.Launch.Idle {
		return nil, nil
	}
	command.env, command.marksPipes = maps.Clone(command.env), true
	if batch := p.gang.Batch; batch != nil {
		if batch.LoginShell != "" {
			in.logIn(batch.LoginShell, command.env)
		}
		var line []string
		var err error
		in.tasks.asCommand(func() {
			line, err = in.scriptLine(in.job, command.env)
			command.dir = in.scriptFolder(batch)
		})
		if err != nil {
			return nil, err
		}
		command.args = slices.Concat(activationIn(command.args), line)
		command.env["PWD"] = command.dir
		if command.input, err = in.scriptInput(batch, p.gang.Facts); err != nil {
			return nil, err
		}
	}
	return in.tasks.start(command, in.captureScript)
}

// standBy is the life of an instance that only runs tasks. It ends with the last of them that failed, if any.
func (in *instance) standBy() wire.Exit {
	<-in.link.orders.stopping.Done()
	tail := in.output.lastLines()
	p := in.peers
	p.mu.Lock()
	exit := *cmp.Or(p.failure, &wire.Exit{})
	p.mu.Unlock()
	in.terminate()
	in.addEvidence(&exit, tail)
	exit.Stopped, exit.Launched = true, true
	return exit
}

// track notes a task that a peer has started, until it exits.
func (in *instance) track(t *task) {
	p := in.peers
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.tasks) == 0 {
		p.failure = nil
	}
	p.tasks[t] = true
}

func (in *instance) untrack(t *task) {
	p := in.peers
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.tasks, t)
	// One that its launcher has ended is no evidence.
	if exit := t.exit(); exit.Code != 0 && p.failure == nil && !t.signalled.Load() {
		p.failure = &exit
	}
}

func (p *peers) signalTasks(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t := range p.tasks {
		t.signal(signal)
	}
}

// enter counts one who serves a peer, unless it is too late.
func (p *peers) enter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.serving.Add(1)
	}
	return !p.closed
}

// leave waits, once the instance's processes are gone, for their last lines and exits to be passed on.
func (p *peers) leave() {
	if p == nil {
		return
	}
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	signalClusterTasks(syscall.SIGKILL)
	served := make(chan struct{})
	go func() {
		p.serving.Wait()
		close(served)
	}()
	waitAtMost(served, killPatience)
	p.end()
	waitAtMost(served, lingerTime)
}

// dial returns a connection to a node's runner, which is kept.
func (p *peers) dial(node int) (*ssh.Client, error) {
	p.mu.Lock()
	conn := p.conns[node]
	p.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	conn, err := p.gang.Dial(node)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if kept := p.conns[node]; kept != nil {
		return kept, conn.Close()
	}
	p.conns[node] = conn
	go func() {
		_ = conn.Wait() // however it ends, the next use dials again
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, node)
	}()
	return conn, nil
}
