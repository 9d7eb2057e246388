package e2e

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/runner/proc"
)

// surfaces are the prefixes of the API's paths and the console's.
var surfaces = []string{"/api/v1", ""}

// loadPage is something that an admin and a member ask for in turn.
type loadPage struct {
	name string
	// path is the same on both surfaces.
	path func() string
	// jobs is how many a list has, for the admin and for the member.
	jobs      []int
	adminOnly bool
}

func loadPages(jobs int, running job) []loadPage {
	const full = 50
	fixed := func(path string) func() string { return func() string { return path } }
	list := func(name, query string, count int) loadPage {
		return loadPage{name: name, path: fixed("/workspaces/w1/jobs?" + query), jobs: []int{count, count}}
	}
	// Of the old jobs, the member is sure to be let into the needles.
	old := func(tab string) func() string {
		return func() string { return fmt.Sprint("/workspaces/w1/jobs/", 17+rand.N(needles)*(jobs/needles), tab) }
	}
	return []loadPage{
		list("list", "", full),
		{name: "list, any depth", path: func() string { return fmt.Sprint("/workspaces/w1/jobs?cursor=", 1000+rand.N(jobs)) }, jobs: []int{full, full}},
		{name: "list, old and private", path: fixed("/workspaces/w2/jobs"), jobs: []int{full, 0}},
		{name: "list, any workspace", path: func() string { return fmt.Sprintf("/workspaces/w%d/jobs", 1+rand.N(loadWorkspaces)) }, adminOnly: true},
		list("state", "state=failed", full),
		list("state, not ended", "state=queued&state=starting&state=running&state=stopping", full),
		list("state, absent", "state=stopping", 0),
		list("name, common", "name=BERT", full),
		list("name, 1%", "name=whisper-", full),
		list("name, rare", "name=needle", needles),
		list("name, old", "name=legacy", full),
		list("name, absent", "name=resnet50-tune-x", 0),
		list("name, short and absent", "name=zq", 0),
		list("owner", "owner=u1", full),
		list("owner, rare", "owner=u200", needles),
		list("pool", "pool=second", full),
		list("pool, old", "pool=retired", full),
		list("pool, rare", "pool=needle", needles),
		list("tag", "tag=project-1", full),
		list("tag, old", "tag=legacy", full),
		list("tag, rare", "tag=needle", needles),
		list("array", "array=110", full),
		list("state, pool and name", "state=failed&pool=second&name=tune", full),
		list("owner and tag", "owner=u200&tag=project-1", 0),
		{name: "job, ended", path: old("")},
		{name: "job, running", path: fixed(fmt.Sprint("/workspaces/w1/jobs/", running.id))},
		{name: "job's events", path: old("/events")},
		{name: "job's logs", path: fixed(fmt.Sprint("/workspaces/w1/jobs/", running.id, "/logs"))},
		{name: "workspaces", path: fixed("/workspaces")},
		{name: "workspace", path: fixed("/workspaces/w1")},
		{name: "pool's page", path: fixed("/pools/local")},
		{name: "pool's queue", path: fixed("/pools/local/queue")},
	}
}

// visitor asks over a connection that it keeps, as browsers and the client do.
type visitor struct {
	url, token string
	client     *http.Client
	body       bytes.Buffer
}

func newVisitor(server *server, token string) *visitor {
	return &visitor{url: server.url, token: token, client: &http.Client{
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (v *visitor) get(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.url+path, nil)
	if err != nil {
		return err
	}
	if strings.HasPrefix(path, surfaces[0]) {
		request.Header.Set("Authorization", "Bearer "+v.token)
	} else {
		request.Header.Set("Cookie", "trainyard_session="+v.token)
	}
	response, err := v.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	v.body.Reset()
	if _, err = v.body.ReadFrom(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: status %d: %.500s", path, response.StatusCode, &v.body)
	}
	return err
}

type latency struct{ median, p99 time.Duration }

// timePages asks for one page at a time, in rounds, so that the server's periodic work falls
// on all alike. The first round for each visitor checks the lists, and is not timed.
func timePages(b *testing.B, server *server, pages []loadPage) map[string]latency {
	visitors := []*visitor{newVisitor(server, server.admin.token), newVisitor(server, server.signIn("member", "w1").token)}
	times := map[string][]time.Duration{}
	for round := range len(visitors) + *loadSamples {
		for _, page := range pages {
			who := round % len(visitors)
			if page.adminOnly {
				who = 0
			}
			for _, surface := range surfaces {
				path := surface + page.path()
				if surface == "" {
					path = strings.Replace(path, "queued&state=starting&state=running&state=stopping", "active", 1)
				}
				began := time.Now()
				check(b, visitors[who].get(b.Context(), path))
				if round >= len(visitors) {
					times[surface+page.name] = append(times[surface+page.name], time.Since(began))
				} else if page.jobs != nil && surface != "" {
					if got := len(decodeJSON[client.JobList](b, visitors[who].body.String()).Jobs); got != page.jobs[who] {
						b.Errorf("%s has %d jobs for visitor %d, want %d", path, got, who, page.jobs[who])
					}
				}
			}
		}
	}
	result := map[string]latency{}
	for name, samples := range times {
		slices.Sort(samples)
		result[name] = latency{samples[len(samples)/2], samples[(len(samples)*99+99)/100-1]}
	}
	return result
}

// throughput has the CPU time per read, which depends less than the rate on what else the machine does.
type throughput struct {
	perSecond                          float64
	server, postgres, clients, runners time.Duration
}

// countReads has the owners of jobs, spread over the whole past, read them with their API tokens.
func countReads(b *testing.B, server *server, database *seeder) throughput {
	const connections, warmUp, length = 16, 2 * time.Second, 10 * time.Second
	// Each is a username and a path.
	targets := column[[]string](database, `SELECT ARRAY[username, '/api/v1/workspaces/' || w.name || '/jobs/' || j.id]
		FROM jobs j JOIN users u ON u.id = j.owner_id JOIN workspaces w ON w.id = j.workspace_id
		WHERE j.id IN (SELECT 1 + (random() * (SELECT MAX(id) FROM jobs))::bigint FROM generate_series(1, 30000))`)
	var reads atomic.Int64
	var over atomic.Bool
	var group errgroup.Group
	for range connections {
		group.Go(func() (err error) {
			for reader := newVisitor(server, ""); err == nil && !over.Load(); reads.Add(1) {
				target := targets[rand.N(len(targets))]
				reader.token = loadToken(target[0])
				err = reader.get(context.Background(), target[1])
			}
			return err
		})
	}
	time.Sleep(warmUp)
	// A Postgres on another machine counts as no time.
	groups := [][]int{{int(server.pid())}, column[int](database, "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"), {os.Getpid()}, nil}
	for _, process := range server.processes() {
		groups[3] = append(groups[3], int(process.Pid))
	}
	before, began, first := cpuTimes(groups), time.Now(), reads.Load()
	time.Sleep(length)
	count, took := max(reads.Load()-first, 1), time.Since(began)
	over.Store(true)
	check(b, group.Wait())
	each := cpuTimes(groups)
	for i := range each {
		each[i] = ((each[i] - before[i]) / time.Duration(count)).Round(time.Microsecond)
	}
	return throughput{float64(count) / took.Seconds(), each[0], each[1], each[2], each[3]}
}

func cpuTimes(groups [][]int) []time.Duration {
	times := make([]time.Duration, len(groups))
	for i, pids := range groups {
		for _, pid := range pids {
			if process, err := proc.Find(pid); err == nil {
				times[i] += process.CPU
			}
		}
	}
	return times
}
