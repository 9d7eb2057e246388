package files

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service"
)

// Output folders on an added pool's shared storage.

// sharedDepth is how far engine.Site.OutputPath leads below the folder that an admin named.
const sharedDepth = 3

// openShared opens a folder at dir, which is empty if the server does not have the storage.
func openShared(q models.Queries, pool *models.Pool, job *models.Job, dir string) (*os.Root, error) {
	stored, err := q.StoredOutputs([]int64{job.FolderID()})
	switch {
	case err != nil:
		return nil, err
	case len(stored) == 0 && pool.LosesOutput:
		return nil, service.Conflict("outputs_not_kept", "the pool %s has no shared storage, so it keeps no outputs; an admin can set its output_path", job.Spec.Pool)
	case len(stored) > 0 && stored[0].ExpiredAt != nil:
		return nil, service.Conflict("output_expired", "the output folder was deleted after its pool's retention; clone the job to make it again")
	case len(stored) > 0 && dir == "":
		return nil, service.Conflict("outputs_elsewhere", "the outputs are at %s, which the server does not have mounted; "+
			"read them there, or ask an admin to set the pool's server_output_path", stored[0].Location)
	case dir == "":
		return nil, nil
	}
	root, err := openWithoutLinks(dir, sharedDepth)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return root, err
}

// openWithoutLinks refuses a link in a path's last parts. A cluster's jobs can write
// there, and a link could lead to another workspace's folder, or to the server's own.
func openWithoutLinks(dir string, parts int) (*os.Root, error) {
	if parts == 0 {
		return os.OpenRoot(dir)
	}
	parent, err := openWithoutLinks(filepath.Dir(dir), parts-1)
	if err != nil {
		return nil, err
	}
	defer func() { _ = parent.Close() }()
	named, err := parent.Lstat(filepath.Base(dir))
	if err != nil {
		return nil, err
	}
	refusal := service.Conflict("unreadable_output", "the server may not open the output folder, or a link has taken its place")
	if !named.IsDir() {
		return nil, refusal
	}
	root, err := parent.OpenRoot(filepath.Base(dir) + "/.")
	if err != nil {
		return nil, refusal
	}
	if opened, err := root.Stat("."); err != nil || !os.SameFile(named, opened) {
		_ = root.Close()
		return nil, refusal
	}
	return root, nil
}
