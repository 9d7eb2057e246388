package server

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// A client may take hours over a body or a reply, but has clientPatience for each
// clientStep of it: 1 kB a second, which any working link beats.
const (
	clientStep     = 64 << 10
	clientPatience = time.Minute
)

// cutOffSlowClients bounds every wait for a client, and counts none of the handler's own time.
func cutOffSlowClients(next http.Handler, patience time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w, connection: http.NewResponseController(w), patience: patience, unread: r.ContentLength != 0}
		if x.unread {
			r = r.WithContext(r.Context()) // net/http needs to see its own body
			r.Body = &pacedBody{ReadCloser: r.Body, exchange: x}
		}
		defer func() {
			if !x.hijacked {
				x.limitWrite(time.Now().Add(patience)) // for what net/http has buffered
			}
		}()
		next.ServeHTTP(x, r)
	})
}

// exchange is a reply whose deadlines stand only during a wait, since HTTP/2 enforces them at any time.
// Setting one fails only on a connection that is closed, which the wait then reports.
type exchange struct {
	http.ResponseWriter
	connection *http.ResponseController
	patience   time.Duration
	hijacked   bool

	mutex sync.Mutex
	// unread says that some of the request's body is still to come.
	unread bool
	// readBy is a handler's own deadline for that, if it has one.
	readBy time.Time
}

func (x *exchange) limitRead(deadline time.Time) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if !x.readBy.IsZero() && x.readBy.Before(deadline) {
		deadline = x.readBy
	}
	if x.unread {
		_ = x.connection.SetReadDeadline(deadline)
	}
}

// limitWrite also limits reading: before it answers, net/http waits for a body that the handler has left.
func (x *exchange) limitWrite(deadline time.Time) {
	x.limitRead(deadline)
	_ = x.connection.SetWriteDeadline(deadline)
}

func (x *exchange) Write(data []byte) (written int, err error) {
	defer x.limitWrite(time.Time{})
	for {
		x.limitWrite(time.Now().Add(x.patience))
		n, err := x.ResponseWriter.Write(data[written:min(written+clientStep, len(data))])
		if written += n; err != nil || written == len(data) {
			return written, err
		}
	}
}

func (x *exchange) Flush() {
	defer x.limitWrite(time.Time{})
	x.limitWrite(time.Now().Add(x.patience))
	_ = x.connection.Flush() // a failure ends the request's context
}

// Hijack leaves a WebSocket to its own heartbeats.
func (x *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := x.connection.Hijack()
	x.hijacked = err == nil
	return conn, buffers, err
}

// SetReadDeadline lets a handler be less patient.
func (x *exchange) SetReadDeadline(deadline time.Time) error {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.readBy = deadline
	return nil
}

// pacedBody fails once a step of it has kept the server waiting for too long.
type pacedBody struct {
	io.ReadCloser
	exchange *exchange
	// got and waited are of the current step.
	got    int
	waited time.Duration
}

func (b *pacedBody) Read(into []byte) (int, error) {
	x, began := b.exchange, time.Now()
	x.limitRead(began.Add(x.patience - b.waited))
	n, err := b.ReadCloser.Read(into)
	if b.got, b.waited = b.got+n, b.waited+time.Since(began); b.got >= clientStep {
		b.got, b.waited = 0, 0
	}
	if err == nil || err == io.EOF { // after a failure the deadline stays, so that nothing waits for the rest
		x.limitRead(time.Time{})
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.unread = x.unread && err == nil
	return n, err
}
