package assets

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// Scope is one kind of asset in one workspace.
type Scope struct {
	Workspace string
	Kind      client.AssetKind
}

func (s Scope) rights() service.AssetRights { return service.RightsOver(s.Kind) }

// Check refuses a kind that does not exist.
func (s Scope) Check() error {
	if !slices.Contains(client.AssetKinds, s.Kind) {
		return service.NotFound("kind of asset")
	}
	return nil
}

// List returns the assets that the caller may read, by name.
func (s *Service) List(ctx context.Context, caller rbac.Caller, scope Scope) (list client.AssetList, err error) {
	if err := scope.Check(); err != nil {
		return list, err
	}
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		grant, err := service.EnterWith(q, caller, scope.Workspace, scope.rights().Read)
		if err != nil {
			return err
		}
		rows, err := q.Assets(grant.Workspace.ID, scope.Kind, grant.Reach(scope.rights().Read))
		if err != nil {
			return err
		}
		var versions []models.DatasetVersion
		if scope.Kind == client.Datasets {
			if versions, err = q.NewestVersions(grant.Workspace.ID); err != nil {
				return err
			}
		}
		list.Assets, err = views(q, grant, scope.Kind, rows, versions)
		return err
	})
	return list, err
}

// Get returns the asset that a name or an id stands for.
func (s *Service) Get(ctx context.Context, caller rbac.Caller, scope Scope, reference string) (view client.Asset, err error) {
	if err := scope.Check(); err != nil {
		return view, err
	}
	err = s.db.Snapshot(ctx, func(q models.Queries) error {
		grant, err := service.Enter(q, caller, scope.Workspace)
		if err != nil {
			return err
		}
		asset, err := service.FindAsset(q, grant, scope.Kind, reference, scope.rights().Read)
		if err == nil {
			view, err = viewOne(q, grant, asset)
		}
		return err
	})
	return view, err
}

func viewOne(q models.Queries, grant *rbac.Grant, asset *models.Asset) (client.Asset, error) {
	versions, err := q.DatasetVersions(asset.ID)
	if err != nil {
		return client.Asset{}, err
	}
	// The caller's own asset of this name may hide it.
	rows, err := q.PrivateAssetsNamed(asset, grant.Caller.UserID)
	if err != nil {
		return client.Asset{}, err
	}
	list, err := views(q, grant, asset.Kind, append([]models.Asset{*asset}, rows...), versions)
	if err != nil {
		return client.Asset{}, err
	}
	return list[0], nil
}

func views(q models.Queries, grant *rbac.Grant, kind client.AssetKind, rows []models.Asset, versions []models.DatasetVersion) ([]client.Asset, error) {
	versionsOf, err := viewVersions(q, grant, versions)
	if err != nil {
		return nil, err
	}
	owners, ownPrivate := map[int64]bool{}, map[string]int64{}
	for _, row := range rows {
		if owners[row.OwnerID] = true; row.OwnerID == grant.Caller.UserID && !row.Shared {
			ownPrivate[row.Name] = row.ID
		}
	}
	usernames, err := q.Usernames(slices.Collect(maps.Keys(owners)))
	use, manage := grant.Reach(service.RightsOver(kind).Use), grant.Reach(service.RightsOver(kind).Manage)
	list := make([]client.Asset, len(rows))
	for i, row := range rows {
		list[i] = client.Asset{
			ID: row.ID, Kind: kind, Name: row.Name, Owner: usernames[row.OwnerID], Visibility: visibilityOf(&row),
			Description: row.Description, AssetDetails: row.Details, Versions: versionsOf[row.ID], Reference: strconv.FormatInt(row.ID, 10),
			CanUse: use.Includes(row.OwnerID, row.Shared), CanManage: manage.Includes(row.OwnerID, row.Shared),
			CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt,
		}
		if own, found := ownPrivate[row.Name]; own == row.ID || !found && row.Shared {
			list[i].Reference = row.Name
		}
	}
	return list, err
}

func visibilityOf(asset *models.Asset) jobspec.Visibility {
	if asset.Shared {
		return jobspec.Shared
	}
	return jobspec.Private
}
