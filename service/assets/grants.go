package assets

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// GrantedStorage returns the storage that a workspace may use, to any member.
func (s *Service) GrantedStorage(ctx context.Context, caller rbac.Caller, workspace string) (client.GrantedStorageList, error) {
	list := client.GrantedStorageList{Storage: []client.GrantedStorage{}}
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return list, err
	}
	granted, err := q.GrantedTo(grant.Workspace.ID)
	for _, at := range granted {
		list.Storage = append(list.Storage, client.GrantedStorage{
			Name: at.Storage.Name, Kind: at.Storage.Kind, Path: at.NodePath(), ReadOnly: at.ReadOnly, Open: at.Open, Description: at.Storage.Description,
		})
	}
	return list, err
}

// GrantStorage lets a workspace use a storage, or replaces the terms. Terms
// that leave out a dataset or the cache take force.
func (s *Service) GrantStorage(ctx context.Context, caller rbac.Caller, workspace, name string, terms client.StorageTerms, force bool) (view client.Storage, err error) {
	err = s.changeGrant(ctx, caller, workspace, name, force, func(tx *models.Tx, grant *rbac.Grant, storage *models.Storage) error {
		var problems jobspec.Problems
		folder, ok := problems.CheckPath("folder", terms.Folder)
		if ok && path.IsAbs(folder) {
			if folder, ok = models.Below(storage.MountPath, folder); !ok {
				problems.Add("folder", "must lie in %s, or be relative to it", storage.MountPath)
			}
		}
		if !ok {
			return service.Invalid(problems)
		}
		err := tx.SetStorageGrant(models.StorageGrant{WorkspaceID: grant.Workspace.ID, StorageID: storage.ID, Folder: folder, ReadOnly: terms.ReadOnly, Open: terms.Open})
		if err != nil {
			return err
		}
		if view, err = viewStorage(tx.Queries, storage); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "storage.grant", storageTarget(storage), fmt.Sprintf("folder=%s read_only=%t open=%t", folder, terms.ReadOnly, terms.Open))
	})
	return view, err
}

// RevokeStorage takes a storage from a workspace. While it holds a dataset or
// the cache, that takes force.
func (s *Service) RevokeStorage(ctx context.Context, caller rbac.Caller, workspace, name string, force bool) error {
	return s.changeGrant(ctx, caller, workspace, name, force, func(tx *models.Tx, grant *rbac.Grant, storage *models.Storage) error {
		if err := tx.DeleteStorageGrant(grant.Workspace.ID, storage.ID); err != nil {
			return service.NotFoundAs("grant", err)
		}
		return service.AuditIn(tx, grant, "storage.revoke", storageTarget(storage), "")
	})
}

func (s *Service) changeGrant(ctx context.Context, caller rbac.Caller, workspace, name string, force bool,
	change func(*models.Tx, *rbac.Grant, *models.Storage) error,
) error {
	return s.write(ctx, caller, workspace, func(tx *models.Tx, grant *rbac.Grant) error {
		if err := service.RequireAdmin(caller); err != nil {
			return err
		}
		storage, err := tx.LockStorage(name)
		if err != nil {
			return service.NotFoundAs("storage", err)
		}
		before, err := tx.GrantedTo(grant.Workspace.ID)
		if err != nil {
			return err
		}
		if err := change(tx, grant, storage); err != nil {
			return err
		}
		return settleLosses(tx, grant, storage, before, force)
	})
}

// settleLosses deals with what a changed grant no longer covers. Datasets stay
// listed as unavailable, so that a new grant brings them back.
func settleLosses(tx *models.Tx, grant *rbac.Grant, storage *models.Storage, before models.Granted, force bool) error {
	after, err := tx.GrantedTo(grant.Workspace.ID)
	if err != nil {
		return err
	}
	datasets, err := tx.DatasetsOn(storage.ID)
	if err != nil {
		return err
	}
	var lost []string
	for _, dataset := range datasets {
		place := models.Place{StorageID: storage.ID, Path: dataset.Path}
		_, was := before.Locate(place)
		if _, is := after.Locate(place); dataset.WorkspaceID == grant.Workspace.ID && was == nil && is != nil {
			lost = append(lost, "the dataset "+dataset.Name)
		}
	}
	cacheLost := false
	if cache := grant.Workspace.Defaults.Cache; cache != nil && cache.StorageID == storage.ID {
		location, err := after.Locate(*cache)
		if cacheLost = err != nil || location.ReadOnly; cacheLost {
			lost = append(lost, "its cache folder")
		}
	}
	switch {
	case len(lost) > 0 && !force:
		return service.Conflict(client.CodeInUse, "%s would lose %s; delete or move them first, or force this, "+
			"which fails each job that uses such a dataset when it next starts", grant.Workspace.Name, listed(slices.Compact(lost)))
	case cacheLost:
		grant.Workspace.Defaults.Cache = nil
		return saveDefaults(tx, grant)
	}
	return nil
}
