package server

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener in memory, so that synctest's clock governs its deadlines.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

// converse runs a client against the real Serve, in a time that passes only while both wait.
func converse(t *testing.T, handler http.HandlerFunc, client func(*testing.T, net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		go func() { _ = Serve(t.Context(), listener, handler) }()
		near, far := net.Pipe()
		listener <- far
		client(t, near)
		_ = near.Close()
		t.Cleanup(func() { time.Sleep(time.Hour) }) // for the shutdown
	})
}

func TestADribblingClientIsCutOff(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n"
	for name, c := range map[string]struct {
		opening string
		handler http.HandlerFunc
		after   time.Duration
	}{
		"its header":          {"GET / HTTP/1.1\r\nX-Slow: ", http.NotFound, headerTimeout},
		"a body that is read": {post, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) }, clientPatience},
		"a body that is left": {post, http.NotFound, clientPatience},
	} {
		t.Run(name, func(t *testing.T) {
			converse(t, c.handler, func(t *testing.T, conn net.Conn) {
				began := time.Now()
				go func() { _, _ = io.Copy(io.Discard, conn) }()
				for _, err := io.WriteString(conn, c.opening); err == nil && time.Since(began) < time.Hour; time.Sleep(time.Second) {
					_, err = io.WriteString(conn, "x")
				}
				if took := time.Since(began); took < c.after || took > c.after+5*time.Second {
					t.Errorf("it was cut off after %s, want %s", took, c.after)
				}
			})
		})
	}
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	var failure error
	converse(t, func(w http.ResponseWriter, _ *http.Request) { _, failure = w.Write(make([]byte, 1<<20)) }, func(_ *testing.T, conn net.Conn) {
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		time.Sleep(clientPatience + time.Second)
	})
	if !errors.Is(failure, os.ErrDeadlineExceeded) {
		t.Errorf("the handler got %v", failure)
	}
}

func TestASteadyClientAndASlowHandlerMayTakeAnyTime(t *testing.T) {
	converse(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Hour)
		body, _ := io.ReadAll(r.Body)
		time.Sleep(time.Hour)
		if r.Context().Err() == nil {
			_, _ = w.Write(body)
		}
	}, func(t *testing.T, conn net.Conn) {
		const steps = 10
		step := bytes.Repeat([]byte("~"), clientStep)
		_, _ = io.WriteString(conn, "POST / HTTP/1.0\r\nContent-Length: 655360\r\n\r\n")
		for range steps {
			time.Sleep(clientPatience * 3 / 4)
			_, _ = conn.Write(step)
		}
		var reply bytes.Buffer
		for err := error(nil); err == nil; time.Sleep(clientPatience * 3 / 4) {
			_, err = io.CopyN(&reply, conn, clientStep)
		}
		if got := bytes.Count(reply.Bytes(), step); got != steps {
			t.Errorf("%d of %d steps came back", got, steps)
		}
	})
}

// HTTP/2 resets a stream at its deadline, even if nothing is being written.
func TestAQuietStreamOutlastsThePatienceOverHTTP2(t *testing.T) {
	t.Parallel()
	const patience = 4 * time.Second
	server := httptest.NewUnstartedServer(cutOffSlowClients(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "first ")
		time.Sleep(patience + time.Second)
		_, _ = io.WriteString(w, "last")
	}), patience))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, err := io.ReadAll(response.Body); string(body) != "first last" || response.ProtoMajor != 2 {
		t.Errorf("got %q over %s, %v", body, response.Proto, err)
	}
}
