// Package wiretest is the server's side of the wire, in memory, for tests of
// runners and engines.
package wiretest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/wire"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 2 * time.Minute

// Server accepts the runners that it has been told to expect.
type Server struct {
	mu      sync.Mutex
	runners map[string]*Runner
}

// Runner is the server's view of one runner.
type Runner struct {
	Token string
	// Code serves wire.CodePath.
	Code http.HandlerFunc
	// LoseAcks hangs up after each stored batch.
	LoseAcks bool

	server     *Server
	assignment wire.Assignment
	gang       []*Runner
	key        string
	stop       *wire.Stop
	conn       *websocket.Conn
	state      State
}

// State is all that a runner has told the server.
type State struct {
	wire.Status
	Lines, Open []logs.Line
	Notices     []string
	Sample      *wire.Sample
	Output      *wire.OutputSize
	// Keys counts the different keys that came with the token: one per runner started.
	Keys int
}

// Text returns the text of the stored lines.
func (s State) Text() []string {
	text := make([]string, len(s.Lines))
	for i, line := range s.Lines {
		text[i] = string(line.Text)
	}
	return text
}

// Expect registers a gang, in rank order. Set the runners' fields before they connect.
func (s *Server) Expect(assignments ...wire.Assignment) []*Runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runners == nil {
		s.runners = map[string]*Runner{}
	}
	gang := make([]*Runner, len(assignments))
	for i, assignment := range assignments {
		gang[i] = &Runner{Token: rand.Text(), server: s, assignment: assignment, gang: gang}
		s.runners[gang[i].Token] = gang[i]
	}
	return gang
}

// Serve serves until the test ends, or until crash cuts every connection.
func (s *Server) Serve(t testing.TB, listener net.Listener) (crash func()) {
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{Handler: s, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }()
	crash = func() {
		_ = server.Close()
		_ = listener.Close()
		cancel()
	}
	t.Cleanup(crash)
	return crash
}

func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if strings.HasPrefix(request.URL.Path, wire.ProgramPath) {
		self, _ := os.Executable() // a test's binary is its runner
		http.ServeFile(w, request, self)
		return
	}
	r, status := s.admit(request.Header)
	switch {
	case r == nil:
		http.Error(w, "not for this runner", status)
	case request.URL.Path == wire.CodePath:
		r.Code(w, request)
	default:
		if conn, err := websocket.Accept(w, request, nil); err == nil {
			defer func() { _ = conn.CloseNow() }()
			r.converse(request.Context(), conn)
		}
	}
}

func (s *Server) admit(header http.Header) (*Runner, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, key := s.runners[header.Get(wire.TokenHeader)], header.Get(wire.KeyHeader)
	switch {
	case r == nil || key == "":
		return nil, http.StatusUnauthorized
	case r.key == "":
		r.key, r.state.Keys = key, 1
	case r.key != key:
		r.state.Keys++
		return nil, http.StatusConflict
	}
	return r, http.StatusOK
}

func (r *Runner) converse(ctx context.Context, conn *websocket.Conn) {
	conn.SetReadLimit(logs.MaxBatchBytes)
	r.server.mu.Lock()
	r.conn, r.state.Open = conn, nil
	r.send(wire.Order{Assignment: &r.assignment, NextLine: r.nextLine(), Gang: r.peers(), Stop: r.stop})
	r.server.mu.Unlock()
	for {
		kind, data, err := conn.Read(ctx)
		if err != nil || !r.receive(kind, data) {
			return
		}
	}
}

func (r *Runner) receive(kind websocket.MessageType, data []byte) (goOn bool) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	if kind == websocket.MessageBinary {
		batch, err := logs.DecodeBatch(data)
		if err != nil || batch.First > r.nextLine() {
			panic("wiretest: the runner sent a malformed batch, or skipped lines")
		}
		known := min(r.nextLine()-batch.First, int64(len(batch.Lines)))
		r.state.Lines, r.state.Open = append(r.state.Lines, batch.Lines[known:]...), batch.Open
		if !r.LoseAcks {
			r.send(wire.Order{NextLine: r.nextLine()})
		}
		return !r.LoseAcks
	}
	var report wire.Report
	if err := json.Unmarshal(data, &report); err != nil {
		panic("wiretest: the runner sent a malformed report")
	}
	if report.Notice != nil && report.Notice.ID > len(r.state.Notices) {
		r.state.Notices = append(r.state.Notices, report.Notice.Message)
	}
	if report.Output != nil {
		r.state.Output = report.Output
	}
	if report.Sample != nil {
		r.state.Sample = report.Sample
	}
	if report.Status != nil {
		wasReady := r.state.Ready != nil
		r.state.Status = *report.Status
		if peers := r.peers(); peers != nil && !wasReady {
			for _, member := range r.gang {
				member.send(wire.Order{Gang: peers})
			}
		}
	}
	r.send(wire.Order{Release: r.state.Drained && r.state.Exit != nil})
	return true
}

func (r *Runner) nextLine() int64 { return int64(len(r.state.Lines)) + 1 }

// peers returns the gang once all of it is ready.
func (r *Runner) peers() []wire.Peer {
	var peers []wire.Peer
	for rank, member := range r.gang {
		if member.state.Ready == nil {
			return nil
		}
		peers = append(peers, wire.Peer{Name: member.assignment.Instance, Role: "worker", Index: rank, Rank: rank, Endpoint: *member.state.Ready})
	}
	return peers
}

func (r *Runner) send(order wire.Order) {
	if data, err := json.Marshal(order); err == nil && r.conn != nil {
		_ = r.conn.Write(context.Background(), websocket.MessageText, data) // the next connection hears it again
	}
}

// Stop orders a stop, now and on every later connection.
func (r *Runner) Stop(grace time.Duration) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.stop = &wire.Stop{Grace: grace}
	r.send(wire.Order{Stop: r.stop})
}

// Forget makes the server refuse the runner from now on.
func (r *Runner) Forget() {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	delete(r.server.runners, r.Token)
	if r.conn != nil {
		go func(conn *websocket.Conn) { _ = conn.CloseNow() }(r.conn)
	}
}

// State returns what the runner has said so far.
func (r *Runner) State() State {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return r.state
}

// Await waits until the runner's state meets a condition.
func (r *Runner) Await(t testing.TB, what string, condition func(State) bool) State {
	t.Helper()
	if !eventually(func() bool { return condition(r.State()) }) {
		state := r.State()
		state.Lines = state.Lines[max(0, len(state.Lines)-10):]
		t.Fatalf("%s: still waiting for %s; status %+v, exit %+v, last lines %q", r.assignment.Instance, what, state.Status, state.Exit, state.Text())
	}
	return r.State()
}

// AwaitLine waits until a line with exactly this text is stored.
func (r *Runner) AwaitLine(t testing.TB, text string) State {
	t.Helper()
	return r.Await(t, "the line "+text, func(s State) bool { return slices.Contains(s.Text(), text) })
}

// AwaitEnd waits for the exit and the last line.
func (r *Runner) AwaitEnd(t testing.TB) State {
	t.Helper()
	return r.Await(t, "the exit and the last line", func(s State) bool { return s.Exit != nil && s.Drained })
}

// Eventually fails the test unless the condition comes true.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !eventually(condition) {
		t.Fatalf("still waiting for %s", what)
	}
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
