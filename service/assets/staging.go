package assets

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service"
)

const (
	// copiesFolder, in a workspace's granted folder, holds the datasets that were outputs.
	copiesFolder = "datasets"
	// partialFolder holds copies that are under way. No dataset's name starts with a dot.
	partialFolder = copiesFolder + "/.partial"
	// partialLife is longer than any copy. What is older was left by a server that died.
	partialLife = 7 * 24 * time.Hour
	// partialsPerSweep keeps a folder that a job has filled from delaying a copy.
	partialsPerSweep = 10
	codeNoStorage    = "no_writable_storage"
)

// staging is a copy on its way to a place. The workspace's jobs can change the
// storage meanwhile, so all access goes through the granted folder's root.
type staging struct {
	place   models.Location
	granted *os.Root
	// name is where the files are now.
	name string
	kept bool
}

// stage begins a copy on the first of the places that the server can write to.
func stage(places models.Granted) (*staging, error) {
	var reasons []string
	for _, place := range places {
		target := &staging{place: place, name: path.Join(partialFolder, rand.Text())}
		err := target.open()
		if err == nil {
			return target, nil
		}
		reasons = append(reasons, fmt.Sprintf("%s (%s)", place.Storage.Name, reasonOf(err)))
	}
	return nil, service.Conflict(codeNoStorage, "the server cannot write to %s; ask an account admin to mount it on the server, "+
		"or have a job copy the files there and name their path in a dataset", listed(reasons))
}

func reasonOf(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "a link leads out of the workspace's folder" // os.Root's own refusal, which has no exported value
}

func (s *staging) open() error {
	storage, err := os.OpenRoot(s.place.Storage.MountPath)
	if err != nil {
		return err
	}
	defer func() { _ = storage.Close() }()
	// On any other kind, a missing folder may mean that nothing is mounted here.
	if s.place.Storage.Kind == client.HostPath {
		_ = storage.MkdirAll(s.place.Folder, 0o755) // opening it tells
	}
	if s.granted, err = openFolder(storage, s.place.Folder); err != nil {
		return err
	}
	if err := s.granted.MkdirAll(s.name, 0o755); err != nil {
		_ = s.granted.Close()
		return err
	}
	s.sweep()
	return nil
}

// openFolder goes through the folder to its dot, so that a pipe in its place is refused and not waited on.
func openFolder(root *os.Root, name string) (*os.Root, error) { return root.OpenRoot(name + "/.") }

// sweep leaves to the next copy whatever it cannot remove.
func (s *staging) sweep() {
	folder, err := s.granted.OpenFile(partialFolder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer func() { _ = folder.Close() }()
	names, _ := folder.Readdirnames(partialsPerSweep)
	for _, name := range names {
		name = path.Join(partialFolder, name)
		if info, err := s.granted.Lstat(name); err == nil && time.Since(info.ModTime()) > partialLife {
			_ = s.granted.RemoveAll(name)
		}
	}
}

// fill unpacks the tar that source writes.
func (s *staging) fill(source func(io.Writer) ([]string, error)) (saved client.SavedOutput, err error) {
	top, err := openFolder(s.granted, s.name)
	if err != nil {
		return saved, s.failed(err)
	}
	defer func() { _ = top.Close() }()
	reader, writer := io.Pipe()
	unpacked := make(chan error)
	go func() {
		err := unpack(top, tar.NewReader(reader), &saved)
		_ = reader.Close() // after a failure, this ends source
		unpacked <- err
	}()
	leftOut, err := source(writer)
	_ = writer.CloseWithError(err)
	if unpackErr := <-unpacked; unpackErr != nil && !errors.Is(unpackErr, err) {
		err = s.failed(unpackErr)
	}
	saved.LeftOut = leftOut
	return saved, err
}

func unpack(top *os.Root, archive *tar.Reader, saved *client.SavedOutput) error {
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case header.Typeflag == tar.TypeDir:
			err = top.Mkdir(path.Clean(header.Name), 0o755)
		case header.Typeflag == tar.TypeSymlink:
			saved.Files++
			err = top.Symlink(header.Linkname, header.Name)
		default:
			saved.Files, saved.Size = saved.Files+1, saved.Size+header.Size
			err = writeFile(top, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func writeFile(top *os.Root, header *tar.Header, content io.Reader) error {
	// With O_EXCL, nothing that a job has put at the name is opened.
	file, err := top.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|fs.FileMode(header.Mode)&0o111)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil {
		err = file.Sync() // the job may be deleted as soon as the dataset exists
	}
	return errors.Join(err, file.Close())
}

// publish moves the whole copy to its place, in one step.
func (s *staging) publish() error {
	err := s.granted.MkdirAll(path.Dir(s.place.Path), 0o755)
	if err == nil {
		err = s.granted.Rename(s.name, s.place.Path)
	}
	if err != nil {
		return s.failed(err)
	}
	s.name = s.place.Path
	return nil
}

func (s *staging) failed(err error) error {
	return service.Conflict("copy_failed", "the copy to %s failed, and nothing was saved: %s", s.place.Storage.Name, reasonOf(err))
}

// close removes the files unless they are kept.
func (s *staging) close() {
	if !s.kept {
		if err := s.granted.RemoveAll(s.name); err != nil {
			slog.Error("could not remove an unfinished copy of an output", "storage", s.place.Storage.Name, "error", err)
		}
	}
	_ = s.granted.Close()
}
