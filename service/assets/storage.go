package assets

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/storageplan"
)

// Storage returns all registered storage with its grants, to account admins.
func (s *Service) Storage(ctx context.Context, caller rbac.Caller) (client.StorageList, error) {
	list := client.StorageList{Storage: []client.Storage{}}
	if err := service.RequireAdmin(caller); err != nil {
		return list, err
	}
	err := s.db.Snapshot(ctx, func(q models.Queries) error {
		rows, err := q.Storages()
		for i := range rows {
			view, err := viewStorage(q, &rows[i])
			if err != nil {
				return err
			}
			list.Storage = append(list.Storage, view)
		}
		return err
	})
	return list, err
}

// CreateStorage registers storage that the nodes have mounted.
func (s *Service) CreateStorage(ctx context.Context, caller rbac.Caller, request client.NewStorage) (view client.Storage, err error) {
	if err := service.RequireAdmin(caller); err != nil {
		return view, err
	}
	storage := &models.Storage{
		Name: request.Name, Kind: request.Kind, Source: request.Source, MountPath: request.MountPath,
		ReadOnly: request.ReadOnly, Description: request.Description,
	}
	var problems jobspec.Problems
	checkName(&problems, "name", storage.Name)
	checkSource(&problems, storage.Kind, storage.Source)
	storage.MountPath = s.checkMountPath(&problems, storage.MountPath)
	if problems.CheckLine("description", storage.Description, MaxDescription); len(problems) > 0 {
		return view, service.Invalid(problems)
	}
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.CreateStorage(storage); errors.Is(err, models.ErrDuplicate) {
			return service.Conflict("name_taken", "there is already storage named %s; choose another name", storage.Name)
		} else if err != nil {
			return err
		}
		view, err = auditStorage(tx, caller, "storage.create", storage)
		return err
	})
	return view, err
}

// ChangeStorage changes the fields that are set. Datasets follow a new mount path.
func (s *Service) ChangeStorage(ctx context.Context, caller rbac.Caller, name string, change client.StorageChange) (view client.Storage, err error) {
	if err := service.RequireAdmin(caller); err != nil {
		return view, err
	}
	var problems jobspec.Problems
	if change.MountPath != nil { // before the transaction, since a mount may be slow to answer
		change.MountPath = new(s.checkMountPath(&problems, *change.MountPath))
	}
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		storage, err := tx.LockStorage(name)
		if err != nil {
			return service.NotFoundAs("storage", err)
		}
		assign(&storage.Source, change.Source)
		assign(&storage.MountPath, change.MountPath)
		assign(&storage.ReadOnly, change.ReadOnly)
		assign(&storage.Description, change.Description)
		checkSource(&problems, storage.Kind, storage.Source)
		if problems.CheckLine("description", storage.Description, MaxDescription); len(problems) > 0 {
			return service.Invalid(problems)
		}
		if err := tx.SaveStorage(storage); err != nil {
			return err
		}
		view, err = auditStorage(tx, caller, "storage.change", storage)
		return err
	})
	return view, err
}

// DeleteStorage forgets a storage that nothing refers to. Its files stay.
func (s *Service) DeleteStorage(ctx context.Context, caller rbac.Caller, name string) error {
	if err := service.RequireAdmin(caller); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		storage, err := tx.LockStorage(name)
		if err != nil {
			return service.NotFoundAs("storage", err)
		}
		view, err := auditStorage(tx, caller, "storage.delete", storage)
		if err != nil {
			return err
		}
		var names []string
		for _, grant := range view.Grants {
			names = append(names, grant.Workspace)
		}
		if len(names) > 0 {
			return service.Conflict("storage_granted", "%s is granted to %s; revoke that first", name, listed(names))
		}
		datasets, err := tx.DatasetsOn(storage.ID)
		if err != nil {
			return err
		}
		for _, dataset := range datasets {
			names = append(names, dataset.Workspace+"/"+dataset.Name)
		}
		if len(names) > 0 {
			return service.Conflict("storage_not_empty", "%s holds datasets: %s; delete them first, which leaves their files", name, listed(slices.Compact(names)))
		}
		return tx.DeleteStorage(storage.ID)
	})
}

func checkSource(problems *jobspec.Problems, kind client.StorageKind, source string) {
	word := func(text, punctuation string) bool {
		return text != "" && len(text) <= jobspec.MaxNameLength && text[0] != '-' && strings.Trim(text, letters+digits+punctuation) == ""
	}
	switch kind {
	case client.NFS:
		if server, export, _ := strings.Cut(source, ":/"); !word(server, ".-_:[]") || !word("/"+export, "/._-+@=") {
			problems.Add("source", "must be the export, as SERVER:/PATH")
		}
	case client.BlockDevice:
		if !word(source, "/._-:=") || !strings.HasPrefix(source, "/dev/") && !strings.HasPrefix(source, "UUID=") && !strings.HasPrefix(source, "LABEL=") {
			problems.Add("source", "must be the device, as /dev/NAME, UUID=ID or LABEL=NAME")
		}
	case client.PVC:
		if !word(source, ".-") || source != strings.ToLower(source) {
			problems.Add("source", "must be the claim's name: lower-case letters, digits, dots and hyphens")
		}
	case client.HostPath:
		if source != "" {
			problems.Add("source", "must be left out: a host path is its mount path")
		}
	default:
		problems.Add("kind", "must be nfs, block, host or pvc")
	}
}

// checkMountPath holds for every kind, since the local pool binds whatever is at the path.
func (s *Service) checkMountPath(problems *jobspec.Problems, name string) string {
	clean, ok := problems.CheckMountPath("mount_path", name)
	if !ok {
		return clean
	}
	mounted := spellings(clean)
	for _, private := range s.private {
		for _, own := range spellings(private) {
			if slices.ContainsFunc(mounted, func(mount string) bool { return jobspec.Overlap(mount, own) }) {
				problems.Add("mount_path", "must not be, hold or lie inside the server's own files, at %s", private)
				return clean
			}
		}
	}
	return clean
}

// spellings returns a path as it is written, and with the links resolved in as
// much of it as this machine has.
func spellings(name string) []string {
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	for known, rest := name, ""; known != filepath.Dir(known); known, rest = filepath.Dir(known), path.Join(filepath.Base(known), rest) {
		if resolved, err := filepath.EvalSymlinks(known); err == nil {
			return []string{name, path.Join(resolved, rest)}
		}
	}
	return []string{name}
}

func auditStorage(tx *models.Tx, caller rbac.Caller, action string, storage *models.Storage) (client.Storage, error) {
	detail := fmt.Sprintf("kind=%s source=%s mount_path=%s read_only=%t", storage.Kind, storage.Source, storage.MountPath, storage.ReadOnly)
	if err := service.Audit(tx, caller, action, storageTarget(storage), detail); err != nil {
		return client.Storage{}, err
	}
	return viewStorage(tx.Queries, storage)
}

func storageTarget(storage *models.Storage) string { return "storage/" + storage.Name }

func viewStorage(q models.Queries, storage *models.Storage) (client.Storage, error) {
	view := client.Storage{
		Name: storage.Name, Kind: storage.Kind, Source: storage.Source, MountPath: storage.MountPath, ReadOnly: storage.ReadOnly,
		Description: storage.Description, Grants: []client.StorageGrant{}, CreatedAt: storage.CreatedAt,
		WriteSpeed: storage.WriteSpeed, MeasuredAt: storage.MeasuredAt,
	}
	view.MountCommand, view.Fstab = storageplan.MountLines(view)
	grants, err := q.GrantsOf(storage.ID)
	for _, grant := range grants {
		if grant.Folder == "." {
			grant.Folder = ""
		}
		view.Grants = append(view.Grants, client.StorageGrant{
			Workspace: grant.Workspace, StorageTerms: client.StorageTerms{Folder: grant.Folder, ReadOnly: grant.ReadOnly, Open: grant.Open},
		})
	}
	return view, err
}
