package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// usualFolders are no mere wrapping, even if an archive has nothing else.
var usualFolders = []string{"bin", "sbin", "lib", "lib64", "include", "share", "etc"}

// Install unpacks an archive inside the folder staging, and moves it to target only
// once all of it is there and matches its checksum. If one folder encloses
// everything, that becomes the target. With durable, it is on the disk before it appears.
func Install(source io.Reader, checksum, staging, target string, durable bool) (err error) {
	dir, err := os.MkdirTemp(staging, "unpacking-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := walk(source, checksum, staging, func(header *tar.Header, content io.Reader) error { return write(root, header, content) }); err != nil {
		return err
	}
	top := dir
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 1 && entries[0].IsDir() && !slices.Contains(usualFolders, entries[0].Name()) {
		top = filepath.Join(dir, entries[0].Name())
	}
	if err = os.Chmod(top, 0o755); err == nil && durable {
		err = flush(top)
	}
	if err != nil {
		return err
	}
	return os.Rename(top, target)
}

// write keeps of an entry's mode only whether it runs, and nothing of its owner.
func write(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(header.Name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
		return err
	}
	// A later entry replaces an earlier one, as with tar itself.
	if err := root.Remove(header.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return ofDisk(header, root.Symlink(header.Linkname, header.Name))
	case tar.TypeLink:
		return ofDisk(header, root.Link(header.Linkname, header.Name))
	}
	mode := fs.FileMode(0o444)
	if header.Mode&0o111 != 0 {
		mode = 0o555
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(struct{ io.Writer }{file}, content) // hiding ReadFrom keeps the content's errors apart from the disk's
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	// Python takes its compiled files for stale if their sources' times differ.
	return root.Chtimes(header.Name, header.ModTime, header.ModTime)
}

func ofDisk(header *tar.Header, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "link", Path: header.Name, Err: cmp.Or(errors.Unwrap(err), err)}
}
