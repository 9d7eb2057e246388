package e2e

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// What a spec may hold must also fit into the kernel's limits, beside what the runner adds.
func TestLimitsOfJobsThatRun(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	padded := func(script string) string {
		return script + " #" + strings.Repeat("x", jobspec.MaxArgBytes-len(script)-2)
	}
	many := map[string]string{}
	for i := range jobspec.MaxVariables {
		many[fmt.Sprintf("V%03d", i)] = strings.Repeat("x", jobspec.MaxExecBytes/jobspec.MaxVariables-14)
	}
	submitted := map[string]job{}
	for want, spec := range map[string]jobspec.Spec{
		"command": {Command: padded("echo command")},
		"mpi":     {Command: padded("echo mpi"), Framework: jobspec.MPI},
		"131069":  {Command: `echo ${#V}`, Env: map[string]string{"V": strings.Repeat("x", jobspec.MaxArgBytes-2)}},
		"1000":    {Command: `env | grep -c '^V[0-9]'`, Env: many},
		"4092":    {Args: append([]string{"sh", "-c", "echo $#", "sh"}, slices.Repeat([]string{strings.Repeat("x", 117)}, jobspec.MaxArgs-4)...)},
	} {
		spec.Name = want
		submitted[want] = admin.submit(spec)
	}
	for want, job := range submitted {
		job.awaitState(client.Succeeded)
		job.expectTexts("worker-0", want)
	}

	running, port := startMirror(admin)
	fill := client.MaxExecBytes - len("echo  ")
	if got := admin.cli("job", "exec", running.arg(), "--", "echo", strings.Repeat("%", fill)); len(got) != fill+1 {
		t.Errorf("a command at its limit printed %d bytes", len(got))
	}
	expectLimitOfForwards(running, port)
}

func expectLimitOfForwards(j job, port string) {
	t := j.user.t
	number, err := strconv.Atoi(port)
	check(t, err)
	var forward *client.Forward
	open := func() error {
		opened, err := j.user.Forward(t.Context(), j.user.workspace, j.id, "", number)
		if err == nil {
			forward = opened
			t.Cleanup(forward.Close)
		}
		return err
	}
	for range 31 {
		check(t, open())
	}
	// The command before may not have left its place yet.
	eventually(t, "the last place", func() bool { return open() == nil })
	if err := open(); !strings.Contains(fmt.Sprint(err), "32 shells") {
		t.Errorf("the forward past the limit got %v", err)
	}
	expectLimitOfConnections(t, forward)
}

func expectLimitOfConnections(t testing.TB, forward *client.Forward) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	var refusal atomic.Pointer[error]
	go func() { _ = forward.Serve(t.Context(), listener, func(err error) { refusal.Store(&err) }) }()
	var conns []*net.TCPConn
	for range 257 {
		conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		conns = append(conns, conn)
	}
	eventually(t, "a refusal", func() bool { return refusal.Load() != nil })
	served := 0
	for _, conn := range conns {
		// The one that was refused fails at each step.
		_, _ = conn.Write([]byte("x"))
		_ = conn.CloseWrite()
		reply, _ := io.ReadAll(conn)
		served += len(reply)
	}
	if served != 256 || !strings.Contains((*refusal.Load()).Error(), "256 connections") {
		t.Errorf("%d connections were served, and one got %v", served, *refusal.Load())
	}
}
