package e2e

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/trainyard/trainyard/client"
)

// logSource is one instance in one attempt.
type logSource struct {
	attempt  int
	instance string
}

// verify checks how the job ended and what it left, and adds that to the tally.
func (e *entrant) verify(j job, harmed map[string]bool, tally map[string]int) {
	t := j.user.t
	ended := j.await("its end", func(now client.Job) bool { return now.State.Final() })
	switch {
	case ended.State == client.Stopped && e.stopped:
	case ended.State == client.Succeeded && !e.fails:
	case ended.State == client.Failed && e.fails && strings.Contains(ended.Verdict.Message, "code 3"):
	case ended.State == client.Failed && ended.Verdict.Cause == "node_lost" && (ended.Attempt > 3 || e.stopped):
		tally["failed after lost runners"]++
	default:
		t.Errorf("job %d is %s after %d attempts, with %+v", j.id, ended.State, ended.Attempt, ended.Verdict)
	}

	lines := j.lines()
	stored, printed, gaps := countNumbered(j, lines), readWitness(j, len(lines) > 0), readGaps(j, harmed)
	for source, count := range printed {
		if stored[source] < count && !gaps[source] {
			t.Errorf("job %d has %d of the %d lines that %v printed, and no event says so", j.id, stored[source], count, source)
		}
	}
	for rank := range e.replicas {
		if source := (logSource{ended.Attempt, fmt.Sprint("worker-", rank)}); ended.State == client.Succeeded && printed[source] != campaignBursts*burstLines {
			t.Errorf("job %d succeeded, and %v got to line %d", j.id, source, printed[source])
		}
	}
	for _, line := range e.seen {
		if !line.Open && line.Line > stored[logSource{line.Attempt, line.Instance}] {
			t.Fatalf("job %d has lost %+v", j.id, line)
		}
	}
	if e.followerDone != nil {
		eventually(t, "a follower's end", func() bool { return len(e.followerDone) > 0 })
		check(t, <-e.followerDone)
		if followed := countNumbered(j, e.followed); !maps.Equal(followed, stored) {
			t.Errorf("the follower of job %d got %v lines, and %v are stored", j.id, followed, stored)
		}
	}
	tally[string(ended.State)]++
	tally["attempts"] += ended.Attempt
	tally["marked gaps"] += len(gaps)
	tally["lines stored"] += len(lines)
	tally["lines read under faults"] += len(e.seen) + len(e.followed)
}

// countNumbered fails the test unless each source's lines are 1, 2, 3…, at times that never run backward.
func countNumbered(j job, lines []client.LogLine) map[logSource]int64 {
	counts, last := map[logSource]int64{}, map[logSource]client.LogLine{}
	for _, line := range lines {
		source := logSource{line.Attempt, line.Instance}
		if counts[source]++; line.Line != counts[source] || line.Text != fmt.Sprint(line.Line) || line.Time.Before(last[source].Time) {
			j.user.t.Fatalf("job %d has %+v after %+v", j.id, line, last[source])
		}
		last[source] = line
	}
	return counts
}

// readWitness returns how many lines each command has printed at least, and checks that none ran twice.
func readWitness(j job, ran bool) map[logSource]int64 {
	t := j.user.t
	file, _, err := j.user.OpenOutput(t.Context(), j.user.workspace, j.id, "witness")
	if !ran && client.HasStatus(err, 404) {
		return nil
	}
	check(t, err)
	witness, err := io.ReadAll(file)
	check(t, err)
	check(t, file.Close())
	printed := map[logSource]int64{}
	for line := range strings.Lines(string(witness)) {
		var source logSource
		var count int64
		_, err := fmt.Sscan(line, &source.attempt, &source.instance, &count)
		if _, started := printed[source]; err != nil || started && count == 0 {
			t.Fatalf("job %d ran twice:\n%s", j.id, witness)
		}
		printed[source] = count
	}
	return printed
}

// readGaps returns the sources whose runners the server gave up on, which only a harmed one deserves.
func readGaps(j job, harmed map[string]bool) map[logSource]bool {
	t := j.user.t
	events, err := j.user.Events(t.Context(), j.user.workspace, j.id, client.EventFilter{})
	check(t, err)
	gaps := map[logSource]bool{}
	for _, event := range events.Events {
		if event.Kind != "log_gap" {
			continue
		}
		gaps[logSource{event.Attempt, event.Instance}] = true
		if !harmed[fmt.Sprintf("job-%d/%s", j.id, event.Instance)] {
			t.Errorf("job %d lost a runner that nothing had harmed: %+v", j.id, events.Events)
		}
	}
	return gaps
}

// verifyNothingIsLeft does not wait: a job is final only once its processes are gone.
func (c *campaign) verifyNothingIsLeft() {
	t := c.t
	if stored := countJobs(c.user); stored != len(c.entrants) {
		t.Errorf("%d submits made %d jobs", len(c.entrants), stored)
	}
	quotas, err := c.Quotas(t.Context(), c.workspace)
	check(t, err)
	if used := quotas.Quotas[0].Used; used != (client.Resources{}) || c.peakGPUs > campaignQuota {
		t.Errorf("%+v are still in use, after a peak of %s GPUs", used, c.peakGPUs)
	}
	all, err := process.Processes()
	check(t, err)
	marked := slices.DeleteFunc(all, func(p *process.Process) bool {
		variables, _ := p.Environ() // it may be another user's, or gone
		return !slices.Contains(variables, campaignMark+"="+c.server.home)
	})
	if runners := c.server.runners(); len(marked)+len(runners) > 0 {
		t.Errorf("the commands %v and the runners %v are left", marked, runners)
	}
	folders, err := os.ReadDir(filepath.Join(c.server.dataDir, "local", "attempts"))
	if err != nil || len(folders) > 0 {
		t.Errorf("the folders of the attempts %v are left: %v", folders, err)
	}
}

func countJobs(u *user) (count int) {
	for filter := (client.JobFilter{Limit: 1000}); ; {
		list, err := u.Jobs(u.t.Context(), u.workspace, filter)
		check(u.t, err)
		if count += len(list.Jobs); list.NextCursor == "" {
			return count
		}
		filter.Cursor = list.NextCursor
	}
}
