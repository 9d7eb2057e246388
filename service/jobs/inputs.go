package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/service"
)

// withDefaults fills in what a spec leaves to its workspace, as far as that needs no pool.
func withDefaults(spec jobspec.Spec, defaults models.Defaults) jobspec.Spec {
	spec.Pool, spec.Visibility = cmp.Or(spec.Pool, defaults.Pool), cmp.Or(spec.Visibility, defaults.Visibility)
	return spec.WithDefaults()
}

// binder looks up the assets that a new job names, with its owner's rights.
type binder struct {
	q        models.Queries
	grant    *rbac.Grant
	pool     *models.Pool
	job      *models.Job
	problems *jobspec.Problems
	// err is the first failure of the database.
	err error
}

// bindInputs gives a job its assets, and writes into its spec what they stood for.
func bindInputs(q models.Queries, grant *rbac.Grant, pool *models.Pool, job *models.Job, problems *jobspec.Problems) error {
	b := &binder{q: q, grant: grant, pool: pool, job: job, problems: problems}
	b.datasets()
	b.secrets()
	b.runtimes()
	if name := job.Spec.CodeSource; name != "" {
		if source := b.need(client.CodeSources, "code_source", name); source != nil {
			job.Inputs.Code, job.Spec.CodeRef = source.ID, cmp.Or(job.Spec.CodeRef, source.Details.Ref)
		}
	}
	if pool.Images {
		b.images()
	}
	return b.err
}

// found reports whether a look-up had a result, and keeps any failure.
func (b *binder) found(err error) bool {
	if err != nil && !errors.Is(err, models.ErrNotFound) {
		b.err = cmp.Or(b.err, err)
	}
	return err == nil
}

func (b *binder) find(kind client.AssetKind, reference string) *models.Asset {
	asset, err := service.UsableAsset(b.q, b.grant, kind, reference)
	if !b.found(err) {
		return nil
	}
	return asset
}

// flagged reports whether a field, or the list that holds it, is known to be wrong.
func (b *binder) flagged(field string) bool {
	list, _, _ := strings.Cut(field, "[")
	return slices.ContainsFunc(*b.problems, func(p jobspec.Problem) bool { return p.Field == field || p.Field == list })
}

// need gives the job an asset, or adds a problem that names only what the caller may use.
func (b *binder) need(kind client.AssetKind, field, reference string) *models.Asset {
	if b.flagged(field) {
		return nil
	}
	if asset := b.find(kind, reference); asset != nil {
		b.job.Given = append(b.job.Given, asset)
		return asset
	}
	usable, err := b.q.Assets(b.grant.Workspace.ID, kind, b.grant.Reach(service.RightsOver(kind).Use))
	b.found(err)
	var names []string
	for _, asset := range usable {
		if asset.Shared || asset.OwnerID == b.job.OwnerID {
			names = append(names, asset.Name)
		}
	}
	hint := "; create it, or ask its owner to share it"
	if nearest := jobspec.Nearest(reference, names); nearest != "" {
		hint = ": did you mean " + nearest + "?"
	}
	b.problems.Add(field, "names no %s that you may use in this workspace%s", kind.Noun(), hint)
	return nil
}

func (b *binder) datasets() {
	spec := &b.job.Spec
	if len(spec.Datasets) == 0 {
		return
	}
	granted, err := b.q.GrantedTo(b.grant.Workspace.ID)
	b.found(err)
	spec.Datasets = slices.Clone(spec.Datasets)
	for i := range spec.Datasets {
		b.dataset(i, granted)
	}
	if isolation := engine.Isolation(b.pool.Isolation); isolation == engine.Landlock || isolation == engine.NoIsolation {
		b.problems.Add("datasets", "cannot be mounted on the pool %s, which has no mount namespaces; use another pool, or the path on the nodes if the storage's grant is open", b.pool.Name)
	}
}

func (b *binder) dataset(i int, granted models.Granted) {
	wanted, field := &b.job.Spec.Datasets[i], fmt.Sprintf("datasets[%d]", i)
	asset := b.need(client.Datasets, field+".name", wanted.Name)
	if asset == nil {
		return
	}
	b.job.Inputs.Datasets = append(b.job.Inputs.Datasets, asset.ID)
	if wanted.MountPath == "" {
		wanted.MountPath = cmp.Or(asset.Details.MountPath, "/mnt/data/"+asset.Name)
		b.problems.CheckTarget(field+".mount_path", wanted.MountPath)
	}
	wanted.MountPath = path.Clean(wanted.MountPath)
	other := slices.IndexFunc(b.job.Spec.Datasets[:i], func(d jobspec.Dataset) bool {
		return d.MountPath != "" && jobspec.Overlap(d.MountPath, wanted.MountPath)
	})
	if other >= 0 && !b.flagged(field+".mount_path") {
		b.problems.Add(field+".mount_path", "is %s, which overlaps that of datasets[%d]; give it a path of its own", wanted.MountPath, other)
	}
	if b.flagged(field + ".version") {
		return
	}
	version, err := b.q.DatasetVersion(asset.ID, wanted.Version)
	if !b.found(err) {
		b.problems.Add(field+".version", "is not a version of %s; leave it out for the newest", asset.Name)
		return
	}
	location, err := granted.Locate(version.Place)
	if err != nil {
		b.problems.Add(field+".name", "%v", err)
	}
	wanted.Version, wanted.ReadOnly = version.Number, wanted.ReadOnly || !asset.Details.Writable || location.ReadOnly
}

func (b *binder) secrets() {
	spec := &b.job.Spec
	for i, item := range spec.Secrets {
		_, name := jobspec.SplitSecret(item)
		if asset := b.need(client.Secrets, fmt.Sprintf("secrets[%d]", i), name); asset != nil {
			b.job.Inputs.Secrets = append(b.job.Inputs.Secrets, asset.ID)
		}
	}
	for _, name := range b.grant.Workspace.Defaults.Secrets {
		if spec.Sets(name) {
			continue
		}
		if asset := b.find(client.Secrets, name); asset != nil {
			spec.Secrets = append(slices.Clip(spec.Secrets), name)
			b.job.Inputs.Secrets, b.job.Given = append(b.job.Inputs.Secrets, asset.ID), append(b.job.Given, asset)
		}
	}
}

// images puts a registered image's reference in the place of its name. Any
// other text is a reference already.
func (b *binder) images() {
	resolve := func(image *string) {
		if *image == "" {
			return
		}
		if asset := b.find(client.Images, *image); asset != nil {
			*image = asset.Details.Image
		}
	}
	spec := &b.job.Spec
	resolve(&spec.Image)
	for i := range spec.Roles {
		resolve(&spec.Roles[i].Image)
	}
	if id := b.grant.Workspace.Defaults.ImageID; spec.Image == "" && id != 0 {
		if asset, err := b.q.Asset(id); b.found(err) && asset.Shared {
			spec.Image = asset.Details.Image
		}
	}
}

// adopt fits a job's or a template's spec to the caller. If someone else wrote
// it, it loses each secret that is neither shared nor the caller's own.
func adopt(q models.Queries, grant *rbac.Grant, authorID int64, spec jobspec.Spec) (jobspec.Spec, error) {
	spec.Priority = min(spec.Priority, grant.MaxPriority())
	if authorID == grant.Caller.UserID {
		return spec, nil
	}
	b := &binder{q: q, grant: grant}
	spec.Secrets = slices.DeleteFunc(slices.Clone(spec.Secrets), func(item string) bool {
		_, name := jobspec.SplitSecret(item)
		asset := b.find(client.Secrets, name)
		return asset == nil || !asset.Shared && asset.OwnerID != grant.Caller.UserID
	})
	return spec, b.err
}
