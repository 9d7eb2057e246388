package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// Which engines this replica has open, and which pools it runs loops for.

// ErrElsewhere says that a pool's engine is out of this replica's reach.
var ErrElsewhere = errors.New("the pool belongs to another host")

// openEngines has added pools' engines, by pool. Each is opened at its first use,
// so that a replica without the lease does not watch the cluster.
type openEngines struct {
	mutex  sync.Mutex
	byPool map[int64]openEngine
}

type openEngine struct {
	engine.Engine
	revision int64
	close    func()
}

// release closes a pool's engine if it is of this revision or an earlier one.
func (o *openEngines) release(poolID, revision int64) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if open, ok := o.byPool[poolID]; ok && open.revision <= revision {
		open.close()
		delete(o.byPool, poolID)
	}
}

// Kind returns the kind of engine of this name.
func (s *Scheduler) Kind(name string) (engine.Kind, bool) {
	if at := slices.IndexFunc(s.Kinds, func(kind engine.Kind) bool { return kind.Name == name }); at >= 0 {
		return s.Kinds[at], true
	}
	return engine.Kind{}, false
}

func (s *Scheduler) engineOf(pool *models.Pool) (engine.Engine, error) {
	if !pool.Added() {
		if pool.Host != s.Host {
			return nil, fmt.Errorf("%w, %s", ErrElsewhere, pool.Host)
		}
		return s.Local, nil
	}
	s.engines.mutex.Lock()
	defer s.engines.mutex.Unlock()
	old, isOpen := s.engines.byPool[pool.ID]
	if isOpen && old.revision >= pool.Revision {
		return old.Engine, nil
	}
	opened, closeIt, err := s.open(pool, filepath.Join(s.Site.Dir, pool.Mark))
	if err != nil {
		return nil, err
	}
	if isOpen {
		old.close()
	}
	s.engines.byPool[pool.ID] = openEngine{opened, pool.Revision, closeIt}
	return opened, nil
}

func (s *Scheduler) open(pool *models.Pool, dir string) (opened engine.Engine, closeIt func(), err error) {
	kind, known := s.Kind(pool.Engine)
	if !known {
		return nil, nil, fmt.Errorf("this server has no engine %s", pool.Engine)
	}
	values, err := pool.AllSettings(s.Keys)
	if err != nil {
		return nil, nil, err
	}
	settings, problems := kind.Read(values)
	if len(problems) > 0 {
		return nil, nil, problems
	}
	site := s.Site
	site.Mark, site.Dir = pool.Mark, dir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	err = guarded(func() (err error) {
		opened, err = kind.Open(ctx, site, settings)
		return err
	})
	if err != nil {
		cancel()
	}
	return opened, cancel, err
}

// Try lends an engine with a pool's settings, which need not be stored, apart from the one that runs its jobs.
func (s *Scheduler) Try(pool *models.Pool, use func(engine.Engine)) error {
	if !pool.Added() {
		local, err := s.engineOf(pool)
		if err == nil {
			use(local)
		}
		return err
	}
	dir := filepath.Join(s.Site.Dir, "trial-"+rand.Text())
	defer func() { _ = os.RemoveAll(dir) }()
	opened, closeIt, err := s.open(pool, dir)
	if err != nil {
		return err
	}
	defer closeIt()
	use(opened)
	return nil
}

// runningLoop is a pool's loop, for one revision of its settings.
type runningLoop struct {
	revision int64
	stop     func()
	done     chan struct{}
}

// Run schedules until ctx ends, and follows as pools are added, changed and removed. It leaves jobs running.
func (s *Scheduler) Run(ctx context.Context) error {
	changed, cancel := s.DB.Subscribe(models.PoolsTopic)
	defer cancel()
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { s.recordHeard(ctx) })
	loops := map[int64]runningLoop{}
	for {
		if pools, err := s.DB.Read(ctx).Pools(); err == nil {
			s.follow(ctx, pools, loops, &work)
		} else if ctx.Err() == nil {
			slog.Error("could not read the pools", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(s.limits.poll):
		}
	}
}

func (s *Scheduler) follow(ctx context.Context, pools []models.Pool, loops map[int64]runningLoop, work *sync.WaitGroup) {
	for id, loop := range loops {
		if !slices.ContainsFunc(pools, func(pool models.Pool) bool { return pool.ID == id }) {
			loop.stop()
			delete(loops, id)
		}
	}
	for _, pool := range pools {
		old, exists := loops[pool.ID]
		if exists && old.revision == pool.Revision {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		next := runningLoop{pool.Revision, stop, make(chan struct{})}
		loops[pool.ID] = next
		work.Go(func() {
			defer close(next.done)
			if exists {
				// Its calls end first, so that none about one attempt overlap.
				old.stop()
				<-old.done
			}
			defer s.engines.release(pool.ID, pool.Revision)
			if !pool.Added() && pool.Host != s.Host {
				slog.Info("leaving a pool to another replica", "pool", pool.Name, "host", pool.Host)
				return
			}
			for ; ctx.Err() == nil; pace.Sleep(ctx, s.limits.poll) {
				newPoolLoop(s, pool, nil).run(ctx)
				s.engines.release(pool.ID, pool.Revision)
			}
		})
	}
}
