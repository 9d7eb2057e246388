package docker

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

const (
	defaultSocket = "/var/run/docker.sock"
	dialTimeout   = 10 * time.Second
	// idleConnections spares a burst of starts a handshake for each call.
	idleConnections = 16
)

// address is where one daemon listens.
type address struct {
	// name is the node's.
	name   string
	scheme string
	// host has a port, and is empty for a socket on this machine.
	host, user, socket string
}

func parseHosts(hosts []string) ([]address, error) {
	if len(hosts) > maxHosts {
		return nil, fmt.Errorf("has %d hosts, and the limit is %d", len(hosts), maxHosts)
	}
	var addresses []address
	for i, text := range hosts {
		next, err := parseHost(strings.TrimSpace(text))
		if err != nil {
			// By number, since a wrong one may hold a password.
			return nil, fmt.Errorf("has a wrong entry, number %d: %w", i+1, err)
		}
		if slices.ContainsFunc(addresses, func(a address) bool { return a.host == next.host && a.socket == next.socket }) {
			return nil, fmt.Errorf("has the host of %s twice, whose GPUs would be given out twice", next.name)
		}
		if slices.ContainsFunc(addresses, func(a address) bool { return a.name == next.name }) {
			return nil, fmt.Errorf("has two hosts named %s; put NAME= before each", next.name)
		}
		addresses = append(addresses, next)
	}
	return addresses, nil
}

func parseHost(text string) (a address, err error) {
	if name, rest, named := strings.Cut(text, "="); named && !strings.Contains(name, "://") {
		if a.name, text = name, rest; !matches(`^[a-zA-Z0-9][\w.-]{0,62}$`, name) {
			return a, errors.New("a name has up to 63 letters, digits, dots, dashes and underscores")
		}
	}
	wrong := errors.New("write ssh://USER@HOST, tcp://HOST:2376 or unix:///PATH")
	parsed, err := url.Parse(text)
	if err != nil || parsed.RawQuery+parsed.Fragment != "" {
		return a, wrong
	}
	if _, has := parsed.User.Password(); has {
		return a, errors.New("passwords are not used; give ssh_key or tls_key")
	}
	a.scheme, a.name = parsed.Scheme, cmp.Or(a.name, parsed.Hostname(), "docker")
	socket := strings.TrimSuffix(parsed.Path, "/")
	switch {
	case a.scheme == "unix" && parsed.Host == "" && socket != "":
		a.socket = socket
	case a.scheme == "tcp" && parsed.Hostname() != "" && socket == "" && parsed.User == nil:
		a.host = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "2376"))
	case a.scheme == "ssh":
		a.socket = cmp.Or(socket, defaultSocket)
		a.user, a.host, err = sshlogin.ParseTarget(parsed.User.Username() + "@" + parsed.Host)
	default:
		err = wrong
	}
	return a, err
}

// ownDocker returns the daemon of a pool that names none: the one that the docker command would use.
func ownDocker(dockerHost string) ([]address, error) {
	addresses, err := parseHosts([]string{cmp.Or(dockerHost, "unix://"+defaultSocket)})
	if err != nil || addresses[0].scheme != "unix" {
		return nil, errors.New("the server's DOCKER_HOST is not a unix:// socket; name the pool's servers in hosts")
	}
	return addresses, nil
}

// tlsConfig also names the setting that is wrong. There is no plain TCP: whoever reaches such a daemon is root on its host.
func (s *Settings) tlsConfig() (config *tls.Config, field string, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if s.TLSCA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(s.TLSCA)) {
			return nil, "tls_ca", errors.New("must be the text of a PEM certificate, not its file's name")
		}
	}
	if !strings.Contains(s.TLSCert, "BEGIN CERTIFICATE") {
		return nil, "tls_cert", errors.New("must be the text of a PEM certificate: tcp:// hosts are reached only with TLS")
	}
	pair, err := tls.X509KeyPair([]byte(s.TLSCert), []byte(s.TLSKey))
	if err != nil {
		return nil, "tls_key", errors.New("must be the PEM key of tls_cert, without a passphrase")
	}
	config.Certificates = []tls.Certificate{pair}
	return config, "", nil
}

// connect returns a client that connects when it is used, and reads no variable and no file.
func (a address) connect(ctx context.Context, s *Settings) (*client.Client, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, "unix", a.socket) }
	switch a.scheme {
	case "tcp":
		config, field, err := s.tlsConfig()
		if err != nil {
			return nil, fmt.Errorf("%s %w", field, err)
		}
		secure := &tls.Dialer{NetDialer: dialer, Config: config}
		dial = func(ctx context.Context) (net.Conn, error) { return secure.DialContext(ctx, "tcp", a.host) }
	case "ssh":
		login, err := sshlogin.New(ctx, sshlogin.Config{Address: a.host, User: a.user, Key: s.SSHKey, HostKeys: s.SSHHostKeys})
		if err != nil {
			return nil, err
		}
		dial = func(ctx context.Context) (net.Conn, error) { return login.Dial(ctx, "unix", a.socket) }
	}
	transport := &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute,
	}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	return client.New(client.WithHost("tcp://"+client.DummyHost), client.WithScheme("http"),
		client.WithHTTPClient(&http.Client{Transport: markingTransport{transport}, CheckRedirect: client.CheckRedirect}))
}

// unreached is a call that got no answer. It hides its cause from Docker's
// client, which would replace it with a guess.
type unreached struct{ cause error }

func (u *unreached) Error() string { return "no answer" }

type markingTransport struct{ http.RoundTripper }

func (t markingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, &unreached{err}
	}
	return response, nil
}

// unanswered tells a lost connection from the daemon's own refusal.
func unanswered(err error) bool {
	_, noAnswer := errors.AsType[*unreached](err)
	_, broken := errors.AsType[*net.OpError](err)
	return noAnswer || broken || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// plain returns an error without the client's wrapping.
func plain(err error) error {
	if lost, ok := errors.AsType[*unreached](err); ok {
		return lost.cause
	}
	return err
}

func words(err error) string {
	return strings.ReplaceAll(plain(err).Error(), "Error response from daemon: ", "")
}
