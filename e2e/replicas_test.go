package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/models/modelstest"
)

// pair is two replicas behind a load balancer, which users and runners go through.
type pair struct {
	t        *testing.T
	postgres *modelstest.Server
	replicas [2]*server
	// healthy has the addresses that get new requests. Open connections stay where they are.
	healthy atomic.Pointer[[]string]
	api     *client.Client
}

func startPair(t *testing.T) *pair {
	p := &pair{t: t, postgres: modelstest.OwnPostgres(t)}
	listener, err := net.Listen("tcp", testbed.DockerLAN+":0")
	check(t, err)
	var turn atomic.Int64
	balancer := &http.Server{Handler: &httputil.ReverseProxy{
		Transport: &http.Transport{},
		Rewrite: func(r *httputil.ProxyRequest) {
			hosts := *p.healthy.Load()
			r.SetURL(&url.URL{Scheme: "http", Host: hosts[turn.Add(1)%int64(len(hosts))]})
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}}
	t.Cleanup(func() { _ = balancer.Close() })
	address := "http://" + listener.Addr().String()
	binary(t)
	var starting sync.WaitGroup
	for i := range p.replicas {
		starting.Go(func() {
			p.replicas[i] = startServer(t, withFlags("--host-name", fmt.Sprint("host", i), "--runner-url", address),
				withEnv("TRAINYARD_DATABASE="+p.postgres.URL, "TRAINYARD_SECRET_KEY="+strings.Repeat("k", 32)))
		})
	}
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	if banners := p.replicas[0].current().output() + p.replicas[1].current().output(); strings.Count(banners, "password from your settings") != 1 {
		t.Errorf("exactly one replica must make the account:\n%s", banners)
	}
	p.route(p.replicas[:]...)
	go func() { _ = balancer.Serve(listener) }()
	// Its own transport keeps the balancer's 502s from being checked against the OpenAPI file.
	p.api, err = client.New(address, p.replicas[0].admin.token, client.WithRetries(100), client.WithHTTPClient(&http.Client{Transport: &http.Transport{}}))
	check(t, err)
	return p
}

func (p *pair) route(to ...*server) {
	var hosts []string
	for _, s := range to {
		hosts = append(hosts, strings.TrimPrefix(s.url, "http://"))
	}
	p.healthy.Store(&hosts)
}

func (p *pair) connect() *pgx.Conn {
	conn, err := pgx.Connect(p.t.Context(), p.postgres.URL)
	check(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

const labLease = "FROM leases WHERE name = (SELECT 'pool:' || id FROM pools WHERE name = 'lab')"

func (p *pair) roles() (leader, follower *server) {
	var holder string
	check(p.t, p.connect().QueryRow(p.t.Context(), "SELECT holder "+labLease).Scan(&holder))
	id, err := os.ReadFile(filepath.Join(p.replicas[0].dataDir, "replica.id"))
	if check(p.t, err); strings.TrimSpace(string(id)) == holder {
		return p.replicas[0], p.replicas[1]
	}
	return p.replicas[1], p.replicas[0]
}

// pauseWithLock stops the leader inside a scheduling transaction, with the lease's row locked.
func (p *pair) pauseWithLock(leader *server) {
	ctx, holder, watcher := p.t.Context(), p.connect(), p.connect()
	_, err := holder.Exec(ctx, "BEGIN; SELECT 1 "+labLease+" FOR UPDATE")
	check(p.t, err)
	eventually(p.t, "the leader to wait for its lease's row", func() (waits bool) {
		check(p.t, watcher.QueryRow(ctx, "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'UPDATE leases SET expires_at%'").Scan(&waits))
		return waits
	})
	check(p.t, leader.current().cmd.Process.Signal(syscall.SIGSTOP))
	_, err = holder.Exec(ctx, "ROLLBACK")
	check(p.t, err)
}

// awaitScheduling logs how long it takes until a new job gets an attempt.
func (p *pair) awaitScheduling(fault string, through *server) {
	began := time.Now()
	probe, err := p.api.Submit(p.t.Context(), "default", onDocker("lab", shell(countingJob, 1)))
	check(p.t, err)
	j := job{through.admin, probe.ID}
	eventually(p.t, "scheduling to resume", func() bool { return j.get().State != client.Queued })
	p.t.Logf("scheduling resumed %.1f s after %s", time.Since(began).Seconds(), fault)
	j.awaitState(client.Succeeded)
}

// Each instance notes its start outside the logs, and counts aloud.
const (
	noteStart   = `echo $RANK >>$TRAINYARD_OUTPUT_DIR/starts; i=0; `
	countingJob = noteStart + `while [ $i -lt 10 ]; do echo $((++i)); sleep .2; done; echo end`
	lastingJob  = noteStart + `until [ -e $TRAINYARD_OUTPUT_DIR/enough ]; do echo $((++i)); sleep .2; done; echo end`
)

// stream submits jobs, with a few unfinished at a time, until stop returns their number.
func (p *pair) stream() (stop func() int) {
	const unfinished = 3
	ctx, cancel := context.WithCancel(p.t.Context())
	var submitted int
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			asking, done := context.WithTimeout(ctx, 3*time.Second)
			list, err := p.api.Jobs(asking, "default", client.JobFilter{States: []client.JobState{client.Queued, client.Starting, client.Running}})
			if done(); err != nil || len(list.Jobs) > unfinished {
				continue
			}
			// The client's own retries must carry a submit across each fault.
			if _, err := p.api.Submit(p.t.Context(), "default", onDocker("lab", shell(countingJob, 1+submitted%2))); err != nil && p.t.Context().Err() == nil {
				p.t.Errorf("a submit failed: %v", err)
			}
			submitted++
		}
	})
	p.t.Cleanup(running.Wait)
	return func() int {
		cancel()
		running.Wait()
		return submitted
	}
}

func expectCounting(t *testing.T, what string, texts []string) {
	t.Helper()
	for i, text := range texts[:max(len(texts)-1, 0)] {
		if text != strconv.Itoa(i+1) {
			t.Errorf("line %d of %s is %q", i+1, what, text)
			return
		}
	}
	if len(texts) <= 10 || texts[len(texts)-1] != "end" {
		t.Errorf("%s printed %q", what, texts)
	}
}

func replicasSurviveFaults(t *testing.T, bed *testbed.Docker) {
	p := startPair(t)
	p.replicas[0].addDockerPool(bed, "lab", nil)
	lasting := p.replicas[1].admin.submit(onDocker("lab", shell(lastingJob, 2)))
	lasting.awaitLine("2")
	var followed []string
	following := make(chan error, 1)
	go func() {
		want := client.LogFollow{LogFilter: client.LogFilter{Instances: []string{"worker-1"}}}
		following <- p.api.FollowLogs(t.Context(), "default", lasting.id, want, func(update client.LogUpdate) error {
			for _, line := range update.Lines {
				followed = append(followed, line.Text)
			}
			return nil
		})
	}()
	stopStream := p.stream()

	leader, follower := p.roles()
	p.awaitScheduling("no fault", follower)
	leader.kill()
	p.awaitScheduling("the leader's death", follower)
	leader.start()

	leader, follower = p.roles()
	p.pauseWithLock(leader)
	p.route(follower)
	p.awaitScheduling("the leader's pause", follower)
	check(t, leader.current().cmd.Process.Signal(syscall.SIGCONT))
	p.route(leader, follower)

	// It crashes, and later is restarted in good order.
	for _, mode := range []string{"immediate", "fast"} {
		p.postgres.Control(t, "stop -m "+mode)
		leader.admin.call("GET", lasting.path(), "").expect(http.StatusServiceUnavailable)
		p.postgres.Control(t, "start")
		eventually(t, "a replica to reconnect", func() bool { return leader.admin.call("GET", lasting.path(), "").status == http.StatusOK })
		p.awaitScheduling("Postgres's return from a stop that was "+mode, leader)
	}

	// Unless the lease has moved again, this hands it back to the replica that was paused.
	leader, follower = p.roles()
	leader.shutDown()
	p.route(follower)
	p.awaitScheduling("the leader's shutdown", follower)
	const probes = 6
	total := 1 + probes + stopStream()
	admin := follower.admin
	admin.cli("job", "exec", lasting.arg(), "--", "sh", "-c", "touch $TRAINYARD_OUTPUT_DIR/enough")
	list, err := admin.Jobs(t.Context(), "default", client.JobFilter{Limit: 1000})
	if check(t, err); len(list.Jobs) != total {
		t.Errorf("%d jobs were submitted, and there are %d", total, len(list.Jobs))
	}
	for _, listed := range list.Jobs {
		j := job{admin, listed.ID}
		end := j.awaitState(client.Succeeded)
		starts := strings.Fields(admin.call("GET", j.path()+"/outputs/file?path=starts", "").expect(200).body)
		if slices.Sort(starts); end.Attempt != 1 || !slices.Equal(starts, []string{"0", "1"}[:len(end.Instances)]) {
			t.Errorf("job %d had %d attempts, and started the ranks %q:\n%s", j.id, end.Attempt, starts, admin.call("GET", j.path()+"/events", "").body)
		}
		for _, instance := range end.Instances {
			expectCounting(t, fmt.Sprint(instance.Name, " of job ", j.id), j.texts(instance.Name))
		}
	}
	check(t, <-following)
	expectCounting(t, "the followed instance", followed)
	t.Logf("%d jobs ran", total)
}
