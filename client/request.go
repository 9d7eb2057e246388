package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	apiPath = "/api/v1"
	// maxProblemBytes bounds what is read of an error, which a proxy may have written.
	maxProblemBytes = 4 << 20
	firstPause      = 100 * time.Millisecond
	longestPause    = 3 * time.Second
)

// UnreachableError is a call that got no whole answer from the server.
type UnreachableError struct {
	Address string
	Err     error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("no answer from the server at %s: %v", e.Address, e.Err)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// IsTemporary reports whether an error says that the server is away, so that
// the same call may succeed later.
func IsTemporary(err error) bool {
	if _, ok := errors.AsType[*UnreachableError](err); ok {
		return true
	}
	return HasStatus(err, http.StatusBadGateway) || HasStatus(err, http.StatusServiceUnavailable) ||
		HasStatus(err, http.StatusGatewayTimeout)
}

// HasStatus reports whether an error is a *Problem with the HTTP status.
func HasStatus(err error, status int) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Status == status
}

// request is one call of the API.
type request struct {
	method string
	path   string // below the server's address, escaped
	query  url.Values
	header http.Header
	// body is sent as JSON, and raw as it is.
	body any
	raw  *io.SectionReader
	// repeatable marks a POST that does no harm when it arrives twice.
	repeatable bool
	// anonymous marks a call that takes no token.
	anonymous bool
}

func workspacePath(workspace string) string {
	return apiPath + "/workspaces/" + url.PathEscape(workspace)
}

func jobPath(workspace string, id int64) string {
	return workspacePath(workspace) + "/jobs/" + strconv.FormatInt(id, 10)
}

// queryOf makes a query from pairs of key and value, leaving out empty values.
func queryOf(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Add(pairs[i], pairs[i+1])
		}
	}
	return query
}

// positive writes a number for queryOf, which leaves out 0.
func positive(number int) string {
	if number == 0 {
		return ""
	}
	return strconv.Itoa(number)
}

// call makes a request and reads its JSON answer.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var answer T
	err := c.retry(ctx, r, func(response *http.Response) error {
		data, err := io.ReadAll(response.Body)
		_ = response.Body.Close() // the read has told whether the answer was whole
		if err != nil {
			return c.unreachable(ctx, err)
		}
		if err := json.Unmarshal(data, &answer); err != nil {
			return fmt.Errorf("the answer from %s is not what a Trainyard server sends; check the address: %w", c.address, err)
		}
		return nil
	})
	return answer, err
}

// do makes a request whose answer has no content.
func (c *Client) do(ctx context.Context, r request) error {
	return c.retry(ctx, r, func(response *http.Response) error { return response.Body.Close() })
}

// open makes a request and returns its successful answer, whose body the caller closes.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	var opened *http.Response
	err := c.retry(ctx, r, func(response *http.Response) error {
		opened = response
		return nil
	})
	return opened, err
}

// retry sends a request until it is answered, for as long as that is safe.
func (c *Client) retry(ctx context.Context, r request, read func(*http.Response) error) error {
	mayHaveArrived := false
	for failures := 0; ; failures++ {
		response, err := c.sendSignedIn(ctx, r)
		if err == nil {
			err = read(response)
		}
		if mayHaveArrived && r.method == http.MethodDelete && HasStatus(err, http.StatusNotFound) {
			return nil // the earlier try deleted it
		}
		if !IsTemporary(err) || failures >= c.retries {
			return err
		}
		if dial, ok := errors.AsType[*net.OpError](err); !ok || dial.Op != "dial" {
			mayHaveArrived = true
		} else if dial.Timeout() {
			return err // the user has waited long enough already
		}
		if mayHaveArrived && r.method == http.MethodPost && !r.repeatable {
			return err
		}
		if err := pause(ctx, failures); err != nil {
			return err
		}
	}
}

// pause waits before the next try, longer after each failure. The jitter keeps
// the clients of a restarted server from returning all at once.
func pause(ctx context.Context, failures int) error {
	limit := min(firstPause<<min(failures, 10), longestPause)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(limit/2 + rand.N(limit/2)):
		return nil
	}
}

// send makes one try.
func (c *Client) send(ctx context.Context, r request, token string) (*http.Response, error) {
	body, err := r.content()
	if err != nil {
		return nil, err
	}
	target := c.address + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target, body)
	if err != nil {
		return nil, err
	}
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if r.raw != nil {
		outgoing.Header.Set("Content-Type", "application/octet-stream")
		outgoing.ContentLength = r.raw.Size()
	}
	if token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+token)
	}
	outgoing.Header.Set("User-Agent", "trainyard-go")
	maps.Copy(outgoing.Header, r.header)

	response, err := c.http.Do(outgoing)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = response.Body.Close() }()
		return nil, c.problemIn(response)
	}
	return response, nil
}

func (r request) content() (io.Reader, error) {
	switch {
	case r.raw != nil:
		return io.NewSectionReader(r.raw, 0, r.raw.Size()), nil // each try reads from the start
	case r.body != nil:
		data, err := json.Marshal(r.body)
		return bytes.NewReader(data), err
	default:
		return nil, nil
	}
}

// unreachable describes a broken connection, unless the caller broke it.
func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return &UnreachableError{Address: c.address, Err: err}
}

// problemIn reads a refusal, or makes one for an answer that is not Trainyard's.
func (c *Client) problemIn(response *http.Response) *Problem {
	var problem Problem
	err := json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes)).Decode(&problem)
	if err != nil || problem.Code == "" || problem.Detail == "" {
		problem = Problem{Title: http.StatusText(response.StatusCode), Code: "unexpected_answer"}
		problem.Detail = fmt.Sprintf("%s answered %s; check that a Trainyard server runs there", c.address, strings.TrimSpace(response.Status))
		if location := response.Header.Get("Location"); location != "" {
			problem.Detail = fmt.Sprintf("%s redirects to %s; use the server's final address", c.address, location)
		}
	}
	problem.Status = response.StatusCode
	return &problem
}
