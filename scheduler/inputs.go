package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// What an attempt gets of its workspace's storage and assets. All of it is read
// at the start, since a grant or a share may have ended while the job waited.

// ErrNoCommit refuses a commit that is no hash, or that is for a job without a code source.
var ErrNoCommit = errors.New("the job cannot take this commit")

// startWithMounts has the engine start an attempt, which fails if it has lost a dataset or is refused.
func (l *poolLoop) startWithMounts(ctx context.Context, job *knownJob, order engine.Attempt) error {
	q := l.DB.Read(ctx)
	err := cmp.Or(addMounts(q, job, &order), addRuntimeMounts(q, l.pool.ID, &order), keepOff(q, l.pool.ID, job, &order), avoidSuspects(q, l.pool.ID, job, &order))
	if err == nil {
		err = l.recordOutput(ctx, order.Job)
	}
	if err == nil {
		err = l.engine.Start(ctx, order)
	}
	refusal, refused := errors.AsType[*engine.Refusal](err)
	if !refused && !errors.Is(err, models.ErrAssetGone) && !errors.Is(err, models.ErrNotGranted) {
		return err
	}
	cause := client.Verdict{
		Cause: verdict.Environment, Message: "No instance started: " + err.Error(),
		Advice: "Have the dataset shared or its storage granted again, or choose another, and submit the job anew.",
	}
	return l.DB.Write(ctx, func(tx *models.Tx) error {
		g, err := lockGang(tx, order.Job.ID, order.ID)
		if err != nil {
			return err
		}
		if refused {
			return g.suffer(engine.Fault{Kind: cmp.Or(refusal.Kind, engine.Refused), Instance: refusal.Instance, Message: refusal.Message})
		}
		return g.fail(cause)
	})
}

func addMounts(q models.Queries, job *knownJob, order *engine.Attempt) error {
	registered, err := q.Storages()
	if err != nil || len(registered) == 0 && len(job.inputs.Datasets) == 0 && job.spec.Vertex == nil {
		return err
	}
	if inspection := job.inputs.Inspection; inspection != nil {
		addInspectedMounts(registered, inspection, order)
		return nil
	}
	granted, err := grantedToMember(q, order.Job.WorkspaceID, job.planned.User)
	if err != nil {
		return err
	}
	if !order.Trusted {
		for _, storage := range registered {
			order.Withheld = append(order.Withheld, storage.MountPath)
		}
		for _, location := range granted {
			if !location.Open {
				continue
			}
			mount := mountOf(location, StorageLabel(&location.Storage), location.NodePath())
			mount.Optional = true
			order.Mounts = append(order.Mounts, mount)
		}
		slices.SortStableFunc(order.Mounts, func(a, b engine.Mount) int { return len(a.Target) - len(b.Target) })
	}
	for i, id := range job.inputs.Datasets {
		wanted := job.spec.Datasets[i]
		mount, err := datasetMount(q, order.Job.ID, id, wanted, granted)
		if err != nil {
			return fmt.Errorf("the dataset %s %w", wanted.Name, err)
		}
		order.Mounts = append(order.Mounts, mount)
	}
	if err := addBuckets(q, job.spec.Vertex, granted, order); err != nil {
		return err
	}
	workspace, err := q.Workspace(order.Job.WorkspaceID)
	if err != nil || workspace.Defaults.Cache == nil {
		return err
	}
	if location, err := granted.Locate(*workspace.Defaults.Cache); err == nil && !location.ReadOnly {
		mount := mountOf(location, "the workspace's cache folder", engine.CacheTarget)
		mount.Create, mount.Optional = true, true
		order.Mounts = append(order.Mounts, mount)
	}
	return nil
}

// addBuckets shows a Vertex job every mapped bucket, since its code may name one
// that its file does not. It cannot do without those that the file names.
func addBuckets(q models.Queries, vertex *jobspec.Vertex, granted models.Granted, order *engine.Attempt) error {
	if vertex == nil {
		return nil
	}
	mappings, err := q.Mappings()
	if err != nil {
		return err
	}
	buckets := granted.Buckets(mappings)
	for _, bucket := range vertex.Buckets {
		if _, mapped := buckets[bucket]; !mapped {
			return fmt.Errorf("the bucket %s is no longer mapped, or %w", bucket, models.ErrNotGranted)
		}
	}
	for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
		mount := mountOf(buckets[bucket], "the bucket "+bucket, reading.BucketFolder(bucket))
		mount.Optional = !slices.Contains(vertex.Buckets, bucket)
		order.Mounts = append(order.Mounts, mount)
	}
	return nil
}

// grantedToMember returns a workspace's storage, or none if the user has left the workspace.
func grantedToMember(q models.Queries, workspaceID, userID int64) (models.Granted, error) {
	granted, err := q.GrantedTo(workspaceID)
	if err != nil || len(granted) == 0 {
		return nil, err
	}
	if roles, err := q.RolesOf(workspaceID, userID); err != nil || len(roles) > 0 {
		return granted, err
	}
	if user, err := q.User(userID); err != nil || !user.Admin {
		return nil, err
	}
	return granted, nil
}

func datasetMount(q models.Queries, jobID, assetID int64, wanted jobspec.Dataset, granted models.Granted) (engine.Mount, error) {
	asset, err := q.AssetOfJob(jobID, assetID)
	if err != nil {
		return engine.Mount{}, err
	}
	version, err := q.DatasetVersion(assetID, wanted.Version)
	if err != nil {
		return engine.Mount{}, err
	}
	location, err := granted.Locate(version.Place)
	location.ReadOnly = location.ReadOnly || wanted.ReadOnly || !asset.Details.Writable
	return mountOf(location, "the dataset "+asset.Name, wanted.MountPath), err
}

func mountOf(location models.Location, label, target string) engine.Mount {
	storage := location.Storage
	return engine.Mount{
		Label: label, Folder: location.Folder, Path: location.Path, Target: target, ReadOnly: location.ReadOnly, NoLinks: !location.Open,
		Storage: engine.Storage{Name: storage.Name, Kind: string(storage.Kind), Source: storage.Source, NodePath: storage.MountPath},
	}
}

// inputs returns what the runner prepares. An asset that cannot be had is no
// error here: a runner that reconnects has used it already, and goes on.
func (l *Link) inputs(q models.Queries) (wire.Inputs, error) {
	spec := l.Job.Spec
	inputs := wire.Inputs{Pip: spec.Pip, Requirements: spec.Requirements, Runtimes: spec.Runtimes}
	if l.Attempt.StartedAt != nil {
		return inputs, nil
	}
	var failure error
	open := func(kind client.AssetKind, name string, id int64) (details client.AssetDetails, value string) {
		asset, err := q.AssetOfJob(l.Job.ID, id)
		switch {
		case errors.Is(err, models.ErrAssetGone):
			inputs.Missing = fmt.Sprintf("the %s %s %v", kind.Noun(), name, err)
		case err != nil:
			failure = err
		default:
			details = asset.Details
			if value, err = asset.Open(l.scheduler.Keys); err != nil {
				inputs.Missing = "the server cannot " + err.Error()
			}
		}
		return details, value
	}
	inputs.Secrets = map[string]string{}
	for i, id := range l.Job.Inputs.Secrets {
		variable, name := jobspec.SplitSecret(spec.Secrets[i])
		_, inputs.Secrets[variable] = open(client.Secrets, name, id)
	}
	if id := l.Job.Inputs.Code; id != 0 {
		source, credential := open(client.CodeSources, spec.CodeSource, id)
		inputs.Git = &wire.Git{URL: source.URL, Ref: spec.CodeRef, Commit: l.Job.CodeCommit, Username: source.Username, KnownHosts: source.KnownHosts}
		if source.Credential == client.GitDeployKey {
			inputs.Git.DeployKey = credential
		} else {
			inputs.Git.Token = credential
		}
	}
	return inputs, failure
}

// AgreeOnCommit returns the commit that the job runs, which is the first that any runner proposed.
func (l *Link) AgreeOnCommit(ctx context.Context, proposed string) (agreed string, err error) {
	if !wire.IsCommit(proposed) || l.Job.Inputs.Code == 0 {
		return "", ErrNoCommit
	}
	err = l.change(ctx, func(g *gang, instance *models.Instance) error {
		if agreed = g.job.CodeCommit; agreed != "" {
			return nil
		}
		if g.job.ArrayID != 0 {
			if agreed, err = g.tx.CommitOfArray(g.job.ArrayID); err != nil {
				return err
			}
		}
		agreed = cmp.Or(agreed, proposed)
		g.job.CodeCommit = agreed
		if err := g.tx.SaveCommit(g.job); err != nil {
			return err
		}
		return g.note("commit", instance.Name, fmt.Sprintf("Every instance and attempt runs commit %s of %s", agreed, g.job.Spec.CodeSource))
	})
	return agreed, err
}
