package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

const (
	// maxListed is more than anyone reads; an archive has no such limit.
	maxListed = 10_000
	// maxOutputPathBytes is Linux's own limit, which also bounds how deep an archive goes.
	maxOutputPathBytes = 4096
)

// outputFolder is a job's outputs. The job may have planted anything there and
// may still be changing it, so every access goes through root and checks what it opened.
type outputFolder struct {
	root *os.Root // nil until the job has a folder
}

// openOutputs returns the outputs of a job that the caller may read, and the
// clean form of a path in them.
func (s *Service) openOutputs(ctx context.Context, caller rbac.Caller, ref service.JobRef, name string) (outputFolder, string, error) {
	q := s.db.Read(ctx)
	job, grant, err := service.FindJob(q, caller, ref, rbac.ReadJobs)
	if err == nil && job.ResumesID != 0 {
		var folder models.Folder
		if folder, err = q.FolderOf(job); err == nil {
			err = service.CheckFolder(grant, folder, rbac.ReadJobs)
		}
	}
	if err != nil {
		return outputFolder{}, "", err
	}
	name = path.Clean(name)
	if !filepath.IsLocal(name) || strings.Contains(name, "\x00") || len(name) > maxOutputPathBytes {
		return outputFolder{}, "", service.BadRequest("the path must be relative, and inside the job's output folder")
	}
	dir, err := s.outputs.OutputDir(ctx, job)
	if errors.Is(err, scheduler.ErrElsewhere) {
		return outputFolder{}, "", service.Conflict("outputs_elsewhere", "this replica cannot reach the job's outputs: %v; ask the replica on that host", err)
	} else if err != nil {
		return outputFolder{}, "", err
	}
	pool, err := q.Pool(job.PoolID)
	if err != nil {
		return outputFolder{}, "", err
	}
	if pool.Added() {
		root, err := openShared(q, pool, job, dir)
		return outputFolder{root}, name, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return outputFolder{}, "", explainOpen(".", err)
	}
	return outputFolder{root}, name, nil
}

func (f outputFolder) close() {
	if f.root != nil {
		_ = f.root.Close() // nothing was written
	}
}

// open opens a file or a folder, whichever is wanted.
func (f outputFolder) open(name string, want client.FileKind) (*os.File, fs.FileInfo, error) {
	if f.root == nil {
		return nil, nil, service.NotFound("output")
	}
	// Without O_NONBLOCK, a named pipe would hold the request for ever.
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, explainOpen(name, err)
	}
	info, err := file.Stat()
	if err == nil && kindOf(info.Mode()) != want {
		err = service.Conflict("not_a_"+string(want), "the output %s is not a %s", quotePath(name), want)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// explainOpen tells what a job did to its files from a fault of the server.
func explainOpen(name string, err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case !fromSystem: // os.Root's own refusal, which has no exported value
		return service.Conflict("unreadable_output", "the output %s is a link that leads outside the output folder", quotePath(name))
	case errno == syscall.ENOENT || errno == syscall.ENOTDIR || errno == syscall.ENAMETOOLONG:
		return service.NotFound("output")
	case slices.Contains([]syscall.Errno{syscall.EACCES, syscall.EPERM, syscall.ELOOP, syscall.ENXIO, syscall.EOPNOTSUPP, syscall.EWOULDBLOCK}, errno):
		return service.Conflict("unreadable_output", "the output %s cannot be read: %v", quotePath(name), errno)
	}
	return err
}

func kindOf(mode fs.FileMode) client.FileKind {
	switch {
	case mode.IsRegular():
		return client.KindFile
	case mode.IsDir():
		return client.KindFolder
	case mode&fs.ModeSymlink != 0:
		return client.KindLink
	default:
		return client.KindOther
	}
}

// describe looks at an entry without following it.
func (f outputFolder) describe(name string) (client.Output, error) {
	info, err := f.root.Lstat(name)
	if err != nil {
		return client.Output{}, explainOpen(name, err)
	}
	output := client.Output{Name: path.Base(name), Path: name, Kind: kindOf(info.Mode())}
	// A job can set a time that JSON cannot write.
	if modified := info.ModTime().UTC(); modified.Year() >= 1 && modified.Year() <= 9999 {
		output.ModifiedAt = modified
	}
	switch output.Kind {
	case client.KindFile:
		output.Size = info.Size()
	case client.KindLink:
		if output.Target, err = f.root.Readlink(name); err != nil {
			return output, service.NotFound("output") // it was replaced just now
		}
	}
	return output, nil
}

// Outputs lists one folder of a job's outputs. The empty path is the top.
func (s *Service) Outputs(ctx context.Context, caller rbac.Caller, ref service.JobRef, dir string) (client.OutputList, error) {
	list := client.OutputList{Entries: []client.Output{}}
	outputs, dir, err := s.openOutputs(ctx, caller, ref, dir)
	if err != nil || outputs.root == nil && dir == "." {
		return list, err
	}
	defer outputs.close()
	folder, _, err := outputs.open(dir, client.KindFolder)
	if err != nil {
		return list, err
	}
	defer func() { _ = folder.Close() }()
	names, err := folder.Readdirnames(maxListed + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return list, explainOpen(dir, err)
	}
	if dir != "." {
		list.Path = dir
	}
	list.Truncated = len(names) > maxListed
	for _, name := range names[:min(len(names), maxListed)] {
		output, err := outputs.describe(path.Join(dir, name))
		if client.HasStatus(err, http.StatusNotFound) {
			continue // the job has just removed it
		}
		if err != nil {
			return list, err
		}
		list.Entries = append(list.Entries, output)
	}
	rank := map[client.FileKind]int{client.KindFolder: -1}
	slices.SortFunc(list.Entries, func(a, b client.Output) int {
		return cmp.Or(cmp.Compare(rank[a.Kind], rank[b.Kind]), strings.Compare(a.Name, b.Name))
	})
	return list, nil
}

// OpenOutput opens a regular file of a job's outputs, for the caller to close.
// Links are followed only while they stay inside the output folder.
func (s *Service) OpenOutput(ctx context.Context, caller rbac.Caller, ref service.JobRef, name string) (*os.File, error) {
	outputs, name, err := s.openOutputs(ctx, caller, ref, name)
	if err != nil {
		return nil, err
	}
	defer outputs.close()
	file, _, err := outputs.open(name, client.KindFile)
	return file, err
}
