package assets

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Defaults returns a workspace's defaults, to any member.
func (s *Service) Defaults(ctx context.Context, caller rbac.Caller, workspace string) (view client.WorkspaceDefaults, err error) {
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		grant, err := service.Enter(q, caller, workspace)
		if err == nil {
			view, err = viewDefaults(q, grant.Workspace)
		}
		return err
	})
	return view, err
}

// ChangeDefaults changes the defaults that are set, for jobs submitted from now on.
func (s *Service) ChangeDefaults(ctx context.Context, caller rbac.Caller, workspace string, change client.WorkspaceDefaultsChange) (view client.WorkspaceDefaults, err error) {
	err = s.write(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		if !grant.Has(rbac.ManageSettings) {
			return service.MissingRight(rbac.ManageSettings)
		}
		e := &defaultsEdit{q: tx.Queries, workspaceID: grant.Workspace.ID, defaults: &grant.Workspace.Defaults}
		if err := errors.Join(e.setPool(change.Pool), e.setImage(change.Image), e.setCache(change.CacheStorage, change.CachePath)); err != nil {
			return err
		}
		e.setSecrets(change.Secrets)
		if assign(&e.defaults.Visibility, change.Visibility); e.defaults.Visibility != "" {
			checkVisibility(&e.problems, e.defaults.Visibility)
		}
		if len(e.problems) > 0 {
			return service.Invalid(e.problems)
		}
		if err := saveDefaults(tx, grant); err != nil {
			return err
		}
		view, err = viewDefaults(tx.Queries, grant.Workspace)
		return err
	})
	return view, err
}

type defaultsEdit struct {
	q           models.Queries
	workspaceID int64
	defaults    *models.Defaults
	problems    jobspec.Problems
}

func (e *defaultsEdit) setPool(name *string) error {
	if assign(&e.defaults.Pool, name); valueOf(name) == "" {
		return nil
	}
	pools, err := e.q.PoolsOf(e.workspaceID)
	var names []string
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	if !slices.Contains(names, *name) {
		e.problems.Add("pool", "must be one that this workspace may use: %s", cmp.Or(listed(names), "it has none"))
	}
	return err
}

func (e *defaultsEdit) setImage(reference *string) error {
	if reference == nil {
		return nil
	}
	if e.defaults.ImageID = 0; *reference == "" {
		return nil
	}
	image, err := e.q.FindAsset(e.workspaceID, client.Images, models.Reach{Shared: true}, *reference)
	if errors.Is(err, models.ErrNotFound) {
		e.problems.Add("image", "must name one of the workspace's shared images; add or share it first")
		return nil
	} else if err == nil {
		e.defaults.ImageID = image.ID
	}
	return err
}

func (e *defaultsEdit) setSecrets(names *[]string) {
	switch {
	case names == nil:
	case len(*names) > MaxDefaultSecrets:
		e.problems.Add("secrets", "has %d names, and the limit is %d", len(*names), MaxDefaultSecrets)
	default:
		for i, name := range *names {
			checkSecretName(&e.problems, fmt.Sprintf("secrets[%d]", i), name)
		}
		e.defaults.Secrets = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
}

func (e *defaultsEdit) setCache(storage string, name *string) error {
	switch {
	case name == nil && storage == "":
		return nil
	case name != nil && *name == "":
		e.defaults.Cache = nil
		return nil
	}
	granted, err := e.q.GrantedTo(e.workspaceID)
	e.defaults.Cache = new(findPlace(&e.problems, "cache_", granted, storage, valueOf(name)))
	if location, err := granted.Locate(*e.defaults.Cache); err == nil && location.ReadOnly {
		e.problems.Add("cache_storage", "must be writable, and %s is read-only for this workspace", location.Storage.Name)
	}
	return cmp.Or(err, checkCacheApart(e.q, e.workspaceID, granted, *e.defaults.Cache, &e.problems))
}

func saveDefaults(tx *models.Tx, grant *rbac.Grant) error {
	if err := tx.SaveDefaults(grant.Workspace); err != nil {
		return err
	}
	view, err := viewDefaults(tx.Queries, grant.Workspace)
	if err != nil {
		return err
	}
	detail, _ := json.Marshal(view) // plain text cannot fail
	return service.AuditIn(tx, grant, "defaults.change", "workspace/"+grant.Workspace.Name, string(detail))
}

func viewDefaults(q models.Queries, workspace *models.Workspace) (client.WorkspaceDefaults, error) {
	defaults := workspace.Defaults
	view := client.WorkspaceDefaults{
		Pool: defaults.Pool, Secrets: append([]string{}, defaults.Secrets...), Visibility: cmp.Or(defaults.Visibility, jobspec.Private),
	}
	if defaults.ImageID != 0 {
		image, err := q.Asset(defaults.ImageID)
		if err != nil {
			return view, err
		}
		view.Image = image.Name
	}
	if defaults.Cache == nil {
		return view, nil
	}
	granted, err := q.GrantedTo(workspace.ID)
	if location, err := granted.Locate(*defaults.Cache); err == nil {
		view.CacheStorage, view.CachePath = location.Storage.Name, location.NodePath()
	}
	return view, err
}
