package runner

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
)

// How a runner reaches the server, and how its peers reach it.

const (
	// socketURL is only a form: the socket decides where requests go.
	socketURL   = "http://trainyard"
	dialTimeout = 10 * time.Second
	// defaultFirstContact outlasts a restart of the server, and ends before a
	// gang's deadline, so that the verdict can say what went wrong.
	defaultFirstContact = 5 * time.Minute
	hostsFile           = "/etc/hosts"
)

// route is the way to the server. It goes through no proxy that an image's variables name.
type route struct {
	url    string
	client *http.Client
	// from is this side's address on the latest connection.
	from atomic.Pointer[netip.Addr]
}

func openRoute(boot Boot) (*route, error) {
	transport := &http.Transport{DisableCompression: true, IdleConnTimeout: time.Second}
	r := &route{url: cmp.Or(strings.TrimRight(boot.URL, "/"), socketURL), client: &http.Client{
		Transport: transport,
		// The token and the key would follow a redirect to any host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if boot.URL == "" {
		folder, err := sandbox.OpenOutside(filepath.Dir(boot.Socket))
		transport.DialContext = func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
			err = folder.Use(func(dir *os.File) error {
				conn, err = wire.SocketIn(dir, filepath.Base(boot.Socket)).Dial(ctx)
				return err
			})
			return conn, err
		}
		return r, err
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err == nil {
			r.from.Store(new(conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()))
		}
		return conn, err
	}
	if boot.CA != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(boot.CA)) {
			return nil, errors.New("the certificates to trust for the server are not in PEM form")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return r, nil
}

// probe asks without a token, and so expects to be refused.
func (r *route) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url+wire.ConnectPath, nil)
	if err != nil {
		return err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return &unreachable{r.url, err}
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusUpgradeRequired && response.StatusCode != http.StatusUnauthorized {
		return &unreachable{r.url, fmt.Errorf("what answers there says %s, and is no Trainyard server", response.Status)}
	}
	return nil
}

// unreachable is a server that a runner has never reached.
type unreachable struct {
	url   string
	cause error
}

func (u *unreachable) Error() string {
	return fmt.Sprintf("the runner cannot reach the server at %s, which --runner-url sets: %v", u.url, u.cause)
}

// endpoint says where peers reach this instance.
func (in *instance) endpoint(ports []int) (*wire.Endpoint, error) {
	boot := in.boot
	if !boot.hosted() {
		return &wire.Endpoint{Host: in.sandbox.Host(), Address: "127.0.0.1", Ports: ports}, nil
	}
	address := "127.0.0.1"
	switch from := in.link.from.Load(); {
	case boot.Address != "":
		address = boot.Address
	case boot.Interface != "":
		found, err := addressOn(boot.Interface)
		if err != nil {
			return nil, &startError{code: 1, message: err.Error(), advice: "Ask an admin to check the pool's network interface."}
		}
		address = found.String()
	case from != nil:
		address = from.String()
	}
	host := boot.Host
	if host == "" && boot.WriteHosts {
		host, _ = os.Hostname() // or else the address serves
	}
	return &wire.Endpoint{Host: cmp.Or(host, address), Address: address, Ports: ports}, nil
}

// addressOn returns this machine's address on an interface, or in a network. IPv4 goes first.
func addressOn(where string) (netip.Addr, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return netip.Addr{}, err
	}
	network, _ := netip.ParsePrefix(where) // a name makes one that contains nothing
	var found []netip.Addr
	for _, device := range interfaces {
		addresses, _ := device.Addrs() // it may have gone meanwhile
		for _, given := range addresses {
			prefix, err := netip.ParsePrefix(given.String())
			if address := prefix.Addr(); err == nil && !address.IsLinkLocalUnicast() && (device.Name == where || network.Contains(address)) {
				found = append(found, address)
			}
		}
	}
	if len(found) == 0 {
		return netip.Addr{}, fmt.Errorf("this node has no address on %s", where)
	}
	return slices.MinFunc(found, netip.Addr.Compare), nil
}

// nameGang adds the gang's names to a hosts file. Where it may not, it returns
// the gang with addresses in place of names.
func nameGang(path string, gang []wire.Peer) []wire.Peer {
	var lines strings.Builder
	for _, peer := range gang {
		if peer.Host != peer.Address {
			lines.WriteString("\n" + peer.Address + " " + peer.Host)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.WriteString(lines.String() + "\n")
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		gang = slices.Clone(gang)
		for i := range gang {
			gang[i].Host = gang[i].Address
		}
	}
	return gang
}
