package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (j job) awaitMaintenance(words string) client.Job {
	j.user.t.Helper()
	return j.await("a wait for maintenance with "+words, func(now client.Job) bool {
		return now.Waiting != nil && now.Waiting.Reason == "maintenance" && strings.Contains(now.Waiting.Message, words)
	})
}

// maintenanceSteps returns the audit log's steps in their order, those of the server itself in brackets.
func (s *server) maintenanceSteps() string {
	page, err := s.admin.Audit(s.t.Context(), "", client.AuditFilter{Action: "maintenance"})
	check(s.t, err)
	var steps []string
	for _, entry := range slices.Backward(page.Entries) {
		step := strings.TrimPrefix(entry.Action, "maintenance.")
		if entry.Actor != "admin" {
			step = "[" + step + "]"
		}
		steps = append(steps, step)
	}
	return strings.Join(steps, " ")
}

func TestADrainAcrossARestartLosesNoJob(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		s := startServer(t, database, withFlags("--simulate", "2x1"))
		finish, saving := newGate(t), newGate(t)
		finishing := s.admin.submit(withGPUs(1, shell(finish.wait, 1)))
		spec := withGPUs(1, shell(`cd "$TRAINYARD_OUTPUT_DIR"; [ -e checkpoint ] && exec cat checkpoint
			save() { `+saving.wait+`; echo saved > checkpoint; exit 1; }; trap save TERM; echo training; sleep 600 & wait`, 1))
		spec.StopGrace = jobspec.Duration(patience)
		endless := s.admin.submit(spec)
		finish.awaitArrivals(1)
		endless.awaitLine("training")
		waiting := s.admin.submit(withGPUs(1, shell("true", 2)))

		drain := startProgram(t, s.admin.command("pool", "drain", "local", "--reason", "new drivers", "--wait"))
		eventually(t, "the drain to begin", func() bool { return strings.Contains(drain.output(), "2 jobs still running") })
		late := s.admin.submit(shell("true", 1))
		late.awaitMaintenance("the pool (new drivers)")

		// One job finishes while the server is away.
		s.kill()
		finish.open()
		s.start()
		finishing.awaitState(client.Succeeded)
		eventually(t, "the wait to see it", func() bool { return strings.Contains(drain.output(), "1 job still running") })

		// The other meets the deadline, and the server dies while it saves.
		s.admin.cli("pool", "reschedule", "local", "1", "--deadline", "now")
		saving.awaitArrivals(1)
		s.kill()
		s.start()
		if drain.hasExited() {
			t.Fatalf("--wait returned while a job still ran:\n%s", drain.output())
		}
		saving.open()
		if status := drain.wait(); status != 0 || !strings.Contains(drain.output(), "all is quiet") {
			t.Fatalf("the drain exited with %d:\n%s", status, drain.output())
		}
		for j, attempts := range map[job]int{endless: 1, waiting: 0, late: 0} {
			if now := j.awaitMaintenance("new drivers"); now.Attempt != attempts {
				t.Errorf("job %d has had %d attempts, want %d", j.id, now.Attempt, attempts)
			}
		}

		s.admin.cli("pool", "resume", "local")
		for _, j := range []job{endless, waiting, late} {
			j.awaitState(client.Succeeded) // although none has a restart
		}
		if lines := endless.texts(); !slices.Contains(lines, "saved") {
			t.Errorf("the requeued job printed %q", lines)
		}
		if got, want := s.maintenanceSteps(), "drain change [requeue] [quiet] check [resume]"; got != want {
			t.Errorf("the audit log has %q, want %q", got, want)
		}
	})
}

func TestAPlannedWindowInTheConsole(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "2x1"))
	b := openBrowser(t, s)
	b.moveTo("Asia/Tokyo")
	b.signInAt("/pools/local/maintenance")
	start := time.Now().Add(3 * time.Hour).Truncate(time.Minute)
	b.fill("Reason", "<b>firmware</b>")
	b.fill("Start", start.In(time.FixedZone("", 9*3600)).Format("2006-01-02 15:04"))
	b.fill("End", "2h")
	b.follow("Close the nodes")
	b.awaitText("#maintenance", "Drain of the whole pool")

	long, brief := shell("true", 1), shell("true", 1)
	long.MaxDuration, brief.MaxDuration = jobspec.Duration(4*time.Hour), jobspec.Duration(time.Hour)
	held := s.admin.submit(long)
	s.admin.submit(brief).awaitState(client.Succeeded)
	due := held.awaitMaintenance("it would start now with a max_duration of up to 2h5").Waiting.EstimatedStart
	if want := start.Add(2 * time.Hour); due == nil || !due.Equal(want) {
		t.Errorf("the job is due at %v, want %v", due, want)
	}
	b.visit("/workspaces")
	b.awaitText(".notice", "<b>firmware</b>")

	member := s.member("ada", "default", "admin")
	member.call("POST", "/api/v1/pools/local/maintenance/1/resume", "{}").expect(http.StatusForbidden)
	b.visit("/pools/local/maintenance")
	b.follow("Call off")
	held.awaitState(client.Succeeded)
}

// A job that ignores SIGTERM for a long grace stands for one whose node never answers.
func TestAnAdminForcesAttemptsThatHoldUpADrain(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "2x1"))
	spec := shell("trap '' TERM; echo training; while :; do sleep 1; done", 1)
	spec.StopGrace = jobspec.Duration(time.Hour)
	stopped, requeued := s.admin.submit(spec), s.admin.submit(spec)
	stopped.awaitLine("training")
	requeued.awaitLine("training")
	s.admin.call("POST", requeued.path()+"/force-end", "").expect(http.StatusConflict)
	stopped.stop()
	drain := startProgram(t, s.admin.command("pool", "drain", "local", "--deadline", "now", "--wait"))
	requeued.awaitState(client.Stopping)

	s.admin.cli("job", "force-end", stopped.arg())
	stopped.awaitState(client.Stopped)
	b := openBrowser(t, s)
	b.signInAt(requeued.consolePath())
	b.click("Force end")
	b.follow("End by force")
	if status := drain.wait(); status != 0 {
		t.Fatalf("the drain exited with %d:\n%s", status, drain.output())
	}
	requeued.awaitMaintenance("the pool")
	page, err := s.admin.Audit(t.Context(), "", client.AuditFilter{Action: "job.force_end"})
	if check(t, err); len(page.Entries) != 2 || !strings.HasSuffix(page.Entries[0].Detail, "attempt 1") {
		t.Errorf("the audit log has %+v", page.Entries)
	}
}
