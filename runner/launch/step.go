package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/internal/tunnel"
	"github.com/trainyard/trainyard/logs"
)

const (
	// codeLost is ssh's status for a connection that failed.
	codeLost = 255
	// killWait is how long a failed step's other tasks have after SIGTERM, as in Slurm.
	killWait = 30 * time.Second
)

var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU,
}

type variables = map[string]string

// step is one call of a launcher.
type step struct {
	ranks []rank
	// dir is the caller's own if empty.
	dir string
	// exported says which of the caller's variables travel; nil is all.
	exported func(name string) bool
	// together ends all tasks when one fails.
	together bool
	// likeRsh leaves a task's background processes running, and its exit code without comment.
	likeRsh bool
}

// rank is one task of a step.
type rank struct {
	node    int
	args    []string
	env     variables
	devices []int
	label   string
	// input is nil for none, and each of output for the caller's own.
	input  *os.File
	output [2]*os.File
}

// running is a step under way.
type running struct {
	*Gang
	step
	// common is what all tasks share.
	common Task

	writing sync.Mutex
	mu      sync.Mutex
	live    []ssh.Channel
	// pending is the signal that tasks get which start after it came.
	pending string
	code    int
	ending  bool
}

// run sees a step's tasks to their ends, and returns the highest exit code or the one that ended the step.
func (g *Gang) run(s step) int {
	r := &running{Gang: g, step: s, common: g.commonTask(s)}
	signals := make(chan os.Signal, len(forwarded))
	catch(signals)
	go func() {
		for caught := range signals {
			r.signal(strings.TrimPrefix(unix.SignalName(caught.(syscall.Signal)), "SIG"))
		}
	}()
	awaitEarlierOutput()

	byNode := map[int][]int{}
	for number, task := range s.ranks {
		byNode[task.node] = append(byNode[task.node], number)
	}
	inputs := make([]io.WriteCloser, len(s.ranks))
	var started, ended sync.WaitGroup
	for node, numbers := range byNode {
		started.Add(1)
		ended.Go(func() { r.runOn(node, numbers, inputs, sync.OnceFunc(started.Done)) })
	}
	started.Wait()
	r.feed(inputs)
	ended.Wait()
	return r.code
}

// catch leaves alone what the caller ignores, as under nohup.
func catch(signals chan<- os.Signal) {
	for _, wanted := range forwarded {
		if !signal.Ignored(wanted) {
			signal.Notify(signals, wanted)
		}
	}
}

func (g *Gang) commonTask(s step) Task {
	task := Task{Root: g.Root, Sweep: !s.likeRsh}
	here, _ := os.Getwd() // or else the task starts in the working folder
	if task.Dir = []byte(s.dir); !strings.HasPrefix(s.dir, "/") && here != "" {
		task.Dir = []byte(here + "/" + s.dir)
	}
	env := environment()
	for name, value := range env {
		if g.Base[name] != digest(value) && name != passesOnVariable && (s.exported == nil || s.exported(name)) {
			task.Env = append(task.Env, []byte(name+"="+value))
		}
	}
	for name := range g.Base {
		if _, kept := env[name]; !kept && s.exported == nil {
			task.Unset = append(task.Unset, name)
		}
	}
	for stream, file := range []*os.File{os.Stdout, os.Stderr} {
		task.Filed[stream] = filedAs(file, logs.Stream(stream))
	}
	return task
}

func (r *running) task(rank rank) *Task {
	task := r.common
	task.Args, task.Label, task.Devices = each(rank.args, func(arg string) []byte { return []byte(arg) }), rank.label, rank.devices
	task.Env = slices.Clone(task.Env)
	if rank.node != r.Self {
		task.Unset = slices.DeleteFunc(slices.Clone(task.Unset), func(name string) bool { return name == visibleDevices })
		task.Env = slices.DeleteFunc(task.Env, func(pair []byte) bool { return strings.HasPrefix(string(pair), visibleDevices+"=") })
	}
	for _, name := range slices.Sorted(maps.Keys(rank.env)) {
		task.Env = append(task.Env, []byte(name+"="+rank.env[name]))
	}
	for stream, file := range rank.output {
		if file != nil {
			task.Filed[stream] = nil
		}
	}
	return &task
}

// runOn runs a node's tasks, with the files that the caller has written, and brings back those that they write.
func (r *running) runOn(node int, numbers []int, inputs []io.WriteCloser, started func()) {
	defer started()
	exchanges := r.Apart && node != r.Self
	conn, err := r.Dial(node)
	if err == nil {
		defer func() { _ = conn.Close() }()
		if exchanges {
			err = fetch(conn, r.Self)
		}
	}
	if err != nil {
		r.fail(node, err)
		return
	}
	var tasks sync.WaitGroup
	for _, number := range numbers {
		channel, requests, err := r.start(conn, r.ranks[number])
		if err != nil {
			r.fail(node, fmt.Errorf("start task %d: %w", number, err))
			break
		}
		inputs[number] = halfCloser{channel}
		tasks.Go(func() { r.await(number, channel, requests) })
	}
	started()
	tasks.Wait()
	if exchanges && r.Batch != nil {
		own, err := r.Dial(r.Self)
		if err == nil {
			err = cmp.Or(fetch(own, node), own.Close())
		}
		if err != nil && r.status() == 0 {
			r.fail(node, err)
		}
	}
}

type halfCloser struct{ ssh.Channel }

func (h halfCloser) Close() error { return h.CloseWrite() }

func (r *running) start(conn ssh.Conn, rank rank) (ssh.Channel, <-chan *ssh.Request, error) {
	channel, requests, err := conn.OpenChannel(tunnel.TaskChannel, nil)
	if err == nil {
		err = r.task(rank).writeTo(channel)
	}
	if err == nil {
		_, err = channel.SendRequest(tunnel.StartRequest, false, nil)
	}
	if err != nil {
		return nil, nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.live = append(r.live, channel); r.pending != "" {
		sendSignal(channel, r.pending)
	}
	return channel, requests, nil
}

func sendSignal(channel ssh.Channel, name string) {
	_, _ = channel.SendRequest(tunnel.SignalRequest, false, ssh.Marshal(tunnel.Signal{Name: name})) // the task may have ended
}

func (r *running) signal(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = name
	for _, channel := range r.live {
		sendSignal(channel, name)
	}
}

func (r *running) end() {
	r.signal("TERM")
	time.AfterFunc(killWait, func() { r.signal("KILL") })
}

func (r *running) await(number int, channel ssh.Channel, requests <-chan *ssh.Request) {
	rank := r.ranks[number]
	var output sync.WaitGroup
	for stream, from := range []io.Reader{channel, channel.Stderr()} {
		to := cmp.Or(rank.output[stream], []*os.File{os.Stdout, os.Stderr}[stream])
		output.Go(func() {
			var err error
			if len(r.ranks) == 1 {
				_, err = io.Copy(to, from)
			} else {
				err = CopyLines(lockedWriter{&r.writing, to}, from, "")
			}
			if err != nil {
				r.fail(rank.node, fmt.Errorf("pass on the output of task %d: %w", number, err))
				_ = channel.Close()
			}
		})
	}
	var exit *tunnel.Exit
	for request := range requests {
		var told tunnel.Exit
		if request.Type == tunnel.ExitRequest && ssh.Unmarshal(request.Payload, &told) == nil {
			exit = &told
		}
	}
	output.Wait()
	switch {
	case exit == nil:
		r.fail(rank.node, errors.New("lost the connection to its runner"))
	case exit.Code != 0:
		if r.record(int(exit.Code), r.together) && !r.likeRsh {
			complain("%s: task %d: %s", r.Nodes[rank.node].Host, number, describeExit(int(exit.Code)))
		}
	}
}

func describeExit(code int) string {
	if name := unix.SignalName(syscall.Signal(code - 128)); code > 128 && name != "" {
		return "ended by " + name
	}
	return fmt.Sprint("exited with code ", code)
}

// fail ends a step that cannot go on, since its other tasks would wait for the lost ones.
func (r *running) fail(node int, err error) {
	if r.record(codeLost, true) {
		complain("error: %s: %v", r.Nodes[node].Host, err)
	}
}

// record notes a failure, and reports false if it only follows from the step's end.
func (r *running) record(code int, ends bool) bool {
	r.mu.Lock()
	counts := !r.ending
	if counts {
		r.code, r.ending = max(r.code, code), ends
	}
	r.mu.Unlock()
	if counts && ends {
		r.end()
	}
	return counts
}

func (r *running) status() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.code
}

// feed gives each task its input. Tasks that name the same file each get all of it.
func (r *running) feed(inputs []io.WriteCloser) {
	readers := map[*os.File][]io.WriteCloser{}
	for number, input := range inputs {
		if input != nil {
			readers[r.ranks[number].input] = append(readers[r.ranks[number].input], input)
		}
	}
	for file, tasks := range readers {
		go func() {
			buffer := make([]byte, 32<<10)
			for err := error(nil); file != nil && err == nil && len(tasks) > 0; {
				var n int
				n, err = file.Read(buffer)
				tasks = slices.DeleteFunc(tasks, func(task io.WriteCloser) bool {
					_, err := task.Write(buffer[:n])
					return err != nil
				})
			}
			for _, task := range tasks {
				_ = task.Close() // it may have ended
			}
		}()
	}
}

type lockedWriter struct {
	mu *sync.Mutex
	w  io.Writer
}

func (l lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
