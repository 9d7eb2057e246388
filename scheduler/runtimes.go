package scheduler

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// A job takes a runtime's default when it first loads it, and keeps that version
// in every instance and attempt. So a rollback reaches the jobs that still wait.

// keepRuntime returns the version that a reference means to a locked job, and records it.
func keepRuntime(tx *models.Tx, job *models.Job, reference string) (*models.RuntimeVersion, error) {
	version, err := tx.KeepRuntime(job.Kept(reference))
	if err != nil || slices.Contains(job.Runtimes, version.Reference()) {
		return version, err
	}
	job.Runtimes = append(job.Runtimes, version.Reference())
	if err := tx.SaveRuntimes(job); err != nil {
		return nil, err
	}
	return version, tx.AddEvent(models.Event{
		JobID: job.ID, Kind: "runtime", Attempt: job.Attempt, Message: "Every instance and attempt uses the runtime " + version.Reference(),
	})
}

// keepRuntimes records those that the spec names. Runners report one that is missing.
func keepRuntimes(tx *models.Tx, job *models.Job) error {
	for _, reference := range job.Spec.Runtimes {
		if _, err := keepRuntime(tx, job, reference); err != nil && !errors.Is(err, models.ErrNotFound) {
			return err
		}
	}
	return nil
}

// Runtime returns the version that a reference means to the job, or nil if there is none.
func (l *Link) Runtime(ctx context.Context, reference string) (version *models.RuntimeVersion, err error) {
	err = l.change(ctx, func(g *gang, _ *models.Instance) (err error) {
		if version, err = keepRuntime(g.tx, g.job, reference); errors.Is(err, models.ErrNotFound) {
			return nil
		}
		return err
	})
	return version, err
}

// addRuntimeMounts shows a job, read-only, the runtimes that are folders on the nodes.
// A script may load any, so a sandbox gets all. A container's mounts are dear, and
// it gets those that the spec or a command names.
func addRuntimeMounts(q models.Queries, poolID int64, order *engine.Attempt) error {
	versions, err := q.RuntimeVersions()
	versions = slices.DeleteFunc(versions, func(v models.RuntimeVersion) bool { return v.Kind == client.RuntimeArchive })
	if err != nil || len(versions) == 0 {
		return err
	}
	pool, err := q.Pool(poolID)
	if err != nil {
		return err
	}
	sandboxed := pool.Engine == models.LocalPool
	if sandboxed && order.Trusted || !sandboxed && !pool.Images {
		return nil // it sees the whole node
	}
	var named []string
	if !sandboxed {
		if named, err = runtimesNamed(q, order.Job, versions); err != nil {
			return err
		}
	}
	registered, err := q.Storages()
	for _, version := range versions {
		mounted := slices.ContainsFunc(order.Mounts, func(m engine.Mount) bool { return m.Target == version.Path })
		if mount, safe := runtimeMount(&version, registered); safe && !mounted && (sandboxed || slices.Contains(named, version.Reference())) {
			order.Mounts = append(order.Mounts, mount)
		}
	}
	return err
}

// runtimeMount reaches a folder on registered storage through that, and through no link,
// since jobs may write there. A folder that holds storage would show it to all, and is not safe.
func runtimeMount(version *models.RuntimeVersion, registered []models.Storage) (mount engine.Mount, safe bool) {
	at := models.Location{Storage: models.Storage{Name: version.Name, Kind: client.HostPath, MountPath: version.Path}, Folder: ".", Path: ".", ReadOnly: true}
	for _, storage := range registered {
		switch {
		case !jobspec.Overlap(storage.MountPath, version.Path):
		case len(storage.MountPath) > len(version.Path):
			return mount, false
		case len(storage.MountPath) <= len(at.Storage.MountPath):
			at.Storage, at.Path = storage, path.Clean("./"+strings.TrimPrefix(version.Path, storage.MountPath))
		}
	}
	mount = mountOf(at, "the runtime "+version.Reference(), version.Path)
	mount.Optional, mount.Quiet = true, true
	return mount, true
}

// runtimesNamed returns what a job has loaded, and what the words of its commands would load of these versions.
func runtimesNamed(q models.Queries, ref engine.Job, versions []models.RuntimeVersion) ([]string, error) {
	job, err := q.Job(ref.WorkspaceID, ref.ID)
	if err != nil {
		return nil, err
	}
	text := job.Spec.Command
	for _, role := range job.Spec.Roles {
		text += " " + role.Command
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '/' && !jobspec.IsRuntimeWord("a"+string(r)) })
	named := slices.Clone(job.Runtimes)
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
		if name, _ := jobspec.SplitRuntime(word); !slices.ContainsFunc(versions, func(v models.RuntimeVersion) bool { return v.Name == name }) {
			continue
		}
		if version, err := q.Runtime(job.Kept(word)); err == nil {
			named = append(named, version.Reference())
		} else if !errors.Is(err, models.ErrNotFound) {
			return nil, err
		}
	}
	return named, nil
}
