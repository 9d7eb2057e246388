package e2e

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

var (
	campaignJobs = flag.Int("campaign.jobs", 40, "how many jobs the fault campaign runs on each database")
	campaignSeed = flag.Uint64("campaign.seed", 1, "decides the campaign's jobs and the order of its faults")
	campaignPool = withFlags("--simulate", "2x8")
)

const (
	campaignQuota = 12 * jobspec.One
	// campaignBacklog keeps submits going for as long as the faults do.
	campaignBacklog = 16
	campaignBursts  = 4
	burstLines      = 50
)

// campaignCommand leaves a witness that does not pass through the server: a line
// for each start, and a complaint if an earlier attempt of its rank still lives.
var campaignCommand = fmt.Sprintf(`cd "$TRAINYARD_OUTPUT_DIR"; exec 9> "lock$RANK"
flock -n 9 || echo overlap >> starts
echo "$TRAINYARD_ATTEMPT $RANK" >> starts
for ((i = 0; i < %d; i++)); do seq $((i * %[2]d + 1)) $((i * %[2]d + %[2]d)); sleep .1; done
exit $STATUS`, campaignBursts, burstLines)

// entrant is a job of the campaign.
type entrant struct {
	id             int64
	replicas       int
	fails, stopped bool
	// seen are lines that the server showed while the faults went on.
	seen []client.LogLine
}

func TestFaultCampaign(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "flock")
	for name, troubled := range map[string]func(*testing.T) (*server, []mishap){"sqlite": troubledSQLite, "postgres": troubledPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, mishaps := troubled(t)
			s.admin.call("PUT", "/api/v1/workspaces/default/quotas/local", fmt.Sprintf(`{"gpus": 4, "max_gpus": %s}`, campaignQuota)).expect(200)

			var entrants []entrant
			fed := make(chan error, 1)
			go func() { fed <- feedCampaign(t.Context(), s.admin, &entrants) }()
			random := rand.New(rand.NewPCG(*campaignSeed, 0))
			struck := strikeUntil(random, append(mishaps, processMishaps(s, random)...), func() bool { return len(fed) > 0 })
			check(t, <-fed)

			attempts := 0
			for _, e := range entrants {
				attempts += e.verify(job{s.admin, e.id})
			}
			if stored := countJobs(s.admin); stored != len(entrants) {
				t.Errorf("%d submits made %d jobs", len(entrants), stored)
			}
			quotas, err := s.admin.Quotas(t.Context(), "default")
			check(t, err)
			if used := quotas.Quotas[0].Used; used != (client.Resources{}) {
				t.Errorf("%+v are still in use", used)
			}
			t.Logf("%d jobs took %d attempts under %v", len(entrants), attempts, struck)
		})
	}
}

// strikeUntil goes through the faults in a new order each round, and through all at least once.
func strikeUntil(random *rand.Rand, mishaps []mishap, done func() bool) map[string]int {
	struck := map[string]int{}
	for round := 0; ; round++ {
		for _, at := range random.Perm(len(mishaps)) {
			if round > 0 && done() {
				return struck
			}
			time.Sleep(time.Duration(random.Int64N(int64(longestFault))))
			if mishaps[at].strike(time.Duration(random.Int64N(int64(longestFault)))) {
				struck[mishaps[at].name]++
			}
		}
	}
}

// insist repeats a call for as long as the server is away or says that it is in trouble.
func insist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		result, err := call()
		refused := slices.ContainsFunc([]int{400, 401, 403, 404, 409, 422}, func(status int) bool { return client.HasStatus(err, status) })
		if err == nil || refused || ctx.Err() != nil || time.Now().After(deadline) {
			return result, err
		}
	}
}

// feedCampaign is a user who submits, reads logs and stops jobs, whatever happens to the server.
func feedCampaign(ctx context.Context, u *user, entrants *[]entrant) error {
	random := rand.New(rand.NewPCG(*campaignSeed, 1))
	for i := range *campaignJobs {
		e := entrant{replicas: 1 + random.IntN(2), fails: random.IntN(10) == 0}
		spec := withGPUs(1, shell(campaignCommand, e.replicas))
		spec.Env = map[string]string{"STATUS": "0"}
		if e.fails {
			spec.Env["STATUS"] = "3"
		}
		created, err := insist(ctx, func() (client.Job, error) { return u.SubmitOnce(ctx, u.workspace, spec, fmt.Sprint("job-", i)) })
		if err != nil {
			return fmt.Errorf("submit: %w", err)
		}
		e.id = created.ID
		*entrants = append(*entrants, e)
		if i < campaignBacklog {
			continue
		}
		// This one is about to run, or running.
		if err := (*entrants)[i-campaignBacklog+1+random.IntN(campaignBacklog/2)].meddle(ctx, u, random.IntN(10) == 0); err != nil {
			return err
		}
		if err := awaitEnd(ctx, u, (*entrants)[i-campaignBacklog].id); err != nil {
			return err
		}
	}
	return nil
}

func (e *entrant) meddle(ctx context.Context, u *user, stop bool) error {
	page, err := insist(ctx, func() (client.LogPage, error) {
		return u.Logs(ctx, u.workspace, e.id, client.LogQuery{Limit: client.MaxLogLines})
	})
	if err != nil {
		return fmt.Errorf("read the log of job %d: %w", e.id, err)
	}
	e.seen = append(e.seen, page.Lines...)
	quotas, err := insist(ctx, func() (client.QuotaList, error) { return u.Quotas(ctx, u.workspace) })
	if err != nil || quotas.Quotas[0].Used.GPUs > campaignQuota {
		return fmt.Errorf("the quota is %+v: %w", quotas, err)
	}
	if stop {
		e.stopped = true
		if _, err = insist(ctx, func() (client.Job, error) { return u.Stop(ctx, u.workspace, e.id) }); !client.HasStatus(err, http.StatusConflict) {
			return err
		}
	}
	return nil
}

func awaitEnd(ctx context.Context, u *user, id int64) error {
	_, err := insist(ctx, func() (client.Job, error) {
		now, err := u.Job(ctx, u.workspace, id)
		if err == nil && !now.State.Final() {
			err = fmt.Errorf("job %d is stuck: %+v, waiting %+v", id, now, now.Waiting)
		}
		return now, err
	})
	return err
}

// verify checks how the job ended, and returns its number of attempts.
func (e *entrant) verify(j job) int {
	t := j.user.t
	ended := j.await("its end", func(now client.Job) bool { return now.State.Final() })
	switch {
	case ended.State == client.Stopped && e.stopped:
	case ended.State == client.Succeeded && !e.fails:
	case ended.State == client.Failed && e.fails && strings.Contains(ended.Verdict.Message, "code 3"):
	case ended.State == client.Failed && ended.Verdict.Cause == "node_lost" && ended.Attempt > 3:
	default:
		t.Errorf("job %d is %s after %d attempts, with %+v", j.id, ended.State, ended.Attempt, ended.Verdict)
	}

	source := func(line client.LogLine) string { return fmt.Sprint(line.Attempt, " ", line.Instance) }
	stored := map[string]int64{}
	for _, line := range j.lines() {
		if stored[source(line)]++; line.Line != stored[source(line)] || line.Text != fmt.Sprint(line.Line) {
			t.Fatalf("job %d has %+v as its line %d", j.id, line, stored[source(line)])
		}
	}
	for _, line := range e.seen {
		if !line.Open && line.Line > stored[source(line)] {
			t.Fatalf("job %d has lost %+v", j.id, line)
		}
	}
	if ended.State == client.Succeeded {
		e.verifyWhole(j, ended.Attempt, stored)
	}
	if len(stored) > 0 {
		verifyStarts(j)
	}
	return ended.Attempt
}

// verifyWhole allows lines to be missing only where a runner was killed after it
// had reported its exit, and the job's events say so.
func (e *entrant) verifyWhole(j job, attempt int, stored map[string]int64) {
	t := j.user.t
	for rank := range e.replicas {
		instance := fmt.Sprint("worker-", rank)
		if count := stored[fmt.Sprint(attempt, " ", instance)]; count != campaignBursts*burstLines {
			events, err := j.user.Events(t.Context(), j.user.workspace, j.id, client.EventFilter{})
			check(t, err)
			if !slices.ContainsFunc(events.Events, func(event client.Event) bool { return event.Kind == "log_gap" && event.Instance == instance }) {
				t.Errorf("job %d succeeded with %d lines of %s: %+v", j.id, count, instance, events.Events)
			}
		}
	}
}

func verifyStarts(j job) {
	t := j.user.t
	file, _, err := j.user.OpenOutput(t.Context(), j.user.workspace, j.id, "starts")
	check(t, err)
	witness, err := io.ReadAll(file)
	check(t, err)
	check(t, file.Close())
	starts := slices.Sorted(strings.Lines(string(witness)))
	if slices.Contains(starts, "overlap\n") || len(slices.Compact(slices.Clone(starts))) != len(starts) {
		t.Errorf("job %d ran twice: %q", j.id, starts)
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
