package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
)

func TestSlowClientsHarmNobodyAndAreCutOff(t *testing.T) {
	if !*longFaults {
		t.Skip("it needs -faults.long")
	}
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		// There are more of each kind than the server has connections to its database.
		const each, logBytes, mostPerReader = 25, 64 << 20, 16 << 20
		server := startServer(t, database)
		large := server.admin.submit(shell(fmt.Sprintf("yes %s | head -c %d", strings.Repeat("x", 199), logBytes), 1))
		large.awaitState(client.Succeeded)
		before := server.residentBytes()

		begin := func(request string) net.Conn {
			conn, err := net.Dial("tcp", strings.TrimPrefix(server.url, "http://"))
			check(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			check(t, conn.SetDeadline(time.Now().Add(2*patience)))
			_, err = io.WriteString(conn, request)
			check(t, err)
			return conn
		}
		signed := " HTTP/1.1\r\nHost: trainyard\r\nAuthorization: Bearer " + server.admin.token + "\r\n"
		var dribblers []net.Conn
		for range each {
			for _, path := range []string{"/logs/download", "/logs/follow"} {
				_, err := begin("GET " + large.path() + path + signed + "\r\n").Read(make([]byte, 1))
				check(t, err)
			}
			dribblers = append(dribblers,
				begin("GET /healthz HTTP/1.1\r\nX-Slow: "),
				begin("POST /api/v1/workspaces/default/uploads/archive"+signed+"Content-Length: 100000\r\n\r\n"),
				begin("POST /api/v1/workspaces/default/jobs HTTP/1.1\r\nHost: trainyard\r\nContent-Length: 100000\r\n\r\n"))
		}
		for _, conn := range dribblers {
			go func() {
				for err := error(nil); err == nil; time.Sleep(time.Second) {
					_, err = conn.Write([]byte("x"))
				}
			}()
		}

		other := server.admin.submit(shell("echo served", 1))
		other.awaitState(client.Succeeded)
		other.expectTexts("worker-0", "served")
		var peak uint64
		eventually(t, "the readers to be cut off", func() bool {
			peak = max(peak, server.residentBytes())
			time.Sleep(time.Second)
			log := server.current().output()
			return strings.Count(log, large.path()+"/logs/download") == each && strings.Count(log, large.path()+"/logs/follow") == each
		})
		if t.Logf("the server grew from %d to %d MB", before>>20, peak>>20); peak > before+2*each*mostPerReader {
			t.Error("that is too much")
		}
		for i, conn := range dribblers {
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("dribbler %d was not cut off", i)
			}
		}
	})
}

// The services' tests have the exact edges. This one shows that the answers get through the server and the CLI.
func TestSlowClientsWaitNoLongerThanTheLimits(t *testing.T) {
	if !*longFaults {
		t.Skip("it needs -faults.long")
	}
	t.Parallel()
	server := startServer(t)
	admin := server.admin
	running := admin.submit(shell("echo up; sleep 600", 1))
	running.awaitLine("up")
	running.awaitState(client.Running)

	runner := server.runners()["job-"+running.arg()+"/worker-0"]
	check(t, runner.Suspend())
	startProgram(t, admin.command("job", "exec", running.arg(), "--", "true")).exits(1).says("did not answer within 20s")
	check(t, runner.Resume())
	admin.cli("job", "exec", running.arg(), "--", "true")

	began := time.Now()
	state := admin.call("GET", running.path()+"?wait=1h", "").expect(http.StatusOK).object()["state"]
	if took := time.Since(began); state != string(client.Running) || took < 55*time.Second {
		t.Errorf("the job was %v after %s", state, took)
	}
}
