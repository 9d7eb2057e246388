package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/internal/tunnel"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/launch"
)

// What a runner does for the stand-ins and runners of its attempt.

func (in *instance) servePeers() {
	for {
		socket, err := in.peers.listener.Accept()
		if err != nil {
			time.Sleep(killInterval) // out of descriptors, for now
			continue
		}
		go in.servePeer(socket)
	}
}

func (in *instance) servePeer(socket net.Conn) {
	p := in.peers
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(p.alive, func() { _ = socket.Close() })()
	channels, requests, err := p.gang.Admit(socket)
	if err != nil {
		return
	}
	go func() {
		for request := range requests {
			err := errors.New("unknown request")
			if node, ok := p.nodeIn(request.Payload); ok && request.Type == launch.FetchRequest {
				// A peer that has been stopped keeps its own files.
				if err = p.fetch(node); err != nil && waitAtMost(in.link.orders.stopping.Done(), lingerTime) {
					err = nil
				}
			}
			if err != nil {
				_ = request.Reply(false, []byte(err.Error()))
			} else {
				_ = request.Reply(true, nil)
			}
		}
	}()
	for offered := range channels {
		if !p.enter() {
			_ = offered.Reject(ssh.Prohibited, "the instance has ended")
			continue
		}
		go func() {
			defer p.serving.Done()
			in.serveChannel(offered)
		}()
	}
}

// nodeIn reads a launch.Peer with which this instance exchanges files.
func (p *peers) nodeIn(payload []byte) (int, bool) {
	var peer launch.Peer
	err := ssh.Unmarshal(payload, &peer)
	return int(peer.Node), err == nil && int(peer.Node) < len(p.gang.Nodes) && p.folder != nil
}

func (in *instance) serveChannel(offered ssh.NewChannel) {
	p, kind, extra := in.peers, offered.ChannelType(), offered.ExtraData()
	if kind == tunnel.TaskChannel && in.link.orders.stopping.Err() != nil {
		_ = offered.Reject(ssh.Prohibited, "the job is being stopped")
		return
	}
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	if kind == tunnel.TaskChannel {
		if task, err := launch.ReadTask(channel); err == nil {
			in.tasks.runTask(p.alive, channel, requests, in.peerProgram(task))
		}
		return
	}
	go ssh.DiscardRequests(requests)
	if node, ok := p.nodeIn(extra); ok && kind == launch.ChangesChannel {
		err := p.folder.Send(node, channel, func() error {
			_, err := channel.Read(make([]byte, 1))
			return err
		})
		if err != nil {
			_, _ = io.WriteString(channel.Stderr(), err.Error())
		}
	} else if kind == launch.CopyChannel && len(extra) == 1 && extra[0] <= byte(logs.Stderr) {
		_ = launch.CopyLines(cmp.Or(p.files.writers[extra[0]], io.Discard), channel, "") // a peer that is cut off still has its log
	}
}

// fetch takes what has changed in a node's working folder.
func (p *peers) fetch(node int) error {
	p.fetching[node].Lock()
	defer p.fetching[node].Unlock()
	conn, err := p.dial(node)
	if err != nil {
		return err
	}
	channel, requests, err := conn.OpenChannel(launch.ChangesChannel, ssh.Marshal(launch.Peer{Node: uint32(p.gang.Self)}))
	if err != nil {
		return err
	}
	go ssh.DiscardRequests(requests)
	err = p.folder.Receive(node, channel)
	if err == nil {
		_, err = channel.Write([]byte{1})
		_, _ = io.Copy(io.Discard, channel) // until the other side has noted it
	}
	_ = channel.Close()
	if reason, _ := io.ReadAll(channel.Stderr()); err != nil && len(reason) > 0 {
		return errors.New(string(reason))
	}
	return err
}

// launched is how a task of the job's own differs from a guest.
type launched struct {
	in   *instance
	task launch.Task
}

// peerProgram applies the caller's changes to this instance's own variables.
func (in *instance) peerProgram(task launch.Task) program {
	// Without namespaces, each instance has its folders under another path.
	here := func(text []byte) string {
		if root := in.peers.gang.Root; task.Root != "" && root != "" {
			return strings.ReplaceAll(string(text), task.Root+"/", root+"/")
		}
		return string(text)
	}
	p := program{env: maps.Clone(in.command.env), dir: absolute(here(task.Dir), in.command.dir), launched: &launched{in, task}}
	for _, name := range task.Unset {
		delete(p.env, name)
	}
	for _, pair := range task.Env {
		name, value, _ := strings.Cut(here(pair), "=")
		p.env[name] = value
	}
	p.env["PWD"] = p.dir
	launch.Narrow(p.env, task.Devices)
	for _, arg := range task.Args {
		p.args = append(p.args, here(arg))
	}
	return p
}

// logPipes names those of a task's two pipes that lead into the log, each in its stream's place.
func (l *launched) logPipes(pipes []*os.File) string {
	var names [2][]string
	for own, stream := range l.task.Filed {
		if stream != nil && *stream <= logs.Stderr {
			names[*stream] = append(names[*stream], launch.PipeName(pipes[own]))
		}
	}
	return strings.Join(names[0], " ") + "," + strings.Join(names[1], " ")
}

// carry takes a task's stream to the log and the script's file, or else back to its launcher.
func (l *launched) carry(own logs.Stream, from io.Reader, back io.Writer) {
	if label := l.task.Label; label != "" {
		r, w := io.Pipe()
		defer func() { _ = r.Close() }()
		go func(from io.Reader) { _ = w.CloseWithError(launch.CopyLines(w, from, label)) }(from)
		from = r
	}
	stream := l.task.Filed[own]
	if stream == nil || *stream > logs.Stderr {
		_, _ = io.Copy(back, from) // a launcher that has gone takes its task with it
		return
	}
	from = l.in.link.masks().reader(from)
	if batch := l.in.peers.gang.Batch; batch != nil && (batch.Output != "" || batch.Error != "") {
		copied := &fileCopy{peers: l.in.peers, stream: *stream}
		defer copied.finish()
		from = io.TeeReader(from, copied)
	}
	l.in.output.copyFrom(*stream, from)
}

// fileCopy sends a task's output to the first runner, for the script's file. It never fails the log.
type fileCopy struct {
	peers   *peers
	stream  logs.Stream
	channel ssh.Channel
	err     error
}

func (c *fileCopy) Write(p []byte) (int, error) {
	if c.channel == nil && c.err == nil {
		var conn *ssh.Client
		var requests <-chan *ssh.Request
		if conn, c.err = c.peers.dial(0); c.err == nil {
			c.channel, requests, c.err = conn.OpenChannel(launch.CopyChannel, []byte{byte(c.stream)})
		}
		if c.err == nil {
			go ssh.DiscardRequests(requests)
		}
	}
	if c.err == nil {
		_, c.err = c.channel.Write(p)
	}
	return len(p), nil
}

// finish returns when the file has it all, so that the script's next line comes after.
func (c *fileCopy) finish() {
	if c.err == nil && c.channel != nil && c.channel.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.channel)
	}
}

// hears reports whether a launcher's signal is news to its task. A stop has reached it already.
func (l *launched) hears(signal syscall.Signal) bool {
	return signal != syscall.SIGTERM || l.in.link.orders.stopping.Err() == nil
}

// see sees a task to its exit, or to its launcher's end.
func (l *launched) see(ctx context.Context, t *task) {
	select {
	case <-t.exited:
	case <-ctx.Done():
		t.signalled.Store(true)
		t.hangUp()
		<-t.exited
	}
	l.in.untrack(t)
	if l.task.Sweep && !waitAtMost(t.silent, lingerTime) {
		_ = syscall.Kill(-t.pid, syscall.SIGKILL) // what holds its pipes keeps the group's number from reuse
	}
	select {
	case <-t.silent:
	case <-ctx.Done():
		waitAtMost(t.silent, lingerTime)
	}
}
