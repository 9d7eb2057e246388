package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler"
)

// prepare chooses the nodes, the storage and the workspace.
func (r *run) prepare(ctx context.Context) error {
	q := r.db.Read(ctx)
	pool, err := q.Pool(r.pool.ID)
	if err != nil {
		return err
	}
	r.pool = pool
	nodes, err := q.Nodes(r.pool.ID)
	if err != nil {
		return err
	}
	if r.workspace, err = r.chooseWorkspace(q); err != nil {
		return err
	}
	switch r.poolSize = len(nodes); {
	case r.pool.Error != "":
		r.note("engine", "", fail, "The pool cannot be reached: "+r.pool.Error, "Test its connection, and mend what that names.")
	case len(nodes) == 0:
		r.note(jobCheck, "", notChecked, "The pool has reported no nodes.", "Test its connection, and check again.")
	case len(nodes)*cmp.Or(len(r.check.Nodes), len(nodes)) > maxExclusions:
		r.note(jobCheck, "", notChecked, "These are too many nodes for one check.", fmt.Sprintf("Name at most %d at a time.", maxExclusions/len(nodes)))
	case r.workspace == nil:
		r.note(jobCheck, "", notChecked, "There is no workspace to hold the check's jobs.", "Create one, or name another in the check's settings.")
	case r.pool.NeedsImage && r.settings().Image == "":
		r.note(jobCheck, "", notChecked, "The pool has no default image to run the check's jobs in.", "Name any image in the check's settings, best the one that jobs use.")
	default:
		return cmp.Or(r.chooseSeats(q, nodes), r.chooseStorage(q))
	}
	return nil
}

func (r *run) chooseWorkspace(q models.Queries) (*models.Workspace, error) {
	all, err := q.Workspaces()
	if err != nil {
		return nil, err
	}
	quotas, err := q.QuotasIn(r.pool.ID)
	named := r.settings().Workspace
	at := slices.IndexFunc(all, func(w models.Workspace) bool {
		return w.Name == named || named == "" && (len(quotas) == 0 || slices.ContainsFunc(quotas, func(quota models.Quota) bool { return quota.WorkspaceID == w.ID }))
	})
	if at < 0 {
		return nil, err
	}
	return &all[at], err
}

func (r *run) chooseSeats(q models.Queries, nodes []models.Node) error {
	live, err := q.LiveAttempts(r.pool.ID)
	if err != nil {
		return err
	}
	closed, err := q.OpenMaintenance(r.pool.ID)
	r.judgeGPUCounts(nodes)
	for _, name := range r.check.Nodes {
		if !slices.ContainsFunc(nodes, func(node models.Node) bool { return node.Name == name }) {
			r.note(jobCheck, name, notChecked, "The pool no longer has this node.", "Check that the cluster still lists it.")
		}
	}
	spare := witnesses
	for _, node := range nodes {
		s := &seat{Node: node, number: len(r.seats), witness: !r.covers(node.Name)}
		inUpkeep := slices.ContainsFunc(closed, func(m models.Maintenance) bool { return len(m.Nodes) > 0 && m.Covers(node.Name) })
		switch {
		case node.Unavailable != "":
			r.note(nodeCheck, node.Name, fail, "The node takes no work: "+node.Unavailable, "Bring it back in its engine, or take it out of the pool.")
		case !s.witness:
			s.gpus, r.seats = idleGPUs(node, live), append(r.seats, s)
		case spare > 0 && !inUpkeep:
			spare, r.seats = spare-1, append(r.seats, s)
		}
	}
	if !slices.ContainsFunc(r.seats, func(s *seat) bool { return !s.witness }) {
		r.seats = nil
	}
	return err
}

// idleGPUs counts the devices of a node that nobody has any part of.
func idleGPUs(node models.Node, live []models.Attempt) int {
	taken, unnamed := map[int]bool{}, 0
	for device, gpu := range node.GPUs {
		if gpu.Foreign {
			taken[device] = true
		}
	}
	for _, attempt := range live {
		for _, instance := range attempt.Instances {
			if instance.Node == node.Name && len(instance.Devices) == 0 {
				unnamed += instance.GPUs.Ceil()
			} else if instance.Node == node.Name {
				for _, device := range instance.Devices {
					taken[device] = true
				}
			}
		}
	}
	return max(0, len(node.GPUs)-len(taken)-unnamed)
}

func (r *run) chooseStorage(q models.Queries) error {
	storages, err := q.Storages()
	if err != nil {
		return err
	}
	for _, storage := range storages {
		if r.skips(storage.Name, storageCheck(storage)) || storage.Kind == client.PVC && !r.clusterMounts(storage) {
			continue
		}
		grants, err := q.GrantsOf(storage.ID)
		if err != nil {
			return err
		}
		// Jobs need not be able to write at the top, only in their workspaces' folders.
		volume := wire.Volume{Name: storage.Name, Label: scheduler.StorageLabel(&storage), Path: storage.MountPath, ReadOnly: storage.ReadOnly, Folders: []string{"."}}
		for _, grant := range grants {
			if !grant.ReadOnly && !slices.Contains(volume.Folders, grant.Folder) {
				volume.Folders = append(volume.Folders, grant.Folder)
			}
		}
		r.storages, r.volumes = append(r.storages, storage), append(r.volumes, volume)
	}
	return nil
}
