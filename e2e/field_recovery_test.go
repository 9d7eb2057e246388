package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
)

func TestJobsOutliveAKilledServer(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		server := startServer(t, database, withFlags("--simulate", "1x4"))
		down, printed, back := newGate(t), newGate(t), newGate(t)
		submit := func(replicas int, steps ...string) job {
			return server.admin.submit(withGPUs(1, shell(strings.Join(steps, "; "), replicas)))
		}
		running := submit(2, "seq 1000", down.wait, "seq 1001 2000", printed.wait, back.wait, "seq 2001 3000")
		failing := submit(1, "echo first", down.wait, "echo last", "exit 3")
		stopping := submit(1, fmt.Sprintf("trap '%s; echo last; exit' TERM", down.wait), "echo first", "sleep 600 & wait")
		queued := submit(4, "echo once")
		follow := startProgram(t, server.admin.command("job", "logs", failing.arg(), "--follow"))

		running.awaitLine("1000")
		stopping.awaitLine("first")
		eventually(t, "--follow to print", func() bool { return strings.Contains(follow.output(), "first") })
		stopping.stop()
		down.awaitArrivals(4)
		if states := [2]client.JobState{stopping.get().State, queued.get().State}; states != [2]client.JobState{client.Stopping, client.Queued} {
			t.Fatalf("before the kill, the jobs are %v", states)
		}

		server.kill()
		down.open()
		printed.awaitArrivals(2)
		printed.open()
		server.start()
		running.awaitLine("2000")
		back.open()

		for job, state := range map[job]client.JobState{
			running: client.Succeeded, failing: client.Failed, stopping: client.Stopped, queued: client.Succeeded,
		} {
			if ended := job.awaitState(state); ended.Attempt != 1 {
				t.Errorf("job %d took %d attempts", job.id, ended.Attempt)
			}
		}
		numbers := make([]string, 3000)
		for i := range numbers {
			numbers[i] = strconv.Itoa(i + 1)
		}
		running.expectTexts("worker-0", numbers...)
		running.expectTexts("worker-1", numbers...)
		failing.expectTexts("worker-0", "first", "last")
		stopping.expectTexts("worker-0", "first", "last")
		queued.expectTexts("worker-3", "once")
		if verdict := failing.get().Verdict; !strings.Contains(verdict.Message, "code 3") {
			t.Errorf("the verdict is %+v", verdict)
		}
		if status := follow.wait(); status != 1 || follow.stdout.String() != "first\nlast\n" {
			t.Errorf("--follow exited with %d after:\n%s", status, follow.output())
		}
	})
}

func TestJobsOutliveAGracefulRestart(t *testing.T) {
	t.Parallel()
	server, gate := startServer(t), newGate(t)
	job := server.admin.submit(shell("echo before; "+gate.wait+"; echo after", 1))
	job.awaitLine("before")
	server.shutDown()
	server.start()
	gate.open()
	job.awaitState(client.Succeeded)
	job.expectTexts("worker-0", "before", "after")
}

func TestAnotherWorkspacesJobLooksMissing(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	insider, outsider := server.member("insider", "a", "developer"), server.member("outsider", "b", "admin")
	spec := shell("echo hidden | tee $TRAINYARD_OUTPUT_DIR/file", 1)
	spec.Visibility = "workspace"
	// The admin submits it, since a machine without a sandbox takes no member's job.
	owner := server.signIn("admin", "a")
	job := owner.submit(spec)
	job.awaitState(client.Succeeded)

	for _, route := range []string{
		"GET ", "GET /events", "GET /logs", "GET /logs/count", "GET /logs/download", "GET /logs/follow",
		"GET /outputs", "GET /outputs/file?path=file", "GET /outputs/archive", "POST /stop", "POST /clone", "DELETE ",
	} {
		method, suffix, _ := strings.Cut(route, " ")
		if method == "GET" {
			insider.call(method, job.path()+suffix, "").expect(200)
		}
		// ask gives the reply with the names that the caller supplied taken out.
		ask := func(workspace, id string) string {
			body := outsider.call(method, "/api/v1/workspaces/"+workspace+"/jobs/"+id+suffix, "").expect(404).body
			return strings.NewReplacer("77777", job.arg(), "no-such", "a").Replace(body)
		}
		if hidden, missing := ask("a", job.arg()), ask("no-such", job.arg()); hidden != missing {
			t.Errorf("%s tells a hidden workspace, %s, from a missing one, %s", route, hidden, missing)
		}
		if hidden, missing := ask("b", job.arg()), ask("b", "77777"); hidden != missing {
			t.Errorf("%s tells a hidden job, %s, from a missing one, %s", route, hidden, missing)
		}
	}
	outsider.call("GET", "/api/v1/workspaces/a/jobs", "").expect(404)
	outsider.call("POST", "/api/v1/workspaces/a/jobs", `{"name": "x", "command": "true"}`).expect(404)
	job.expectTexts("worker-0", "hidden")
}
