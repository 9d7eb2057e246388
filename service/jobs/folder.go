package jobs

import (
	"path"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// Machine is the local pool's engine.
type Machine interface {
	// Shares reports whether a job, an account admin's if trusted, could work in a folder.
	Shares(dir string, trusted bool) bool
}

// OnMachine tells the service of the server's own pool.
func (s *Service) OnMachine(machine Machine) *Service {
	s.machine = machine
	return s
}

// sharing says how a script's pool shares its submitted folder, if it does. It is
// advice for the client: what the job sees is up to its sandbox alone.
func (s *Service) sharing(q models.Queries, grant *rbac.Grant, job *models.Job) (client.FolderSharing, error) {
	batch := job.Spec.Batch
	if batch == nil || batch.SubmitDir == "" {
		return "", nil
	}
	dir, trusted := path.Clean(batch.SubmitDir), grant.Caller.Admin && !job.Confined
	granted, err := q.GrantedTo(grant.Workspace.ID)
	if err != nil {
		return "", err
	}
	for _, location := range granted {
		if _, inside := models.Below(location.NodePath(), dir); inside && location.Open && !location.ReadOnly {
			return client.SharedByStorage, nil
		}
	}
	if job.Spec.Pool != models.LocalPool || s.machine == nil {
		return "", nil
	}
	registered, err := q.Storages()
	for _, storage := range registered {
		if _, withheld := models.Below(storage.MountPath, dir); withheld && !trusted {
			return "", nil
		}
	}
	if err != nil || !s.machine.Shares(dir, trusted) {
		return "", err
	}
	return client.SharedByServer, nil
}
