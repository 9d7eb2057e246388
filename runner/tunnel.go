package runner

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/internal/tunnel"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// maxTunnels is far above a team's shells and forwards in one instance.
	maxTunnels = 32
	// maxForwarded bounds a tunnel's connections, each of which may hold 2 MB in the runner.
	maxForwarded = 256
)

// serveTunnels answers the server's tunnels, and ends them all with ctx.
func (in *instance) serveTunnels(ctx context.Context) {
	var open atomic.Int32
	for {
		select {
		case <-ctx.Done():
			return
		case order := <-in.link.orders.tunnels:
			go in.answer(ctx, order, &open)
		}
	}
}

// answer dials back, so that logs and orders never wait behind a tunnel. After
// a failure here the order comes again, for as long as the user waits.
func (in *instance) answer(ctx context.Context, order wire.Tunnel, open *atomic.Int32) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(tunnel.Patience, cancel)
	defer watchdog.Stop()
	socket, _, err := websocket.Dial(ctx, in.link.url+wire.TunnelPath+order.ID, &websocket.DialOptions{HTTPClient: in.link.client, HTTPHeader: in.link.header})
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = socket.CloseNow() })
	conn, channels, requests, err := handshake(ctx, socket)
	if err != nil {
		return
	}
	watchdog.Stop()
	go tunnel.KeepAlive(conn)

	var refusal error
	defer open.Add(-1)
	if open.Add(1) > maxTunnels {
		refusal = fmt.Errorf("the instance has %d shells, commands and forwards open, which is the limit; end one", maxTunnels)
	}
	// The server goes by what the job's owner is now, and this by what they were at the start.
	if in.boot.Trusted && !order.Admin {
		refusal = errors.New("this job was started by an account admin and sees the whole machine, so only an account admin may enter it")
	}
	go answerRequests(requests, order, refusal)

	places := make(chan struct{}, maxForwarded)
	for channel := range channels {
		switch kind := channel.ChannelType(); {
		case refusal != nil:
			_ = channel.Reject(ssh.Prohibited, refusal.Error())
		case kind == tunnel.TaskChannel && order.Task != nil:
			go in.tasks.serveTask(ctx, channel, in.guestProgram(order.Task))
			order.Task = nil // one audit row, one task
		case kind == tunnel.PortChannel && order.Port != 0:
			go forward(ctx, channel, order.Port, places)
		default:
			_ = channel.Reject(ssh.Prohibited, "the tunnel was not opened for that")
		}
	}
}

func handshake(ctx context.Context, socket *websocket.Conn) (ssh.Conn, <-chan ssh.NewChannel, <-chan *ssh.Request, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, nil, nil, err
	}
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	return ssh.NewServerConn(websocket.NetConn(ctx, socket, websocket.MessageBinary), config)
}

func answerRequests(requests <-chan *ssh.Request, order wire.Tunnel, refusal error) {
	for request := range requests {
		err := refusal
		if err == nil && request.Type == tunnel.ReadyRequest && order.Port != 0 {
			_, err = ownAddresses(order.Port)
		}
		if err != nil {
			_ = request.Reply(false, []byte(err.Error()))
		} else {
			_ = request.Reply(request.Type == tunnel.ReadyRequest, nil)
		}
	}
}
