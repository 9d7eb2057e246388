package client

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/coder/websocket"
	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/internal/tunnel"
)

// runnerLink is a tunnel to an instance's runner.
type runnerLink struct {
	net.Conn
	socket *websocket.Conn
	ssh    ssh.Conn
	// reason is what the server said as it ended the tunnel.
	reason atomic.Pointer[string]
}

func (l *runnerLink) Read(into []byte) (int, error) {
	n, err := l.Conn.Read(into)
	if closed, ok := errors.AsType[websocket.CloseError](err); ok && closed.Reason != "" {
		l.reason.Store(&closed.Reason)
	}
	return n, err
}

func (l *runnerLink) Close() error { return l.socket.CloseNow() }

// ended explains a tunnel that has broken off.
func (l *runnerLink) ended() error {
	return errors.New(*cmp.Or(l.reason.Load(), new("the connection to the instance was lost")))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// openTunnel returns a tunnel that the runner is ready to serve. It outlives ctx.
func (c *Client) openTunnel(ctx context.Context, path string, query url.Values) (*runnerLink, error) {
	// The handshake goes the way of every request, with its tokens, retries and problems.
	var refusal error
	through := roundTripper(func(handshake *http.Request) (response *http.Response, _ error) {
		response, refusal = c.open(ctx, request{method: http.MethodGet, path: path, query: query, header: handshake.Header})
		return response, refusal
	})
	socket, _, err := websocket.Dial(ctx, c.address, &websocket.DialOptions{HTTPClient: &http.Client{Transport: through}})
	if err != nil {
		return nil, cmp.Or(refusal, err)
	}
	l := &runnerLink{socket: socket, Conn: websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary)}
	limited, cancel := context.WithTimeout(ctx, tunnel.Patience)
	defer cancel()
	defer context.AfterFunc(limited, func() { _ = l.Close() })()

	// The server vouches for the runner, whose key is made for this one tunnel.
	conn, channels, requests, err := ssh.NewClientConn(l, "", &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), l.ended())
	}
	l.ssh = ssh.NewClient(conn, channels, requests)
	ready, reason, err := conn.SendRequest(tunnel.ReadyRequest, true, nil)
	if err != nil || !ready {
		_ = l.Close()
		if err == nil {
			return nil, errors.New(string(reason))
		}
		return nil, cmp.Or(ctx.Err(), l.ended())
	}
	go tunnel.KeepAlive(conn)
	return l, nil
}

func (l *runnerLink) openChannel(kind string) (ssh.Channel, <-chan *ssh.Request, error) {
	channel, requests, err := l.ssh.OpenChannel(kind, nil)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, nil, errors.New(refusal.Message)
	}
	if err != nil {
		return nil, nil, l.ended()
	}
	return channel, requests, nil
}
