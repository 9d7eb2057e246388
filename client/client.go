// Package client is the Go client of Trainyard's REST API, and the one
// definition of the types that the API sends and takes.
//
// A refusal by the server is a *Problem, and a server that gave no answer is an
// *UnreachableError. Calls that are safe to repeat are retried for a moment.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Client calls one server as one user. It is safe for concurrent use.
type Client struct {
	address    string
	credential *credential
	roots      *x509.CertPool
	http       *http.Client
	retries    int
}

// Option changes how a Client works.
type Option func(*Client)

const (
	// defaultRetries rides out a dropped connection, and still reports a server
	// that is down in under two seconds.
	defaultRetries = 4
	// answerTimeout is how long a server may take to begin its answer. It is
	// above the longest wait that the client asks for.
	answerTimeout = 2 * time.Minute
)

// WithHTTPClient makes requests through the given client. It must have no
// Timeout, which would cut downloads and followed logs; use contexts instead.
func WithHTTPClient(httpClient *http.Client) Option {
	return func(c *Client) { c.http = httpClient }
}

// WithRootCAs trusts these authorities in place of the system's. It has no
// effect beside WithHTTPClient.
func WithRootCAs(roots *x509.CertPool) Option {
	return func(c *Client) { c.roots = roots }
}

// WithRetries sets how often a call that is safe to repeat is tried again.
func WithRetries(retries int) Option {
	return func(c *Client) { c.retries = retries }
}

// New returns a client of the server at an address such as
// https://trainyard.example.com. Only Login, Refresh and Info work without a token.
func New(address, token string, options ...Option) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" ||
		parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, fmt.Errorf("the server's address must look like http://HOST:PORT or https://HOST, not %q", address)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("the token holds a space or another character that no token has; copy it again, without the word Bearer")
	}
	c := &Client{address: strings.TrimRight(parsed.String(), "/"), credential: &credential{token: token}, retries: defaultRetries}
	for _, option := range options {
		option(c)
	}
	if c.http == nil {
		c.http = defaultHTTPClient(c.roots)
	}
	return c, nil
}

// Address returns the server's address, without a slash at the end.
func (c *Client) Address() string { return c.address }

func defaultHTTPClient(roots *x509.CertPool) *http.Client {
	transport := http.DefaultTransport
	if standard, ok := transport.(*http.Transport); ok {
		standard = standard.Clone()
		standard.ResponseHeaderTimeout = answerTimeout
		if roots != nil {
			standard.TLSClientConfig = &tls.Config{RootCAs: roots}
		}
		transport = standard
	}
	// Following a redirect would turn a POST into a GET that seems to succeed.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
}

// patient returns the client without answerTimeout, for a call that takes as long as its work.
func (c *Client) patient() *Client {
	standard, ok := c.http.Transport.(*http.Transport)
	if !ok {
		return c
	}
	copied, httpClient, transport := *c, *c.http, standard.Clone()
	transport.ResponseHeaderTimeout, transport.DisableKeepAlives = 0, true
	httpClient.Transport, copied.http = transport, &httpClient
	return &copied
}
