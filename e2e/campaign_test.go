package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/jobspec"
)

var (
	campaignJobs = flag.Int("campaign.jobs", 40, "how many jobs the fault campaign runs on each database")
	campaignSeed = flag.Uint64("campaign.seed", 1, "decides the campaign's jobs and the order of its faults")
	// The harness does not renew its token.
	campaignPool = withFlags("--simulate", "2x8", "--token-life", "12h")
)

const (
	campaignQuota = 12 * jobspec.One
	// campaignBacklog keeps submits going for as long as the faults do.
	campaignBacklog = 16
	campaignBursts  = 4
	burstLines      = 50
	// campaignMark is a variable of the jobs' processes, by which one is found even if it has lost its parent.
	campaignMark = "CAMPAIGN_HOME"
)

// campaignCommand leaves a witness that does not pass through the server: how many lines
// it has printed, from 0 at its start, and a complaint if any rank of another attempt still lives.
var campaignCommand = fmt.Sprintf(`cd "$TRAINYARD_OUTPUT_DIR"; me="$TRAINYARD_ATTEMPT worker-$RANK"
exec 9> "lock $me"; flock 9
for lock in lock*; do [[ $lock = "lock $TRAINYARD_ATTEMPT "* ]] || flock -sn "$lock" true || echo overlap >> witness; done
echo "$me 0" >> witness
for ((n = 0; n < %d;)); do for ((end = n + %d; n < end;)); do echo $((++n)); done; echo "$me $n" >> witness; sleep .1; done
exit $STATUS`, campaignBursts*burstLines, burstLines)

// entrant is a job of the campaign.
type entrant struct {
	id             int64
	replicas       int
	fails, stopped bool
	// seen are lines that the server showed while the faults went on.
	seen []client.LogLine
	// followed are those of a follower from the submit to the end. Without one, followerDone is nil.
	followed     []client.LogLine
	followerDone chan error
}

// campaign is a user who submits, reads logs and stops jobs, whatever happens to the server.
type campaign struct {
	*user
	entrants []*entrant
	ended    atomic.Int64
	peakGPUs jobspec.Decimal
}

func TestFaultCampaign(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "flock")
	for name, troubled := range map[string]func(*testing.T) (*server, []mishap){"sqlite": troubledSQLite, "postgres": troubledPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, mishaps := troubled(t)
			s.admin.call("PUT", "/api/v1/workspaces/default/quotas/local", fmt.Sprintf(`{"gpus": 4, "max_gpus": %s}`, campaignQuota)).expect(200)

			c := &campaign{user: s.admin}
			fed := make(chan error, 1)
			go func() { fed <- c.feed(t) }()
			v := &vandal{server: s, random: rand.New(rand.NewPCG(*campaignSeed, 0)), harmed: map[string]bool{}}
			mishaps = append(mishaps, v.processMishaps()...)
			struck := v.strikeUntil(mishaps, &c.ended, func() bool { return len(fed) > 0 })
			t.Logf("faults: %v", struck)
			if check(t, <-fed); *campaignJobs >= longCampaign {
				expectAllStruck(t, mishaps, struck)
			}

			tally := map[string]int{}
			for _, e := range c.entrants {
				e.verify(job{s.admin, e.id}, v.harmed, tally)
			}
			c.verifyNothingIsLeft()
			t.Logf("%d jobs: %v", len(c.entrants), tally)
		})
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

func (c *campaign) feed(t *testing.T) error {
	ctx := t.Context()
	deadline, limited := t.Deadline()
	random := rand.New(rand.NewPCG(*campaignSeed, 1))
	for i := range *campaignJobs {
		if limited && *campaignJobs >= longCampaign && time.Until(deadline) < patience {
			t.Errorf("-timeout left time for only %d jobs, which are checked now", i)
			break
		}
		e := &entrant{replicas: 1 + random.IntN(2), fails: random.IntN(10) == 0}
		spec := withGPUs(1, shell(campaignCommand, e.replicas))
		spec.Env = map[string]string{"STATUS": "0", campaignMark: c.server.home}
		if e.fails {
			spec.Env["STATUS"] = "3"
		}
		created, err := insist(ctx, func() (client.Job, error) { return c.SubmitOnce(ctx, c.workspace, spec, fmt.Sprint("job-", i)) })
		if err != nil {
			return fmt.Errorf("submit: %w", err)
		}
		e.id, c.entrants = created.ID, append(c.entrants, e)
		if random.IntN(4) == 0 {
			e.followerDone = make(chan error, 1)
			go func() { e.followerDone <- c.follow(ctx, e) }()
		}
		if i < campaignBacklog {
			continue
		}
		// This one is about to run, or running.
		if err := c.meddle(ctx, c.entrants[i-campaignBacklog+1+random.IntN(campaignBacklog/2)], random.IntN(10) == 0); err != nil {
			return err
		}
		if err := c.awaitEnd(ctx, c.entrants[i-campaignBacklog].id); err != nil {
			return err
		}
		c.ended.Add(1)
	}
	return nil
}

// follow insists only until the feed has begun. From then on the client has to resume it.
func (c *campaign) follow(ctx context.Context, e *entrant) (err error) {
	begun := false
	_, _ = insist(ctx, func() (any, error) {
		err = c.FollowLogs(ctx, c.workspace, e.id, client.LogFollow{}, func(update client.LogUpdate) error {
			begun, e.followed = true, append(e.followed, update.Lines...)
			return nil
		})
		if begun {
			return nil, nil
		}
		return nil, err
	})
	return err
}

func (c *campaign) meddle(ctx context.Context, e *entrant, stop bool) error {
	page, err := insist(ctx, func() (client.LogPage, error) {
		return c.Logs(ctx, c.workspace, e.id, client.LogQuery{Limit: client.MaxLogLines})
	})
	if err != nil {
		return fmt.Errorf("read the log of job %d: %w", e.id, err)
	}
	e.seen = append(e.seen, page.Lines...)
	quotas, err := insist(ctx, func() (client.QuotaList, error) { return c.Quotas(ctx, c.workspace) })
	if err != nil {
		return fmt.Errorf("read the quota: %w", err)
	}
	c.peakGPUs = max(c.peakGPUs, quotas.Quotas[0].Used.GPUs)
	if stop {
		e.stopped = true
		if _, err = insist(ctx, func() (client.Job, error) { return c.Stop(ctx, c.workspace, e.id) }); !client.HasStatus(err, http.StatusConflict) {
			return err
		}
	}
	return nil
}

// awaitEnd waits for as long as the job keeps changing its state or attempt.
func (c *campaign) awaitEnd(ctx context.Context, id int64) (err error) {
	for last := (client.Job{}); err == nil && !last.State.Final(); {
		last, err = insist(ctx, func() (client.Job, error) {
			now, err := c.Job(ctx, c.workspace, id)
			if err == nil && now.State == last.State && now.Attempt == last.Attempt {
				err = fmt.Errorf("job %d is stuck: %+v, waiting %+v", id, now, now.Waiting)
			}
			return now, err
		})
	}
	return err
}
