package e2e

import (
	"database/sql"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/trainyard/trainyard/models/modelstest"
)

const (
	// longestFault is how long something usually stays paused or away, at most.
	longestFault = 2 * time.Second
	// outage outlasts the lease, the runners' watchdogs and SQLite's wait for a lock.
	outage = 35 * time.Second
	// From longCampaign jobs on, each fault is an outage once, and a runner is frozen for good.
	longCampaign = 500
	// campaignFaults is about how many a long campaign has on each database.
	campaignFaults = 150
	// The outages are spread over this many rounds, after the first.
	outageRounds = 4
)

// mishap is a fault of a campaign. It reports whether it found anything to hit.
type mishap struct {
	name   string
	strike func(lasting time.Duration) bool
}

// vandal causes a campaign's faults.
type vandal struct {
	*server
	random *rand.Rand
	// harmed holds the labels of the runners that the server may rightly give up on.
	harmed map[string]bool
}

// strikeUntil goes through the faults in a new order each round, and through all at least once.
func (v *vandal) strikeUntil(mishaps []mishap, ended *atomic.Int64, done func() bool) map[string]int {
	struck := map[string]int{}
	long := *campaignJobs >= longCampaign
	for round := 0; ; round++ {
		for _, at := range v.random.Perm(len(mishaps)) {
			if round > 0 && done() {
				return struck
			}
			// Paced by time alone, the faults would leave a slow machine no time for jobs.
			next := ended.Load() + 1 + v.random.Int64N(int64(1+2**campaignJobs/campaignFaults))
			for ended.Load() < next && !done() {
				time.Sleep(longestFault / 100)
			}
			time.Sleep(time.Duration(v.random.Int64N(int64(longestFault / 4))))
			if long && struck["runner frozen"] == 0 && v.freezeRunner() {
				struck["runner frozen"]++
			}
			name, lasting := mishaps[at].name, time.Duration(v.random.Int64N(int64(longestFault)))
			if long && at%outageRounds == round-1 {
				lasting = outage
			}
			began := time.Now()
			hit := mishaps[at].strike(lasting)
			for ; !hit && !done(); hit = mishaps[at].strike(lasting) {
				time.Sleep(longestFault / 100)
			}
			if hit {
				if struck[name]++; lasting == outage && time.Since(began) >= outage {
					struck[name+" for long"]++
				}
			}
		}
	}
}

// expectAllStruck keeps a long campaign from passing on faults that hit nothing.
func expectAllStruck(t *testing.T, mishaps []mishap, struck map[string]int) {
	wanted := []string{"runner frozen", "server killed for long", "server paused for long", mishaps[0].name + " for long"}
	for _, m := range mishaps {
		wanted = append(wanted, m.name)
	}
	for _, name := range wanted {
		if struck[name] == 0 {
			t.Errorf("the fault %q never struck", name)
		}
	}
}

// runners returns the live runners by their labels, such as job-7/worker-0.
func (s *server) runners() map[string]*process.Process {
	runners := map[string]*process.Process{}
	for _, p := range s.processes() {
		if args, _ := p.CmdlineSlice(); len(args) == 4 && args[1] == "runner" && strings.HasPrefix(args[3], "job-") {
			runners[args[3]] = p
		}
	}
	return runners
}

// anyRunner returns nil if there is none.
func (v *vandal) anyRunner() (label string, runner *process.Process) {
	runners := v.runners()
	if draw := v.random.Float64(); len(runners) > 0 {
		label = slices.Sorted(maps.Keys(runners))[int(draw*float64(len(runners)))]
	}
	return label, runners[label]
}

// freezeRunner holds the other faults back until the runner is gone, since silence counts only while the server is up.
func (v *vandal) freezeRunner() bool {
	for label, runner := range v.runners() {
		if len(descendants(v.t, runner.Pid)) > 0 && runner.Suspend() == nil {
			v.harmed[label] = true
			eventually(v.t, "the server to end a frozen runner", func() bool { return gone(runner) })
			return true
		}
	}
	return false
}

func (v *vandal) processMishaps() []mishap {
	signalServer := func(signal syscall.Signal) { check(v.t, v.current().cmd.Process.Signal(signal)) }
	return []mishap{
		{"server killed", func(lasting time.Duration) bool {
			v.kill()
			time.Sleep(lasting)
			v.start()
			return true
		}},
		{"server and all runners killed", func(time.Duration) bool {
			v.kill()
			for label, runner := range v.runners() {
				v.harmed[label] = true
				_ = runner.Kill() // it may have exited
			}
			v.start()
			return true
		}},
		{"server restarted", func(time.Duration) bool {
			v.shutDown()
			v.start()
			return true
		}},
		{"server paused", func(lasting time.Duration) bool {
			signalServer(syscall.SIGSTOP)
			time.Sleep(lasting)
			signalServer(syscall.SIGCONT)
			return true
		}},
		{"runner killed", func(time.Duration) bool {
			label, runner := v.anyRunner()
			v.harmed[label] = true
			return runner != nil && runner.Kill() == nil
		}},
		{"runner paused", func(lasting time.Duration) bool {
			label, runner := v.anyRunner()
			if runner == nil || runner.Suspend() != nil {
				return false
			}
			// In an outage it may miss an order to stop.
			v.harmed[label] = v.harmed[label] || lasting == outage
			time.AfterFunc(lasting, func() { _ = runner.Resume() }) // it may have been killed
			return true
		}},
	}
}

// troubledSQLite has another program hold the database's write lock.
func troubledSQLite(t *testing.T) (*server, []mishap) {
	s := startServer(t, campaignPool)
	db, err := sql.Open("sqlite", "file:"+filepath.Join(s.dataDir, "trainyard.db")+"?mode=rw&_txlock=immediate&_pragma=busy_timeout(30000)")
	check(t, err)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { check(t, db.Close()) })
	return s, []mishap{{"database locked", func(lasting time.Duration) bool {
		tx, err := db.BeginTx(t.Context(), nil)
		check(t, err)
		time.Sleep(lasting)
		check(t, tx.Rollback())
		return true
	}}}
}

func troubledPostgres(t *testing.T) (*server, []mishap) {
	postgres := modelstest.OwnPostgres(t)
	wire := newDatabaseWire(t, postgres.URL)
	return startServer(t, campaignPool, withFlags("--database", wire.url)), []mishap{
		{"database cut", func(lasting time.Duration) bool {
			for end := time.Now().Add(lasting); time.Now().Before(end); time.Sleep(longestFault / 20) {
				wire.cut()
			}
			return true
		}},
		{"database paused", func(lasting time.Duration) bool {
			defer wire.hold()()
			time.Sleep(lasting)
			return true
		}},
		{"database sessions killed", func(time.Duration) bool {
			conn, err := pgx.Connect(t.Context(), postgres.URL)
			check(t, err)
			killed, err := conn.Exec(t.Context(),
				"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")
			check(t, err)
			check(t, conn.Close(t.Context()))
			return killed.RowsAffected() > 0
		}},
		{"database crashed", func(lasting time.Duration) bool {
			postgres.Control(t, "stop -m immediate")
			time.Sleep(lasting)
			postgres.Control(t, "start")
			return true
		}},
	}
}
