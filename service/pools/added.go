package pools

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/service"
)

// Adding and removing pools, and their engines' settings.

const (
	// MaxName fits a DNS label.
	MaxName = 63
	// firstReport is how long adding a pool waits for its nodes, so that the first job is checked against them.
	firstReport = 5 * time.Second
	// markLength is 50 random bits, and leaves room in the names that engines build on it.
	markLength = 10
)

// Engines returns the sorts of pool that can be added, to account admins.
func (s *Service) Engines(caller rbac.Caller) (client.EngineList, error) {
	list := client.EngineList{Engines: []client.Engine{}}
	if err := service.RequireAdmin(caller); err != nil {
		return list, err
	}
	for _, kind := range s.dispatcher.Kinds {
		list.Engines = append(list.Engines, kind.Describe())
	}
	return list, nil
}

func newPool(name, engineName string) *models.Pool {
	return &models.Pool{Name: name, Engine: engineName, Connection: models.Connection{Mark: "ty-" + strings.ToLower(rand.Text()[:markLength])}}
}

// Add adds a pool, whose cluster need not answer yet.
func (s *Service) Add(ctx context.Context, caller rbac.Caller, wanted client.NewPool) (client.Pool, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.Pool{}, err
	}
	var problems jobspec.Problems
	service.CheckName(&problems, "name", wanted.Name, MaxName, "-_")
	pool := newPool(wanted.Name, wanted.Engine)
	if s.configure(pool, wanted.Settings, &problems); len(problems) == 0 {
		s.learnTraits(pool, &problems)
	}
	if len(problems) > 0 {
		return client.Pool{}, problems
	}
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.CreatePool(pool); err != nil {
			return err
		}
		detail := map[string]any{"engine": pool.Engine, "settings": namesOf(wanted.Settings)}
		return service.Audit(tx, caller, "pool.add", "pool/"+pool.Name, auditDetail(detail))
	})
	if errors.Is(err, models.ErrDuplicate) {
		return client.Pool{}, service.Conflict("name_taken", "there is already a pool named %s; choose another name", pool.Name)
	} else if err != nil {
		return client.Pool{}, err
	}
	return s.awaitReport(ctx, caller, pool.ID)
}

// namesOf is all that the audit log gets of settings: even a variable may hold a credential.
func namesOf(settings client.Settings) []string {
	return append([]string{}, slices.Sorted(maps.Keys(settings))...)
}

func (s *Service) awaitReport(ctx context.Context, caller rbac.Caller, poolID int64) (shown client.Pool, err error) {
	reported, cancel := s.db.Subscribe(models.PoolStatusTopic(poolID))
	defer cancel()
	read := func() {
		var pool *models.Pool
		if pool, err = s.db.Read(ctx).Pool(poolID); err == nil {
			shown, err = s.viewWithSettings(ctx, caller, pool)
		}
	}
	if read(); err == nil && len(shown.Nodes) == 0 && shown.Error == "" {
		select {
		case <-reported:
		case <-ctx.Done():
		case <-time.After(firstReport):
		}
		read()
	}
	return shown, err
}

// configure lays changes over a pool's engine settings, in memory.
func (s *Service) configure(pool *models.Pool, changes client.Settings, problems *jobspec.Problems) {
	kind, known := s.dispatcher.Kind(pool.Engine)
	if !known && pool.ID != 0 {
		problems.Add("settings", "cannot be changed here: those of the %s engine are the server's own flags", pool.Engine)
		return
	} else if !known {
		var names []string
		for _, kind := range s.dispatcher.Kinds {
			names = append(names, kind.Name)
		}
		problems.Add("engine", "must be one of %s", strings.Join(names, ", "))
		return
	}
	described := kind.Describe()
	isSecret := func(name string) bool { setting, _ := described.Setting(name); return setting.Secret }
	values, err := pool.AllSettings(s.dispatcher.Keys)
	if err != nil && !slices.ContainsFunc(namesOf(changes), isSecret) {
		problems.Add("settings", "must give the credentials anew: the server cannot %v", err)
		return
	}
	maps.Copy(values, changes)
	if _, wrong := kind.Read(values); len(wrong) > 0 {
		*problems = append(*problems, wrong...)
		return
	}
	credentials := models.EngineSettings{}
	pool.Settings = models.EngineSettings{}
	for name, value := range values {
		switch {
		case string(value) == "null":
		case !isSecret(name):
			pool.Settings[name] = value
		case string(value) != `""`:
			credentials[name] = value
		}
	}
	pool.Seal(s.dispatcher.Keys, credentials)
}

// learnTraits opens the engine once, since jobs are checked against what it can run before its loop has asked.
func (s *Service) learnTraits(pool *models.Pool, problems *jobspec.Problems) {
	if err := s.dispatcher.Try(pool, func(opened engine.Engine) { pool.PoolStatus = scheduler.StatusOf(opened) }); err != nil {
		problems.Add("settings", "cannot be used: %v", err)
	}
}

// viewWithSettings adds, for an account admin, the engine's settings and the names of its credentials.
func (s *Service) viewWithSettings(ctx context.Context, caller rbac.Caller, pool *models.Pool) (client.Pool, error) {
	shown, err := view(s.db.Read(ctx), caller, pool)
	s.addSettings(&shown, caller, pool)
	return shown, err
}

func (s *Service) addSettings(shown *client.Pool, caller rbac.Caller, pool *models.Pool) {
	if pool.Added() && service.RequireAdmin(caller) == nil {
		credentials, _ := pool.Credentials(s.dispatcher.Keys) // the pool's error tells of that
		shown.Settings, shown.Credentials, shown.Mark = client.Settings(pool.Settings), namesOf(client.Settings(credentials)), pool.Mark
	}
}

// Remove removes an added pool. Its past jobs stay. With force, those that have not
// ended are stopped without the cluster's word that they are gone.
func (s *Service) Remove(ctx context.Context, caller rbac.Caller, name string, force bool) error {
	if err := service.RequireAdmin(caller); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		pool, err := tx.LockPool(name)
		if err != nil {
			return service.NotFoundAs("pool", err)
		}
		if !pool.Added() {
			return service.Conflict("local_pool", "the local pool cannot be removed; to keep jobs off it, remove its quotas")
		}
		unfinished, err := tx.UnfinishedJobs(pool.ID)
		if err != nil {
			return err
		}
		if len(unfinished) > 0 && !force {
			return service.Conflict("pool_in_use", "the pool %s has jobs that have not ended (%d); stop them first, or force the removal if its cluster is gone for good",
				pool.Name, len(unfinished))
		}
		for _, id := range unfinished {
			if err := scheduler.Abandon(tx, id, caller.Username+" removed the job's pool by force; its processes may still run there"); err != nil {
				return err
			}
		}
		if err := dropDefaultPool(tx, pool); err != nil {
			return err
		}
		if err := tx.RemovePool(pool); err != nil {
			return err
		}
		return service.Audit(tx, caller, "pool.remove", "pool/"+pool.Name, fmt.Sprintf(`{"abandoned_jobs":%d}`, len(unfinished)))
	})
}

func dropDefaultPool(tx *models.Tx, pool *models.Pool) error {
	workspaces, err := tx.Workspaces()
	for _, workspace := range workspaces {
		if err == nil && workspace.Defaults.Pool == pool.Name {
			workspace.Defaults.Pool = ""
			err = tx.SaveDefaults(&workspace)
		}
	}
	return err
}
