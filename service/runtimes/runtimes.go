// Package runtimes holds the use cases of named, versioned software that jobs load.
package runtimes

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/sync/singleflight"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/jobs"
)

// Config is what the service stands on.
type Config struct {
	DB   *models.DB
	Jobs *jobs.Service
	// Unpacked is the folder that the local pool's jobs see, read-only. Staging is
	// one on the same file system that they do not.
	Unpacked, Staging string
}

// Service holds the use cases.
type Service struct {
	Config
	blobs     blob.Store
	unpacking singleflight.Group
}

// New returns the service.
func New(config Config) *Service { return &Service{Config: config, blobs: blob.InDatabase(config.DB)} }

// List returns every runtime. Any user may load any of them.
func (s *Service) List(ctx context.Context, caller rbac.Caller) (list client.RuntimeList, err error) {
	list.Runtimes = []client.Runtime{}
	err = s.DB.Snapshot(ctx, func(q models.Queries) error {
		all, err := q.RuntimeVersions()
		if err != nil || len(all) == 0 {
			return err
		}
		var users []models.Job
		if caller.Admin {
			if users, err = q.JobsWithRuntimes(); err != nil {
				return err
			}
		}
		for len(all) > 0 {
			count := slices.IndexFunc(all, func(v models.RuntimeVersion) bool { return v.Name != all[0].Name })
			if count < 0 {
				count = len(all)
			}
			shown, err := view(q, caller, all[:count], users)
			if err != nil {
				return err
			}
			list.Runtimes, all = append(list.Runtimes, shown), all[count:]
		}
		return nil
	})
	return list, err
}

// Get returns one runtime.
func (s *Service) Get(ctx context.Context, caller rbac.Caller, name string) (client.Runtime, error) {
	list, err := s.List(ctx, caller)
	if err != nil {
		return client.Runtime{}, err
	}
	at := slices.IndexFunc(list.Runtimes, func(runtime client.Runtime) bool { return runtime.Name == name })
	if at < 0 {
		return client.Runtime{}, service.NotFound("runtime")
	}
	return list.Runtimes[at], nil
}

// defaultsOf returns a runtime's default, and then those before it, the latest first.
func defaultsOf(versions []models.RuntimeVersion) []models.RuntimeVersion {
	ranked := slices.SortedFunc(slices.Values(versions), func(a, b models.RuntimeVersion) int {
		return cmp.Or(cmp.Compare(b.DefaultRank, a.DefaultRank), cmp.Compare(a.ID, b.ID))
	})
	return append(ranked[:1], slices.DeleteFunc(ranked[1:], func(v models.RuntimeVersion) bool { return v.DefaultRank == 0 })...)
}

// usersOf returns the ids of the jobs that have loaded a version, or would if they started now.
func usersOf(version *models.RuntimeVersion, isDefault bool, candidates []models.Job) (ids []int64) {
	for _, job := range candidates {
		if slices.Contains(job.Runtimes, version.Reference()) || slices.ContainsFunc(job.Spec.Runtimes, func(named string) bool {
			return named == version.Reference() || isDefault && job.Kept(named) == version.Name
		}) {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

func view(q models.Queries, caller rbac.Caller, versions []models.RuntimeVersion, users []models.Job) (shown client.Runtime, err error) {
	defaults := defaultsOf(versions)
	shown.Name, shown.Default = defaults[0].Name, defaults[0].Version
	if len(defaults) > 1 {
		shown.Previous = defaults[1].Version
	}
	for _, v := range versions {
		version := client.RuntimeVersion{
			Version: v.Version, Kind: v.Kind, Path: v.Path, SHA256: v.SHA256, Size: v.Size, Env: v.Env, Description: v.Description,
			Check: v.CheckScript, Jobs: len(usersOf(&v, v.Version == shown.Default, users)), Author: v.Author, CreatedAt: v.CreatedAt.UTC(),
		}
		if caller.Admin {
			if version.LastCheck, err = lastCheck(q, &v); err != nil {
				return shown, err
			}
		}
		shown.Versions = append(shown.Versions, version)
	}
	return shown, nil
}

func lastCheck(q models.Queries, version *models.RuntimeVersion) (*client.RuntimeCheckJob, error) {
	if version.CheckJobID == nil {
		return nil, nil
	}
	found, err := q.JobsByID([]int64{*version.CheckJobID})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	workspace, err := q.Workspace(found[0].WorkspaceID)
	if err != nil {
		return nil, err
	}
	return &client.RuntimeCheckJob{ID: found[0].ID, Workspace: workspace.Name, State: found[0].State}, nil
}

// change runs an account admin's change on a runtime's locked versions, and audits it for the one that it returns.
func (s *Service) change(ctx context.Context, caller rbac.Caller, name, action string, apply func(*models.Tx, []models.RuntimeVersion) (*models.RuntimeVersion, string, error)) error {
	if err := service.RequireAdmin(caller); err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *models.Tx) error {
		versions, err := tx.LockRuntime(name)
		if err != nil {
			return err
		}
		if len(versions) == 0 {
			return service.NotFound("runtime")
		}
		version, detail, err := apply(tx, versions)
		if err != nil {
			return err
		}
		return service.Audit(tx, caller, action, "runtime/"+version.Reference(), detail)
	})
}

func pick(versions []models.RuntimeVersion, version string) (*models.RuntimeVersion, error) {
	at := slices.IndexFunc(versions, func(v models.RuntimeVersion) bool { return v.Version == version })
	if at < 0 {
		return nil, service.NotFound("version")
	}
	return &versions[at], nil
}

// SetDefault chooses the version that the bare name loads. Jobs that have loaded another keep it.
func (s *Service) SetDefault(ctx context.Context, caller rbac.Caller, name string, choice client.RuntimeDefault) (client.Runtime, error) {
	err := s.change(ctx, caller, name, "runtime.default", func(tx *models.Tx, versions []models.RuntimeVersion) (*models.RuntimeVersion, string, error) {
		version, err := pick(versions, choice.Version)
		if err != nil {
			return nil, "", err
		}
		check, err := lastCheck(tx.Queries, version)
		if err != nil {
			return nil, "", err
		}
		if check != nil && check.State == client.Failed && !choice.Force {
			return nil, "", service.Conflict("check_failed", "the check job %d of %s failed; check it again, or force it", check.ID, version.Reference())
		}
		before := defaultsOf(versions)[0]
		version.DefaultRank = before.DefaultRank + 1
		return version, "in place of " + before.Version, tx.SaveRuntimeVersion(version)
	})
	if err != nil {
		return client.Runtime{}, err
	}
	return s.Get(ctx, caller, name)
}

// RollBack makes the previous default the default again. Each call goes one further back.
func (s *Service) RollBack(ctx context.Context, caller rbac.Caller, name string) (client.Runtime, error) {
	err := s.change(ctx, caller, name, "runtime.rollback", func(tx *models.Tx, versions []models.RuntimeVersion) (*models.RuntimeVersion, string, error) {
		defaults := defaultsOf(versions)
		if len(defaults) == 1 {
			return nil, "", service.Conflict("no_previous_default", "%s has no earlier default; name the version that should be the default", name)
		}
		defaults[0].DefaultRank = 0
		return &defaults[1], "in place of " + defaults[0].Version, tx.SaveRuntimeVersion(&defaults[0])
	})
	if err != nil {
		return client.Runtime{}, err
	}
	return s.Get(ctx, caller, name)
}

// Delete deletes a version that no unfinished job uses. The runtime goes with its last.
func (s *Service) Delete(ctx context.Context, caller rbac.Caller, name, wanted string) error {
	return s.change(ctx, caller, name, "runtime.delete", func(tx *models.Tx, versions []models.RuntimeVersion) (*models.RuntimeVersion, string, error) {
		version, err := pick(versions, wanted)
		if err != nil {
			return nil, "", err
		}
		isDefault := defaultsOf(versions)[0].ID == version.ID
		if isDefault && len(versions) > 1 {
			return nil, "", service.Conflict("runtime_is_default", "%s is the default; make another version the default first", version.Reference())
		}
		candidates, err := tx.JobsWithRuntimes()
		if err != nil {
			return nil, "", err
		}
		if ids := usersOf(version, isDefault, candidates); len(ids) > 0 {
			return nil, "", service.Conflict("runtime_in_use", "%s is in use by unfinished jobs, %d in all, such as job %d; wait for them, or stop them", version.Reference(), len(ids), ids[0])
		}
		tx.Notify(sweepTopic)
		return version, "", tx.DiscardRuntimeVersion(version.ID)
	})
}

// Check submits a job that loads a version and runs its check.
func (s *Service) Check(ctx context.Context, caller rbac.Caller, name, wanted string, check client.RuntimeCheck) (client.Job, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.Job{}, err
	}
	version, err := s.DB.Read(ctx).Runtime(name + "/" + wanted)
	if errors.Is(err, models.ErrNotFound) {
		return client.Job{}, service.Refuse(http.StatusNotFound, "no_such_version", "there is no runtime %.200q", name+"/"+wanted)
	} else if err != nil {
		return client.Job{}, err
	}
	job, err := s.Jobs.Submit(ctx, caller, check.Workspace, jobspec.Spec{
		Name: "check " + version.Reference(), Tags: []string{"runtime-check"}, Pool: check.Pool, Image: check.Image, Runtimes: []string{version.Reference()},
		Command: cmp.Or(check.Command, version.CheckScript, `ls -l "$`+jobspec.RuntimeVariable(name)+`/"`),
		Roles:   []jobspec.Role{{Replicas: check.Replicas, GPUs: check.GPUs}},
	}, "")
	if err != nil {
		return job, err
	}
	return job, s.change(ctx, caller, name, "runtime.check", func(tx *models.Tx, versions []models.RuntimeVersion) (*models.RuntimeVersion, string, error) {
		version, err := pick(versions, wanted)
		if err != nil {
			return nil, "", err
		}
		version.CheckJobID = &job.ID
		return version, job.Spec.Command, tx.SaveRuntimeVersion(version)
	})
}
