// Package sshlogin keeps one SSH connection to a host whose key it has checked,
// and runs commands and opens sockets through it.
package sshlogin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	loginTimeout = 20 * time.Second
	// loginRest spaces failed logins, since sites ban addresses that repeat them.
	loginRest = 2 * time.Second
	// keepAlive is how often a connection is tried, and how long it has to answer.
	keepAlive = 20 * time.Second
	// maxCommands is below OpenSSH's MaxSessions of 10, which counts sessions that are still closing.
	maxCommands = 6
)

// Client logs in when first used, and again after the connection is lost.
type Client struct {
	ctx      context.Context
	address  string
	key      ssh.PublicKey
	settings ssh.ClientConfig
	commands chan struct{}

	mu     sync.Mutex
	latest *login
}

// login is one try. Its other fields may be read once done is closed.
type login struct {
	done   chan struct{}
	client *ssh.Client
	err    error
}

// New reaches nothing yet. The client hangs up when ctx ends.
func New(ctx context.Context, config Config) (*Client, error) {
	signer, err := parseKey(config.Key)
	if err != nil {
		return nil, err
	}
	hosts, err := parseHostKeys(config.HostKeys)
	if err != nil {
		return nil, err
	}
	return &Client{
		ctx: ctx, address: withPort(config.Address), key: signer.PublicKey(), commands: make(chan struct{}, maxCommands),
		settings: ssh.ClientConfig{
			User: config.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
			HostKeyCallback: hosts.check, HostKeyAlgorithms: hosts.algorithms(),
		},
	}, nil
}

// Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a line in the user's shell; see quote.Words. stdin may be nil. An error
// means that nobody knows whether the command ran, or still runs.
func (c *Client) Run(ctx context.Context, line string, stdin io.Reader) (Result, error) {
	select {
	case c.commands <- struct{}{}:
		defer func() { <-c.commands }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	session, err := open(ctx, c, newSession)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = session.Close() }()
	var stdout, stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = stdin, &stdout, &stderr
	ended := make(chan error, 1)
	go func() { ended <- session.Run(line) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		_ = session.Signal(ssh.SIGKILL) // not every server passes it on
		return Result{}, fmt.Errorf("%s: %w", c.address, ctx.Err())
	}
	result := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok && exit.Signal() == "" {
		result.Status = exit.ExitStatus()
	} else if err != nil && !errors.Is(err, io.EOF) { // EOF: it succeeded without reading all its input
		return result, fmt.Errorf("%s: %w", c.address, err)
	}
	return result, nil
}

// newSession waits a little for a host that is at its MaxSessions.
func newSession(client *ssh.Client) (*ssh.Session, error) {
	for wait := time.Millisecond; ; wait *= 2 {
		session, err := client.NewSession()
		if _, full := errors.AsType[*ssh.OpenChannelError](err); !full || wait > 3*time.Second {
			return session, err
		}
		time.Sleep(wait)
	}
}

// Dial connects from the host, to a "unix" socket's path or a "tcp" address.
// The connection has no deadlines.
func (c *Client) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return open(ctx, c, func(client *ssh.Client) (net.Conn, error) { return client.Dial(network, address) })
}

// open opens a channel. Nothing has run if that fails, so a dead connection is replaced once.
func open[T io.Closer](ctx context.Context, c *Client, channel func(*ssh.Client) (T, error)) (none T, err error) {
	type outcome struct {
		value T
		err   error
	}
	for range 2 {
		var current *login
		if current, err = c.connect(ctx); err != nil {
			return none, err
		}
		opened := make(chan outcome)
		go func() {
			value, err := channel(current.client)
			select {
			case opened <- outcome{value, err}:
			case <-ctx.Done():
				if err == nil {
					_ = value.Close()
				}
			}
		}()
		select {
		case got := <-opened:
			if err = got.err; err == nil {
				return got.value, nil
			}
		case <-ctx.Done():
			return none, fmt.Errorf("%s: %w", c.address, ctx.Err())
		}
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			break
		}
		c.drop(current)
	}
	return none, fmt.Errorf("%s: %w", c.address, err)
}

func (c *Client) connect(ctx context.Context) (*login, error) {
	c.mu.Lock()
	if c.latest == nil {
		c.latest = &login{done: make(chan struct{})}
		go c.keep(c.latest)
	}
	current := c.latest
	c.mu.Unlock()
	select {
	case <-current.done:
		return current, current.err
	case <-ctx.Done():
		return nil, fmt.Errorf("log in to %s: %w", c.address, ctx.Err())
	}
}

func (c *Client) drop(old *login) {
	c.mu.Lock()
	if c.latest == old {
		c.latest = nil
	}
	c.mu.Unlock()
	if old.client != nil {
		_ = old.client.Close()
	}
}

// keep logs in, and drops the connection when it stops answering.
func (c *Client) keep(l *login) {
	defer c.drop(l)
	l.client, l.err = c.logIn()
	close(l.done)
	rest := keepAlive
	if l.err != nil {
		rest = loginRest
	}
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(rest):
		}
		if l.err != nil {
			return
		}
		silence := time.AfterFunc(keepAlive, func() { c.drop(l) })
		_, _, err := l.client.SendRequest("keepalive@openssh.com", true, nil)
		if silence.Stop(); err != nil {
			return
		}
	}
}

func (c *Client) logIn() (*ssh.Client, error) {
	ctx, cancel := context.WithTimeout(c.ctx, loginTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return nil, fmt.Errorf("reach %s over SSH: %w", c.address, err)
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	connection, channels, requests, err := ssh.NewClientConn(socket, c.address, &c.settings)
	if unknown, ok := errors.AsType[*HostKeyError](err); ok {
		return nil, unknown
	}
	switch {
	case err == nil:
		return ssh.NewClient(connection, channels, requests), nil
	case strings.Contains(err.Error(), "unable to authenticate"): // the library has no type for it
		return nil, &KeyError{
			Address: c.address, User: c.settings.User, Fingerprint: ssh.FingerprintSHA256(c.key),
			PublicKey: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(c.key))),
		}
	case ctx.Err() != nil:
		err = ctx.Err()
	}
	return nil, fmt.Errorf("log in to %s: %w", c.address, err)
}
