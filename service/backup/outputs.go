package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"
)

// maxNamedFiles bounds the notes about single files.
const maxNamedFiles = 10

// numbered returns the folders in dir that an id names.
func numbered(dir string) (ids []int64, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil && !entry.Type().IsRegular() {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// jobFolders returns the output folders in dir, each as WORKSPACE/JOB, and the highest job's id.
func jobFolders(dir string) (folders []string, highest int64, err error) {
	workspaces, err := numbered(dir)
	for _, workspace := range workspaces {
		jobs, listErr := numbered(filepath.Join(dir, strconv.FormatInt(workspace, 10)))
		err = errors.Join(err, listErr)
		for _, job := range jobs {
			folders, highest = append(folders, fmt.Sprintf("%d/%d", workspace, job)), max(highest, job)
		}
	}
	return folders, highest, err
}

// outputCopy copies folders that untrusted code wrote, and may still be writing.
// What one job does to its folder must not fail everyone's backup.
type outputCopy struct {
	*writer
	summary *Summary
	remarks int
}

func writeOutputs(ctx context.Context, w *writer, dir string, s *Summary) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		s.Notes = append(s.Notes, fmt.Sprintf("There is no %s. For the local pool's outputs, back up on its host, with the server's --data-dir.", dir))
	}
	folders, _, err := jobFolders(dir)
	if err != nil {
		return err
	}
	c := &outputCopy{writer: w, summary: s}
	for _, folder := range folders {
		name := path.Join(outputsFolder, folder)
		// A root for each job, so that no link leads into another's folder.
		root, err := os.OpenRoot(filepath.Join(dir, folder))
		if err != nil {
			c.leaveOut(name, err)
			continue
		}
		if err := errors.Join(c.add(ctx, root, ".", name), root.Close()); err != nil {
			return err
		}
	}
	if c.remarks > maxNamedFiles {
		s.Notes = append(s.Notes, fmt.Sprintf("The like goes for %d more files.", c.remarks-maxNamedFiles))
	}
	return nil
}

func (c *outputCopy) remark(format string, args ...any) {
	if c.remarks++; c.remarks <= maxNamedFiles {
		c.summary.Notes = append(c.summary.Notes, fmt.Sprintf(format, args...))
	}
}

func (c *outputCopy) leaveOut(name string, why error) {
	if failed, ok := errors.AsType[*fs.PathError](why); ok {
		why = failed.Err
	}
	if !errors.Is(why, fs.ErrNotExist) {
		c.remark("%q is left out: %v.", name, why)
	}
}

// add copies an entry of root and all below it. It fails only if the backup cannot be written.
func (c *outputCopy) add(ctx context.Context, root *os.Root, entry, name string) error {
	header, file, err := openEntry(root, entry)
	if err != nil {
		c.leaveOut(name, err)
		return ctx.Err()
	}
	if file != nil {
		defer func() { _ = file.Close() }()
	}
	header.Name, header.Format = name, tar.FormatPAX // which keeps times exact
	if err := errors.Join(ctx.Err(), c.WriteHeader(header)); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeReg {
		return c.addContent(ctx, file, header)
	}
	for header.Typeflag == tar.TypeDir {
		children, err := file.Readdirnames(1024)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				c.leaveOut(name, err)
			}
			break
		}
		for _, child := range children {
			if err := c.add(ctx, root, path.Join(entry, child), path.Join(name, child)); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxPathBytes is Linux's, beyond which few programs can reach a file.
const maxPathBytes = 4096

// openEntry returns no file for a link.
func openEntry(root *os.Root, entry string) (header *tar.Header, file *os.File, err error) {
	seen, err := root.Lstat(entry)
	switch {
	case err != nil:
		return nil, nil, err
	case len(entry) > maxPathBytes:
		return nil, nil, syscall.ENAMETOOLONG
	case seen.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(entry)
		return &tar.Header{Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777, ModTime: seen.ModTime()}, nil, err
	case !seen.IsDir() && !seen.Mode().IsRegular():
		return nil, nil, errors.New("it is neither a file, a folder nor a link")
	}
	// It may have become a pipe meanwhile, which would block.
	if file, err = root.OpenFile(entry, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || info.Mode().Type() != seen.Mode().Type() {
		_ = file.Close()
		return nil, nil, errors.New("it was replaced while it was read")
	}
	header = &tar.Header{Typeflag: tar.TypeDir, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if !info.IsDir() {
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	}
	return header, file, nil
}

func (c *outputCopy) addContent(ctx context.Context, file *os.File, header *tar.Header) error {
	buffer := make([]byte, min(header.Size, 1<<20))
	var readErr error
	for left := header.Size; left > 0; left -= int64(len(buffer)) {
		buffer = buffer[:min(left, int64(len(buffer)))]
		n := 0
		if readErr == nil {
			n, readErr = io.ReadFull(file, buffer)
		}
		clear(buffer[n:]) // the size is written already
		if _, err := c.Write(buffer); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	c.summary.OutputFiles, c.summary.OutputBytes = c.summary.OutputFiles+1, c.summary.OutputBytes+header.Size
	if after, err := file.Stat(); err != nil || !after.ModTime().Equal(header.ModTime) || after.Size() != header.Size {
		c.remark("%q changed while it was read, so its copy may be torn.", header.Name)
	} else if readErr != nil {
		c.summary.Faults = append(c.summary.Faults, fmt.Sprintf("%q could not be read to its end: %v.", header.Name, readErr))
	}
	return nil
}

// unpackOutput writes an entry below root, which nothing can lead out of.
func unpackOutput(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	mode := fs.FileMode(header.Mode).Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, mode|0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode|0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
			return err
		}
		return root.Chtimes(name, header.ModTime, header.ModTime)
	}
	return damaged(fmt.Errorf("%q is of an unknown kind", header.Name))
}
