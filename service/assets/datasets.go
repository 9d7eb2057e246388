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

// AddVersion gives a dataset its next version, and returns the dataset.
func (s *Service) AddVersion(ctx context.Context, caller rbac.Caller, workspace, reference string, request client.NewDatasetVersion) (view client.Asset, err error) {
	err = s.manage(ctx, caller, Scope{workspace, client.Datasets}, reference, func(tx *models.Tx, grant *rbac.Grant, asset *models.Asset) error {
		view, err = addVersion(tx, grant, asset, request)
		return err
	})
	return view, err
}

func addVersion(tx *models.Tx, grant *rbac.Grant, asset *models.Asset, request client.NewDatasetVersion) (view client.Asset, err error) {
	var problems jobspec.Problems
	version, err := checkVersion(tx.Queries, grant, request, &problems)
	if err != nil {
		return view, err
	} else if len(problems) > 0 {
		return view, service.Invalid(problems)
	}
	version.AssetID = asset.ID
	if err := tx.AddDatasetVersion(&version); err != nil {
		return view, err
	} else if version.Number > MaxVersions {
		return view, service.Conflict("too_many_versions", "%s has %d versions, which is the limit; create another dataset", asset.Name, MaxVersions)
	}
	if err := tx.SaveAsset(asset); err != nil {
		return view, err
	}
	if err := service.AuditAsset(tx, grant, "add_version", asset, fmt.Sprintf("version=%d", version.Number)); err != nil {
		return view, err
	}
	return viewOne(tx.Queries, grant, asset)
}

func checkVersion(q models.Queries, grant *rbac.Grant, request client.NewDatasetVersion, problems *jobspec.Problems) (models.DatasetVersion, error) {
	granted, err := q.GrantedTo(grant.Workspace.ID)
	if err != nil {
		return models.DatasetVersion{}, err
	}
	problems.CheckLine("note", request.Note, MaxDescription)
	place := findPlace(problems, "", granted, request.Storage, request.Path)
	return models.DatasetVersion{Place: place, Note: request.Note}, checkDatasetApart(q, grant, granted, place, problems)
}

// findPlace reads a storage's name and a path, which is relative to the granted
// folder or is the whole path on the nodes. The prefix leads both fields' names.
func findPlace(problems *jobspec.Problems, prefix string, granted models.Granted, storage, name string) models.Place {
	var names, folders []string
	for _, location := range granted {
		names = append(names, location.Storage.Name)
	}
	if storage != "" {
		granted = slices.DeleteFunc(slices.Clone(granted), func(l models.Location) bool { return l.Storage.Name != storage })
	}
	clean, ok := problems.CheckPath(prefix+"path", name)
	switch {
	case len(names) == 0:
		problems.Add(prefix+"storage", "cannot be chosen: this workspace has none; ask an account admin to grant it some")
	case len(granted) == 0 || len(granted) > 1 && !path.IsAbs(clean):
		problems.Add(prefix+"storage", "must be one that this workspace was granted: %s", listed(names))
	case name == "":
		problems.Add(prefix+"path", "is required; a dot stands for the whole granted folder")
	case !ok:
	case !path.IsAbs(clean):
		return placeIn(granted[0], clean)
	default:
		// One storage may be mounted inside another, and then the inner one holds the path.
		granted = slices.SortedStableFunc(slices.Values(granted), func(a, b models.Location) int {
			return len(b.Storage.MountPath) - len(a.Storage.MountPath)
		})
		for _, location := range granted {
			if inside, ok := models.Below(location.NodePath(), clean); ok {
				return placeIn(location, inside)
			}
			folders = append(folders, location.NodePath())
		}
		problems.Add(prefix+"path", "must lie in a folder that this workspace was granted: %s", listed(folders))
	}
	return models.Place{}
}

func placeIn(location models.Location, name string) models.Place {
	return models.Place{StorageID: location.Storage.ID, Path: path.Join(location.Folder, name)}
}

// viewVersions returns the versions by their dataset's id.
func viewVersions(q models.Queries, grant *rbac.Grant, versions []models.DatasetVersion) (map[int64][]client.DatasetVersion, error) {
	if len(versions) == 0 {
		return nil, nil
	}
	granted, err := q.GrantedTo(grant.Workspace.ID)
	byDataset := map[int64][]client.DatasetVersion{}
	for _, version := range versions {
		view := client.DatasetVersion{Number: version.Number, Note: version.Note, CreatedAt: version.CreatedAt}
		if location, err := granted.Locate(version.Place); err != nil {
			view.Unavailable = fmt.Sprintf("version %d %v", version.Number, err)
		} else {
			view.Storage, view.Path = location.Storage.Name, location.NodePath()
		}
		byDataset[version.AssetID] = append(byDataset[version.AssetID], view)
	}
	return byDataset, err
}
