package client

import (
	"cmp"
	"context"
	"net"
	"strconv"

	"github.com/trainyard/trainyard/internal/tunnel"
)

// Forward is an open way to one port of an instance.
type Forward struct{ link *runnerLink }

// Forward opens a way to a port on which one of an instance's processes listens.
// An empty instance means the first that runs. The context covers only the opening.
func (c *Client) Forward(ctx context.Context, workspace string, id int64, instance string, port int) (*Forward, error) {
	link, err := c.openTunnel(ctx, jobPath(workspace, id)+"/port-forward", queryOf("instance", instance, "port", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	return &Forward{link}, nil
}

// Serve joins the listener's connections to the port until ctx or the forward
// ends, and closes both. It calls refused for each one that the instance does not take.
func (f *Forward) Serve(ctx context.Context, listener *net.TCPListener, refused func(error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer f.Close()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		_ = f.link.ssh.Wait() // the link knows the reason
		cancel(f.link.ended())
	}()
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		go func() {
			channel, requests, err := f.link.openChannel(tunnel.PortChannel)
			if err != nil {
				refused(err)
				_ = conn.Close()
				return
			}
			tunnel.Join(conn, channel, requests)
		}()
	}
}

// Close ends the forward and its connections.
func (f *Forward) Close() { _ = f.link.Close() }
