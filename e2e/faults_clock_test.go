package e2e

import (
	encoding "encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

var longFaults = flag.Bool("faults.long", false, "also run the tests of faults that need a build of their own, or a minute")

// withMovableClock runs a build whose wall clock, and that of its runners, is off by what
// is passed to setClock. The machine's clock, and so Postgres's, stays as it is.
func withMovableClock(t *testing.T) (option serverOption, setClock func(time.Duration)) {
	dir, err := os.MkdirTemp(scratch, "")
	check(t, err)
	check(t, os.Chmod(dir, 0o755))
	shift, err := os.Create(filepath.Join(dir, "shift"))
	check(t, err)
	t.Cleanup(func() { check(t, shift.Close()) })
	setClock = func(off time.Duration) {
		_, err := shift.WriteAt(encoding.NativeEndian.AppendUint64(nil, uint64(off/time.Second)), 0)
		check(t, err)
	}
	setClock(0)

	// The names come first in their package, whose last init never returns in a runner.
	const early = "../cmd/trainyard/early/a_"
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "trainyard")
	check(t, os.WriteFile(overlay, fmt.Appendf(nil,
		`{"Replace": {"%sclock.go": "testdata/clock/clock.go", "%[1]sclock_amd64.s": "testdata/clock/clock_amd64.s"}}`, early), 0o600))
	check(t, buildBinary(program, "-overlay", overlay,
		"-ldflags=-s -checklinkname=0 -X github.com/trainyard/trainyard/cmd/trainyard/early.shiftFile="+shift.Name()))
	return func(s *server) { s.program = program }, setClock
}

func TestJobsAreJudgedByTheTimeThatPassesWhenTheClockJumps(t *testing.T) {
	if !*longFaults || runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		t.Skip("it needs -faults.long, and Linux on amd64")
	}
	t.Parallel()
	eachDatabase(t, func(t *testing.T, database serverOption) {
		clock, setClock := withMovableClock(t)
		server := startServer(t, database, clock, withFlags("--token-life", "12h"))
		end := newGate(t)
		submit := func(command string, limit, hang time.Duration) job {
			spec := shell(command, 2)
			spec.MaxDuration, spec.HangTimeout = jobspec.Duration(limit), jobspec.Duration(hang)
			submitted := server.admin.submit(spec)
			submitted.awaitState(client.Running)
			return submitted
		}
		talking := submit(end.wait+" & for ((n = 1; ; n++)); do echo $n; sleep .2; kill -0 $! 2>/dev/null || exit 0; done", time.Hour, time.Hour)
		silent := submit(end.wait, time.Hour, time.Hour)

		const shortLimit = 30 * time.Second
		for _, off := range []time.Duration{3 * time.Hour, -3 * time.Hour, 0} {
			began := time.Now()
			limited := submit("sleep 600", shortLimit, 0)
			setClock(off)
			if fresh := server.admin.submit(shell("true", 1)).awaitState(client.Succeeded); (time.Until(fresh.CreatedAt) - off).Abs() > patience {
				t.Fatalf("the server's clock is not off by %s: %s", off, fresh.CreatedAt)
			}
			if ended := limited.awaitState(client.Failed); ended.Verdict.Cause != "time_limit" || time.Since(began) < shortLimit {
				t.Errorf("with the clock off by %s, a limit of %s ended after %s with %+v", off, shortLimit, time.Since(began), ended.Verdict)
			}
		}

		end.open()
		for _, j := range []job{talking, silent} {
			ended := j.awaitState(client.Succeeded)
			events, err := j.user.Events(t.Context(), j.user.workspace, j.id, client.EventFilter{})
			check(t, err)
			if said := fmt.Sprint(events.Events); ended.Attempt != 1 || strings.Contains(said, client.AlertSuspectedHang) || strings.Contains(said, "log_gap") {
				t.Errorf("job %d took %d attempts: %s", j.id, ended.Attempt, said)
			}
		}
		lines := talking.lines("worker-0")
		countNumbered(talking, lines)
		if span := lines[len(lines)-1].Time.Sub(lines[0].Time); span < 3*time.Hour {
			t.Errorf("the runner's clock did not jump: its lines span %s", span)
		}
	})
}
