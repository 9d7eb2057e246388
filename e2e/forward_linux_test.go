package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/models/modelstest"
)

// mirror answers only after the end of its input, which takes a half-close.
const mirror = `exec python3 -c '
import socketserver
class Mirror(socketserver.StreamRequestHandler):
    def handle(self): self.wfile.write(self.rfile.read())
socketserver.ThreadingTCPServer.request_queue_size = 512
server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Mirror)
print("port", server.server_address[1], flush=True)
server.serve_forever()'`

func startMirror(u *user) (j job, port string) {
	testenv.Program(u.t, "python3")
	j = u.submit(shell(mirror, 1))
	j.awaitLine("port ")
	return j, strings.TrimPrefix(j.texts()[0], "port ")
}

// forwardToMirror checks a forward with many connections at once, and leaves it open.
func forwardToMirror(u *user, j job, port string) *program {
	t := u.t
	run := startProgram(t, u.command("job", "port-forward", j.arg(), "0:"+port, "--json"))
	eventually(t, "the forward's address", func() bool { return run.hasExited() || strings.Contains(run.stdout.String(), "}") })
	address := decodeJSON[struct{ Address string }](t, run.output()).Address
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("it listens on %s", address)
	}
	var all errgroup.Group
	for i := range 20 {
		all.Go(func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close() }()
			_ = conn.SetDeadline(time.Now().Add(patience))
			sent := randomBytes(i * 20_000)
			_, _ = io.WriteString(conn, sent) // a fault shows in the answer
			_ = conn.(*net.TCPConn).CloseWrite()
			if got, err := io.ReadAll(conn); err != nil || string(got) != sent {
				return fmt.Errorf("sent %d bytes, and got %d and %v", len(sent), len(got), err)
			}
			return nil
		})
	}
	check(t, all.Wait())
	return run
}

func TestPortForward(t *testing.T) {
	t.Parallel()
	admin := startServer(t).admin
	j, port := startMirror(admin)
	run := forwardToMirror(admin, j, port)
	check(t, run.cmd.Process.Signal(os.Interrupt))
	run.expect(0, "")

	// The port is open on the same network, but is another job's.
	other := admin.running(shell("sleep 600", 1))
	startProgram(t, admin.command("job", "port-forward", other.arg(), "0:"+port)).expect(1, "no process of this instance listens on port "+port)
	for _, ports := range []string{"0", "70000", "a:1", "1:2:3"} {
		startProgram(t, admin.command("job", "port-forward", j.arg(), ports)).expect(2, "is not a port")
	}

	run = forwardToMirror(admin, j, port)
	j.stop()
	run.expect(1, "the instance has ended")
}

func TestExecAndPortForwardAcrossReplicas(t *testing.T) {
	t.Parallel()
	database, key := withFlags("--database", modelstest.PostgresURL(t)), withEnv("TRAINYARD_SECRET_KEY="+strings.Repeat("shared-key", 5))
	// The runner's socket leads to the first replica, and the user calls the second.
	first := startServer(t, database, key)
	second := startServer(t, database, key, withFlags("--host-name", "second"))
	j, port := startMirror(first.admin)
	second.admin.call("GET", j.path()+"/outputs", "").expect(409)

	data := randomBytes(6 << 20)
	run := second.admin.exec(j, data, "--", "sh", "-c", "cat; exit 7")
	if status := run.wait(); status != 7 || run.stdout.String() != data {
		t.Errorf("got status %d, %d bytes and %q", status, len(run.stdout.String()), run.stderr.String())
	}
	run = second.admin.exec(j, "", "--", "sleep", "601")
	sleeper := first.awaitProcess("sleep 601")
	run.kill()
	first.awaitGone(sleeper)

	run = forwardToMirror(second.admin, j, port)
	j.stop()
	run.expect(1, "the instance has ended")
}
