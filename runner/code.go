package runner

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/trainyard/trainyard/runner/wire"
)

// unpackError is a fault of the archive or the disk, which another download would not mend.
type unpackError struct{ error }

// fetchCode unpacks the job's code into dir. After a broken download it starts over.
func (l *link) fetchCode(ctx context.Context, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return retry(ctx, func(ctx context.Context) error {
		code, err := l.ask(ctx, http.MethodGet, wire.CodePath, nil)
		if err != nil {
			return err
		}
		defer func() { _ = code.Close() }()
		download := &watchedReader{Reader: code}
		if err := unpack(root, download); err != nil {
			return cmp.Or[error](download.err, &unpackError{err})
		}
		return nil
	})
}

// watchedReader remembers a failure of its source.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// unpack writes a tar stream into root, which refuses any path that leads outside.
func unpack(root *os.Root, stream io.Reader) error {
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := unpackEntry(root, header, archive); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := filepath.Clean(header.Name)
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	_ = root.Remove(name) // left by a broken download; if it stays, creating it fails
	switch header.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm()|0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return cmp.Or(err, file.Close())
	}
	return errors.New("not a file, folder or link")
}
