package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// The pause between tries doubles from the first to the last. It stays short
	// because a restarted server cannot stop a job until its runners are back.
	firstRetry = 20 * time.Millisecond
	lastRetry  = time.Second
	// patience is how long a server has to admit a runner.
	patience = 6 * wire.Heartbeat
	// After missedHeartbeats a runner leaves a replica that hangs, in time to hear
	// an order to stop from another.
	missedHeartbeats = 3
	// maxOrderBytes is far above the largest spec and gang together.
	maxOrderBytes = 32 << 20
	// maxNotices keeps a runner from flooding the job's events.
	maxNotices = 50
)

// errReleased ends a link whose work is done.
var errReleased = errors.New("released")

// refusal is a reply after which the server will never accept this runner.
type refusal struct{ status, detail string }

func (r *refusal) Error() string {
	return strings.TrimSpace("the server refused the runner: " + r.status + " " + r.detail)
}

// link is the runner's side of the wire. It holds all that the server should
// know, and says it again on each new connection.
type link struct {
	*route
	header  http.Header
	orders  *orders
	shipper *shipper
	secrets atomic.Pointer[masks]
	changed chan struct{}
	// giveUpAt bounds the tries for a first connection, and is zero after it.
	giveUpAt time.Time

	mu         sync.Mutex
	status     wire.Status
	notices    []wire.Notice
	sample     *wire.Sample
	activity   *wire.Activity
	quietSince time.Time
	stacks     *wire.Stacks
	outputSize *wire.OutputSize
	connected  time.Time // zero without a connection
}

func newLink(way *route, token string, out *output) *link {
	l := &link{
		route:   way,
		header:  http.Header{},
		orders:  newOrders(),
		changed: make(chan struct{}, 1),
	}
	l.header.Set(wire.VersionHeader, strconv.Itoa(wire.Version))
	l.header.Set(wire.TokenHeader, token)
	l.header.Set(wire.KeyHeader, rand.Text())
	l.shipper = &shipper{output: out, notify: l.notify}
	return l
}

func (l *link) update(change func(*wire.Status)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.status)
	offer(l.changed, struct{}{})
}

// notify adds to the job's events.
func (l *link) notify(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := len(l.notices) + 1
	if id == maxNotices {
		message += " Further notices from this instance are left out."
	}
	if id <= maxNotices {
		l.notices = append(l.notices, wire.Notice{ID: id, Message: l.masks().text(message)})
		offer(l.changed, struct{}{})
	}
}

// setSample leaves a sample for the next heartbeat.
func (l *link) setSample(sample wire.Sample) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sample != nil && sample.GPUs == nil {
		sample.GPUs = l.sample.GPUs
	}
	l.sample = &sample
}

// setActivity tells the server of a change, or again. Until the first, it takes the instance to be at work.
func (l *link) setActivity(activity wire.Activity, since time.Time, again bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if again || activity != *cmp.Or(l.activity, &wire.Activity{}) || activity.Quiet && !since.Equal(l.quietSince) {
		l.activity, l.quietSince = &activity, since
		offer(l.changed, struct{}{})
	}
}

func (l *link) setStacks(stacks wire.Stacks) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stacks = &stacks
	offer(l.changed, struct{}{})
}

func (l *link) setConnected(since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connected = since
}

func (l *link) connectedFor() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.connected.IsZero() {
		return 0
	}
	return time.Since(l.connected)
}

// run keeps a connection until the server releases or refuses the runner.
func (l *link) run(ctx context.Context) error {
	if err := retry(ctx, l.connect); !errors.Is(err, errReleased) {
		return err
	}
	return nil
}

func (l *link) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(patience, cancel)
	defer watchdog.Stop()

	conn, response, err := websocket.Dial(ctx, l.url+wire.ConnectPath, &websocket.DialOptions{HTTPClient: l.client, HTTPHeader: l.header})
	if err != nil {
		if response != nil {
			err = replyError(response)
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !l.giveUpAt.IsZero() && (untrusted || time.Now().After(l.giveUpAt)) {
			return &unreachable{l.url, err}
		}
		return err
	}
	l.giveUpAt = time.Time{}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxOrderBytes)
	receive := func() (order wire.Order, err error) {
		_, data, err := conn.Read(ctx)
		if err == nil {
			err = json.Unmarshal(data, &order)
		}
		if err != nil {
			return order, err
		}
		watchdog.Reset(missedHeartbeats * wire.Heartbeat)
		if order.Release {
			return order, errReleased
		}
		l.orders.take(order)
		return order, nil
	}

	first, err := receive()
	if err != nil {
		return err
	}
	l.shipper.resume(max(first.NextLine, 1))
	l.setConnected(time.Now())
	defer l.setConnected(time.Time{})

	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel()
	sender.Go(func() {
		// A Release may still wait to be read when a write fails.
		if l.send(ctx, conn) != nil && !waitAtMost(ctx.Done(), time.Second) {
			cancel()
		}
	})
	for {
		order, err := receive()
		if err != nil {
			return err
		}
		if order.NextLine > 0 {
			l.shipper.acknowledge(order.NextLine)
			offer(l.changed, struct{}{})
		}
	}
}

// send writes whatever is news to this connection, reports before lines.
func (l *link) send(ctx context.Context, conn *websocket.Conn) error {
	heartbeat := time.NewTicker(wire.Heartbeat * 4 / 5)
	defer heartbeat.Stop()
	var told progress
	for beat := false; ; {
		for _, report := range l.news(&told, beat) {
			data, err := json.Marshal(report)
			if err != nil {
				return err
			}
			if err := conn.Write(ctx, websocket.MessageText, data); err != nil {
				return err
			}
		}
		frame, wait := l.shipper.nextFrame()
		var due <-chan time.Time
		if frame != nil {
			if err := conn.Write(ctx, websocket.MessageBinary, frame); err != nil {
				return err
			}
			offer(l.changed, struct{}{})
		} else if wait > 0 {
			due = time.After(wait)
		}
		beat = false
		select {
		case <-ctx.Done():
			return nil
		case <-heartbeat.C:
			beat = true
		case <-l.changed:
		case <-l.shipper.output.changed:
		case <-due:
		}
	}
}

// progress is how much one connection has been told.
type progress struct {
	status   wire.Status
	notices  int
	activity *wire.Activity
	stacks   *wire.Stacks
	output   *wire.OutputSize
}

func (l *link) news(told *progress, heartbeat bool) []wire.Report {
	drained := l.shipper.drained()
	l.mu.Lock()
	defer l.mu.Unlock()
	var reports []wire.Report
	// Notices go first: after Drained the server may hang up.
	for _, notice := range l.notices[told.notices:] {
		reports = append(reports, wire.Report{Notice: &notice})
	}
	if l.activity != told.activity {
		activity := *l.activity
		activity.QuietFor = time.Since(l.quietSince)
		reports = append(reports, wire.Report{Activity: &activity})
	}
	if l.stacks != told.stacks {
		reports = append(reports, wire.Report{Stacks: l.stacks})
	}
	if l.outputSize != told.output {
		reports = append(reports, wire.Report{Output: l.outputSize})
	}
	l.status.Drained = l.status.Drained || drained
	if status := l.status; status != told.status {
		reports = append(reports, wire.Report{Status: &status})
	}
	*told = progress{status: l.status, notices: len(l.notices), activity: l.activity, stacks: l.stacks, output: l.outputSize}
	if heartbeat {
		reports = append(reports, wire.Report{Sample: l.sample})
		l.sample = nil
	}
	return reports
}

func replyError(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusConflict, http.StatusGone, http.StatusUpgradeRequired:
		detail, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // the status says enough
		return &refusal{status: response.Status, detail: string(detail)}
	}
	return fmt.Errorf("the server answered %s", response.Status)
}

// retry calls try until it succeeds, or fails in a way that time cannot mend.
func retry(ctx context.Context, try func(context.Context) error) error {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		began := time.Now()
		err := try(ctx)
		_, refused := errors.AsType[*refusal](err)
		_, unusable := errors.AsType[*unpackError](err)
		_, hopeless := errors.AsType[*unreachable](err)
		if err == nil || refused || hopeless || unusable || errors.Is(err, errReleased) || errors.Is(err, wire.ErrSocketGone) {
			return err
		}
		if time.Since(began) > lastRetry {
			pause = firstRetry
		}
		// The jitter spreads the runners that one restart cut off.
		if waitAtMost(ctx.Done(), pause/2+mathrand.N(pause/2)) {
			return context.Cause(ctx)
		}
	}
}

// ask makes one request, and returns the body of an answer that is OK.
func (l *link) ask(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, l.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = l.header
	response, err := l.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		return nil, replyError(response)
	}
	return response.Body, nil
}
