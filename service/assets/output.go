package assets

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Outputs reads jobs' output folders, with the caller's rights.
type Outputs interface {
	// WriteOutputTar writes only folders, regular files and links that stay inside.
	WriteOutputTar(ctx context.Context, caller rbac.Caller, ref service.JobRef, dir string, w io.Writer) (leftOut []string, err error)
}

// errRehearsed undoes a transaction that was run only to see whether it would be refused.
var errRehearsed = errors.New("rehearsed")

// saving is a job's output on its way to becoming a dataset.
type saving struct {
	client.OutputDataset
	job *models.Job
	// folder is the output's users before the copy.
	folder models.Folder
	// places are where the copy may go, in order of choice.
	places models.Granted
}

// SaveOutput copies an ended job's output, or a folder of it, to the workspace's
// storage, and only then records it as a dataset or as a new version of one.
func (s *Service) SaveOutput(ctx context.Context, caller rbac.Caller, outputs Outputs, ref service.JobRef, wanted client.OutputDataset) (client.SavedOutput, error) {
	// A proxy that tires of waiting must not cost a long copy.
	ctx = context.WithoutCancel(ctx)
	plan, err := s.planSaving(ctx, caller, ref, wanted)
	if err != nil {
		return client.SavedOutput{}, err
	}
	target, err := stage(plan.places)
	if err != nil {
		return client.SavedOutput{}, err
	}
	defer target.close()
	saved, err := target.fill(func(w io.Writer) ([]string, error) { return outputs.WriteOutputTar(ctx, caller, ref, wanted.Path, w) })
	if err == nil && saved.Files == 0 {
		err = service.Conflict("empty_output", "this folder of the output holds no file that can be copied; name another")
	}
	if err == nil {
		err = target.publish()
	}
	if err != nil {
		return client.SavedOutput{}, err
	}
	err = s.write(ctx, caller, ref.Workspace, func(tx *models.Tx, grant *rbac.Grant) (err error) {
		if err := plan.checkUndisturbed(tx.Queries); err != nil {
			return err
		}
		if _, err := writablePlaces(tx.Queries, grant, target.place.Storage.Name); err != nil {
			return err
		}
		if saved.Dataset, err = s.record(tx, grant, plan, target.place); err != nil {
			return err
		}
		// After a commit that fails, the row may exist or not, so the files stay.
		target.kept = true
		return nil
	})
	return saved, err
}

// planSaving makes every refusal that needs no copy.
func (s *Service) planSaving(ctx context.Context, caller rbac.Caller, ref service.JobRef, wanted client.OutputDataset) (*saving, error) {
	plan := &saving{OutputDataset: wanted}
	plan.Note = cmp.Or(plan.Note, fmt.Sprintf("From the output of job %d", ref.ID))
	err := s.write(ctx, caller, ref.Workspace, func(tx *models.Tx, grant *rbac.Grant) (err error) {
		if plan.job, _, err = service.FindJob(tx.Queries, caller, ref, rbac.ReadJobs); err != nil {
			return err
		}
		if right := service.RightsOver(client.Datasets).Create; !grant.Has(right) {
			return service.MissingRight(right)
		}
		if plan.folder, err = tx.FolderOf(plan.job); err != nil {
			return err
		}
		if err := service.CheckAtRest(plan.folder, ref.ID); err != nil {
			return err
		}
		if plan.places, err = writablePlaces(tx.Queries, grant, wanted.Storage); err != nil {
			return err
		}
		// The granted folder itself would overlap every other member's dataset.
		leaf, standIn := fmt.Sprintf("job-%d-%.8s", ref.ID, strings.ToLower(rand.Text())), plan.places[0]
		standIn.Path = path.Join(copiesFolder, leaf)
		dataset, err := s.record(tx, grant, plan, standIn)
		if err != nil {
			return err
		}
		for i := range plan.places {
			plan.places[i].Path = path.Join(copiesFolder, dataset.Name, leaf)
		}
		return errRehearsed
	})
	if errors.Is(err, errRehearsed) {
		return plan, nil
	}
	return nil, err
}

func writablePlaces(q models.Queries, grant *rbac.Grant, storage string) (models.Granted, error) {
	granted, err := q.GrantedTo(grant.Workspace.ID)
	if err != nil {
		return nil, err
	}
	granted = slices.DeleteFunc(granted, func(l models.Location) bool { return l.ReadOnly })
	if len(granted) == 0 {
		return nil, service.Conflict(codeNoStorage, "a dataset lives on storage, and this workspace may write to none; ask an account admin to grant it some")
	}
	if storage == "" {
		return granted, nil
	}
	var names []string
	for _, place := range granted {
		if place.Storage.Name == storage {
			return models.Granted{place}, nil
		}
		names = append(names, place.Storage.Name)
	}
	return nil, service.Invalid(jobspec.Problems{{Field: "storage", Message: "must be one that this workspace may write to: " + listed(names)}})
}

// checkUndisturbed refuses a copy of a folder that may have changed under it.
func (plan *saving) checkUndisturbed(q models.Queries) error {
	now, err := q.FolderOf(plan.job)
	if err == nil && !slices.EqualFunc(now, plan.folder, func(a, b models.FolderUser) bool { return a.ID == b.ID }) {
		return service.Conflict("output_changed", "a job with this output folder was resumed or deleted during the copy, so nothing was saved; try again")
	}
	return err
}

// record names the place by its whole path, which a grant or a storage that has moved since no longer holds.
func (s *Service) record(tx *models.Tx, grant *rbac.Grant, plan *saving, place models.Location) (client.Asset, error) {
	scope := Scope{grant.Workspace.Name, client.Datasets}
	version := client.NewDatasetVersion{Storage: place.Storage.Name, Path: place.NodePath(), Note: plan.Note}
	if !plan.NewVersion {
		fields := client.AssetFields{Name: plan.Name, Storage: &version.Storage, Path: &version.Path, Visibility: new(cmp.Or(plan.Visibility, jobspec.Private))}
		return s.create(tx, grant, scope, fields, plan.Note)
	}
	if plan.Visibility != "" {
		return client.Asset{}, service.Invalid(jobspec.Problems{{Field: "visibility", Message: "is only for a new dataset; a version has its dataset's"}})
	}
	asset, err := lockManaged(tx, grant, scope, plan.Name)
	if err != nil {
		return client.Asset{}, err
	}
	return addVersion(tx, grant, asset, version)
}
