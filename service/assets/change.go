package assets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Create adds an asset that the caller owns. It is private unless the fields say otherwise.
func (s *Service) Create(ctx context.Context, caller rbac.Caller, scope Scope, fields client.AssetFields) (view client.Asset, err error) {
	if err := scope.Check(); err != nil {
		return view, err
	}
	err = s.write(ctx, caller, scope.Workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		view, err = s.create(tx, grant, scope, fields, "")
		return err
	})
	return view, err
}

// create gives the note to a dataset's first version.
func (s *Service) create(tx *models.Tx, grant *rbac.Grant, scope Scope, fields client.AssetFields, note string) (view client.Asset, err error) {
	if !grant.Has(scope.rights().Create) {
		return view, service.MissingRight(scope.rights().Create)
	}
	asset := &models.Asset{WorkspaceID: grant.Workspace.ID, Kind: scope.Kind, Name: fields.Name, OwnerID: grant.Caller.UserID}
	edit := newEdit(asset, fields)
	var first models.DatasetVersion
	if scope.Kind == client.Datasets {
		request := client.NewDatasetVersion{Storage: valueOf(fields.Storage), Path: valueOf(fields.Path), Note: note}
		if first, err = checkVersion(tx.Queries, grant, request, &edit.problems); err != nil {
			return view, err
		}
	}
	if len(edit.problems) > 0 {
		return view, service.Invalid(edit.problems)
	}
	if count, err := tx.CountAssets(grant.Workspace.ID, grant.Caller.UserID); err != nil {
		return view, err
	} else if count >= MaxAssetsPerMember {
		return view, service.Conflict("too_many_assets", "you have %d assets in this workspace, which is the limit; delete some first", count)
	}
	// The row comes first, since a sealed value is bound to its id.
	if err := tx.CreateAsset(asset); err != nil {
		return view, nameTaken(asset, err)
	}
	if first.AssetID = asset.ID; scope.Kind == client.Datasets {
		if err := tx.AddDatasetVersion(&first); err != nil {
			return view, err
		}
	}
	return s.save(tx, grant, edit, "create")
}

// Change changes the fields that are set. Making an asset private while others
// depend on it takes force.
func (s *Service) Change(ctx context.Context, caller rbac.Caller, scope Scope, reference string, fields client.AssetFields, force bool) (view client.Asset, err error) {
	err = s.manage(ctx, caller, scope, reference, func(tx *models.Tx, grant *rbac.Grant, asset *models.Asset) error {
		wasShared := asset.Shared
		edit := newEdit(asset, fields)
		if len(edit.problems) > 0 {
			return service.Invalid(edit.problems)
		}
		if wasShared && !asset.Shared {
			if err := withdraw(tx, grant, asset, asset.OwnerID, force); err != nil {
				return err
			}
			if err := tx.TakeFromOthers(asset); err != nil {
				return err
			}
		}
		view, err = s.save(tx, grant, edit, "change")
		return err
	})
	return view, err
}

// Delete deletes an asset, and never a dataset's files. While it is in use, that takes force.
func (s *Service) Delete(ctx context.Context, caller rbac.Caller, scope Scope, reference string, force bool) error {
	return s.manage(ctx, caller, scope, reference, func(tx *models.Tx, grant *rbac.Grant, asset *models.Asset) error {
		if err := withdraw(tx, grant, asset, 0, force); err != nil {
			return err
		}
		if err := tx.DeleteAsset(asset.ID); err != nil {
			return err
		}
		return service.AuditAsset(tx, grant, "delete", asset, "")
	})
}

// manage runs a change on a locked asset that the caller may manage.
func (s *Service) manage(ctx context.Context, caller rbac.Caller, scope Scope, reference string,
	change func(*models.Tx, *rbac.Grant, *models.Asset) error,
) error {
	if err := scope.Check(); err != nil {
		return err
	}
	return s.write(ctx, caller, scope.Workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		asset, err := lockManaged(tx, grant, scope, reference)
		if err != nil {
			return err
		}
		return change(tx, grant, asset)
	})
}

func lockManaged(tx *models.Tx, grant *rbac.Grant, scope Scope, reference string) (*models.Asset, error) {
	asset, err := service.FindAsset(tx.Queries, grant, scope.Kind, reference, scope.rights().Manage)
	if err != nil {
		return nil, err
	}
	return tx.LockAsset(asset.ID)
}

func (s *Service) save(tx *models.Tx, grant *rbac.Grant, e *edit, verb string) (client.Asset, error) {
	if e.value != nil {
		e.asset.Seal(s.keys, *e.value)
	}
	if err := tx.SaveAsset(e.asset); err != nil {
		return client.Asset{}, nameTaken(e.asset, err)
	}
	// Only the fields' names are recorded, so that no value can reach the log.
	detail := fmt.Sprintf("visibility=%s fields=%s", visibilityOf(e.asset), strings.Join(e.given, ","))
	if err := service.AuditAsset(tx, grant, verb, e.asset, detail); err != nil {
		return client.Asset{}, err
	}
	return viewOne(tx.Queries, grant, e.asset)
}

func nameTaken(asset *models.Asset, err error) error {
	switch {
	case !errors.Is(err, models.ErrDuplicate):
		return err
	case asset.Shared:
		return service.Conflict("name_taken", "the workspace already has a shared %s named %s; change that one, or keep this one private", asset.Kind.Noun(), asset.Name)
	}
	return service.Conflict("name_taken", "its owner already has a private %s named %s; change or delete that one", asset.Kind.Noun(), asset.Name)
}

// withdraw readies an asset to be lost to the workspace's defaults, and to the
// jobs of everyone but the keeper. Without force, it says what stands in the way.
func withdraw(tx *models.Tx, grant *rbac.Grant, asset *models.Asset, keeper int64, force bool) error {
	if defaults := &grant.Workspace.Defaults; defaults.ImageID == asset.ID {
		if !force {
			return service.Conflict(client.CodeInUse, "%s is the workspace's default image; have another chosen first, or force this, which leaves the workspace without one", asset.Name)
		}
		defaults.ImageID = 0
		if err := saveDefaults(tx, grant); err != nil {
			return err
		}
	}
	jobs, err := tx.JobsUsing(asset.ID)
	jobs = slices.DeleteFunc(jobs, func(job models.Job) bool { return job.OwnerID == keeper })
	if err != nil || force || len(jobs) == 0 {
		return err
	}
	return service.Conflict(client.CodeInUse, "the %s %s is used by jobs that have not ended: %s; wait for them or stop them, "+
		"or force this, which fails each of them when it next starts", asset.Kind.Noun(), asset.Name, nameJobs(grant, jobs))
}

// nameJobs gives the ids of the jobs that the caller may read, and counts the rest.
func nameJobs(grant *rbac.Grant, jobs []models.Job) string {
	var ids, parts []string
	readable := grant.Reach(rbac.ReadJobs)
	for _, job := range jobs {
		if readable.Includes(job.OwnerID, job.Shared) {
			ids = append(ids, "job "+strconv.FormatInt(job.ID, 10))
		}
	}
	if len(ids) > 0 {
		parts = append(parts, listed(ids))
	}
	if hidden := len(jobs) - len(ids); hidden > 0 {
		parts = append(parts, fmt.Sprintf("%d that you may not see", hidden))
	}
	return strings.Join(parts, ", and ")
}

// edit is fields on their way into an asset.
type edit struct {
	asset  *models.Asset
	fields client.AssetFields
	// given names the fields that are set.
	given []string
	// value replaces the sealed one, if it is set.
	value    *string
	problems jobspec.Problems
}

func (e *edit) isNew() bool { return e.asset.ID == 0 }

// newEdit applies the fields to the asset, and notes what is wrong with them.
func newEdit(asset *models.Asset, fields client.AssetFields) *edit {
	e := &edit{asset: asset, fields: fields}
	e.applyCommon()
	e.refuseForeign()
	switch asset.Kind {
	case client.Datasets:
		e.applyDataset()
	case client.Images:
		e.applyImage()
	case client.CodeSources:
		e.applyCode()
	case client.Secrets:
		e.applySecret()
	}
	return e
}
