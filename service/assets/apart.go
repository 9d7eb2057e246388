package assets

import (
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// Unless a grant is open, a dataset is the only way to its files. These checks
// keep a second dataset, or the cache, from being another. They compare paths on
// the nodes, since one storage may be mounted inside another.

// guardedPath returns a place's path on the nodes, if its grant is not open.
func guardedPath(granted models.Granted, place models.Place) (string, bool) {
	location, err := granted.Locate(place)
	return location.NodePath(), err == nil && !location.Open
}

// checkDatasetApart refuses a place in the cache, and one that overlaps a dataset that the caller may not change.
func checkDatasetApart(q models.Queries, grant *rbac.Grant, granted models.Granted, place models.Place, problems *jobspec.Problems) error {
	wanted, guarded := guardedPath(granted, place)
	if !guarded {
		return nil
	}
	if cache := grant.Workspace.Defaults.Cache; cache != nil {
		if folder, guarded := guardedPath(granted, *cache); guarded && holds(folder, wanted) {
			problems.Add("path", "lies in the workspace's cache folder, to which every job may write; choose another")
			return nil
		}
	}
	others, err := q.DatasetPlaces(grant.Workspace.ID)
	read, manage := grant.Reach(rbac.ReadDatasets), grant.Reach(rbac.ManageDatasets)
	for _, other := range others {
		taken, guarded := guardedPath(granted, other.Place)
		if !guarded || !jobspec.Overlap(wanted, taken) || manage.Includes(other.OwnerID, other.Shared) {
			continue
		}
		name := "another member's dataset"
		if read.Includes(other.OwnerID, other.Shared) {
			name = "the dataset " + other.Name
		}
		problems.Add("path", "overlaps %s, which you may not change; choose a folder of your own, or ask an admin of the workspace", name)
		break
	}
	return err
}

// checkCacheApart refuses a cache folder that holds a dataset.
func checkCacheApart(q models.Queries, workspaceID int64, granted models.Granted, cache models.Place, problems *jobspec.Problems) error {
	folder, guarded := guardedPath(granted, cache)
	if !guarded {
		return nil
	}
	datasets, err := q.DatasetPlaces(workspaceID)
	for _, dataset := range datasets {
		if taken, guarded := guardedPath(granted, dataset.Place); guarded && holds(folder, taken) {
			problems.Add("cache_path", "holds a dataset, to which every job could then write; choose a folder of its own")
			break
		}
	}
	return err
}

func holds(folder, name string) bool {
	_, inside := models.Below(folder, name)
	return inside
}
