package e2e

import (
	"database/sql"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/trainyard/trainyard/models/modelstest"
)

// longestFault is how long something stays paused or away, at most.
const longestFault = 2 * time.Second

// mishap is a fault of a campaign. It reports whether it found anything to hit.
type mishap struct {
	name   string
	strike func(lasting time.Duration) bool
}

func processMishaps(s *server, random *rand.Rand) []mishap {
	signalServer := func(signal syscall.Signal) { check(s.t, s.current().cmd.Process.Signal(signal)) }
	anyRunner := func() *process.Process {
		runners := slices.DeleteFunc(s.processes(), func(p *process.Process) bool {
			args, _ := p.CmdlineSlice()
			return len(args) < 2 || args[1] != "runner"
		})
		if draw := random.Float64(); len(runners) > 0 {
			return runners[int(draw*float64(len(runners)))]
		}
		return nil
	}
	return []mishap{
		{"server killed", func(lasting time.Duration) bool {
			s.kill()
			time.Sleep(lasting)
			s.start()
			return true
		}},
		{"server restarted", func(time.Duration) bool {
			s.shutDown()
			s.start()
			return true
		}},
		{"server paused", func(lasting time.Duration) bool {
			signalServer(syscall.SIGSTOP)
			time.Sleep(lasting)
			signalServer(syscall.SIGCONT)
			return true
		}},
		{"runner killed", func(time.Duration) bool {
			runner := anyRunner()
			return runner != nil && runner.Kill() == nil
		}},
		{"runner paused", func(lasting time.Duration) bool {
			runner := anyRunner()
			if runner == nil || runner.Suspend() != nil {
				return false
			}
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
	wire := newDatabaseWire(t, modelstest.PostgresURL(t))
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
	}
}
